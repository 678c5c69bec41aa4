"""A rules file's fused patterns, as TVM's dataflow patterns."""

from __future__ import annotations

import functools
import itertools
import operator
from typing import Any, Dict, List, Optional, Sequence

import tvm
from tvm import relay
from tvm.relay import dataflow_pattern as dfp

from partdiff.worker.engines.relay.backends.rules.checks import COMMUTATIVE

Chain = Sequence[Sequence[str]]
"""For each link, first to last, the operators that may stand there."""

_RETURN_TUPLES = ("nn.batch_norm", "nn.dropout")


def variants(links: Sequence[Dict[str, Any]]) -> List[Chain]:
    """Longest first. Each is a pattern of its own, so that a refusal falls back to a shorter."""
    choices = [[link["ops"], None] if link["optional"] else [link["ops"]] for link in links]
    chains = [[ops for ops in choice if ops] for choice in itertools.product(*choices)]
    return sorted(chains, key=len, reverse=True)


def dataflow_pattern(chain: Chain) -> Any:
    pattern = None
    for names in chain:
        pattern = functools.reduce(operator.or_, [_call(name, pattern) for name in names])
    return pattern


def _call(name: str, data: Any) -> Any:
    others = [dfp.wildcard() for _ in range(tvm.ir.Op.get(name).num_inputs - 1)]
    call = dfp.is_op(name)(None) if data is None else dfp.is_op(name)(data, *others)
    return dfp.is_tuple_get_item(call, 0) if name in _RETURN_TUPLES else call


def matched_calls(chain: Chain, root: Any) -> Optional[List[Any]]:
    """The calls that a match at `root` holds, in the order in which TVM tries operands."""
    call = root.tuple_value if isinstance(root, relay.TupleGetItem) else root
    if not isinstance(call, relay.Call) or getattr(call.op, "name", None) not in chain[-1]:
        return None
    if len(chain) == 1:
        return [call]
    for operand in list(call.args)[: 2 if call.op.name in COMMUTATIVE else 1]:
        earlier = matched_calls(chain[:-1], operand)
        if earlier is not None:
            return [*earlier, call]
    return None
