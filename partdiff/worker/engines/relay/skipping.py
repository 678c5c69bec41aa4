"""Leaves the repeats of a block out of a module, with their weights."""

from __future__ import annotations

from typing import Any, Dict, List, Sequence, Tuple

import tvm
from tvm import relay

from partdiff.worker.engines.relay.speedups.dataflow import Remembered, with_operands
from partdiff.worker.engines.relay.values import address
from partdiff.worker.pipeline.call_sites import GraphReading


def skipping(module: Any, reading: GraphReading, skips: Sequence[Tuple[int, int]]) -> Any:
    """`reading` is of this very module, and `skips` are as in `PipelineRequest`."""
    calls = [site.expr for site in reading.sites]
    main = module["main"]
    body = _Skipper({address(calls[later]): calls[earlier] for later, earlier in skips})(main.body)
    used = set(map(address, relay.analysis.free_vars(body)))
    parameters = [each for each in main.params if address(each) in used]
    shorter = relay.Function(parameters, body, attrs=main.attrs)
    return relay.transform.InferType()(tvm.IRModule({"main": shorter}, module.type_definitions))


class _Skipper(Remembered[Any]):
    def __init__(self, instead: Dict[int, Any]) -> None:
        super().__init__()
        self._instead = instead

    def parts(self, expr: Any) -> List[Any]:
        earlier = self._instead.get(address(expr))
        return super().parts(expr) if earlier is None else [earlier]

    def evaluate(self, expr: Any, parts: List[Any], values: List[Any]) -> Any:
        if address(expr) in self._instead:
            return values[0]
        return with_operands(expr, values) if parts else expr
