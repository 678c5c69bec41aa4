"""Leaves Relay's Prelude, 240 functions on lists and tensor arrays, out of graphs without them."""

from __future__ import annotations

from typing import Any

from tvm.relay.frontend import tensorflow as importer

from partdiff.worker.process.patches import Patch

NAME = "Relay's Prelude is loaded only for graphs that use it"

_PRELUDE = Patch(f"{importer.__name__}:Prelude", "put off building the Prelude")
_CONVERT = Patch(f"{importer.__name__}:GraphProto._get_relay_func", "build the Prelude if needed")
_NEEDS_PRELUDE = ("TensorArray", "TensorList", "PartitionedCall")


def install() -> None:
    prelude, convert = _PRELUDE.current(), _CONVERT.current()

    def convert_with_prelude(self: Any, graph: Any, *arguments: Any, **keywords: Any) -> Any:
        ops = {node.op for node in graph.node}
        if ops.intersection(importer._control_flow_nodes) or any(
            part in op for op in ops for part in _NEEDS_PRELUDE
        ):
            self._prelude = prelude(self._mod)  # the module is still as empty as stock finds it
        return convert(self, graph, *arguments, **keywords)

    _PRELUDE.apply(lambda _: None)
    _CONVERT.apply(convert_with_prelude)
