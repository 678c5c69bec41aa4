"""A stand-in for what TVM cannot import, and the caveat for control flow."""

from __future__ import annotations

from typing import Any, List, Optional, Sequence, Tuple

import numpy as np
import tvm
from tvm import relay
from tvm.relay.frontend import common

from partdiff.worker.engines.relay.control_flow import STAND_IN, STAND_IN_HOLDS
from partdiff.worker.frontends.names import listed
from partdiff.worker.frontends.source import Shape
from partdiff.worker.process.journal import Journal


def stand_in(
    kind: str,
    inputs: Sequence[Any],
    results: Sequence[Tuple[Shape, str]],
    holds: Optional[Sequence[str]] = None,
) -> Any:
    """A call that no backend takes and no pass opens. It has the types, but computes nothing.

    `kind` is "if", "loop", or the operator that --stand-in replaces. `holds` names the operators
    inside a branch or a loop.
    """
    parameters = [
        relay.var(f"operand_{position}", common.infer_type(operand).checked_type)
        for position, operand in enumerate(inputs)
    ]
    types = [
        relay.TensorType([relay.Any() if size is None else size for size in shape], dtype)
        for shape, dtype in results
    ]
    zeros = [relay.const(np.zeros([n or 1 for n in shape], dtype)) for shape, dtype in results]
    function = relay.Function(parameters, relay.Tuple(zeros), relay.TupleType(types))
    if holds is not None:
        function = function.with_attr(STAND_IN_HOLDS, tvm.runtime.String(" ".join(holds)))
    call = relay.Call(function.with_attr(STAND_IN, tvm.runtime.String(kind)), list(inputs))
    return relay.TupleWrapper(call, len(results))


def mention(names: List[str], journal: Journal, *, imported: bool) -> None:
    if not names:
        return
    caveat = f"Control flow ({listed(names)}) is shown as opaque nodes"
    if imported:
        journal.caveat(f"{caveat}: the operators inside are not compared.")
    else:
        journal.applied("stand-in for control flow")
        journal.caveat(
            f"{caveat}. TVM's importer cannot take it, so a stand-in with its types "
            "was partitioned, and the operators inside were not."
        )


def has_control_flow(module: Any) -> bool:
    found: List[Any] = []
    kinds = (relay.If, relay.Let)
    relay.analysis.post_order_visit(
        module["main"], lambda expr: found.append(expr) if isinstance(expr, kinds) else None
    )
    return bool(found)
