"""TFLite, float and quantised."""

from __future__ import annotations

from typing import Any, Callable, Dict, List, Optional, Tuple

import tvm
from tvm import relay
from tvm.relay.frontend import common
from tvm.relay.frontend import tflite as frontend

from partdiff.protocol.requests import ModelRequest
from partdiff.worker.engines.relay.importers import opaque
from partdiff.worker.engines.relay.importers.checked import (
    checked,
    telling_type_errors,
    users_names,
)
from partdiff.worker.engines.relay.importers.imported import ImportedRelay
from partdiff.worker.engines.relay.values import tensors
from partdiff.worker.frontends.source import Shape
from partdiff.worker.frontends.tflite.tflite_import import Handover, TfliteImport
from partdiff.worker.process.journal import Journal


class RelayImport(TfliteImport):
    engine = "relay"
    operators = frozenset(
        [*frontend.OperatorConverter(None, None, None).convert_map, "TFLite_Detection_PostProcess"]
    )

    def convert(self, model: Any, shapes: Dict[str, Shape], prepare: Callable[[Any], Any]) -> Any:
        module, params = frontend.from_tflite(
            model,
            {name: [relay.Any() if n is None else n for n in shapes[name]] for name in shapes},
            op_converter=lambda *parts: prepare(frontend.OperatorConverter(*parts)),
        )
        main = relay.Function(module["main"].params, module["main"].body)
        return relay.transform.InferType()(tvm.IRModule.from_expr(main)), params

    def output_shapes(self, converted: Any) -> List[Optional[Shape]]:
        return [list(tensor.shape) for tensor in tensors(converted[0]["main"].ret_type)]

    def typed(self, converter: Any, result: Any) -> Any:
        with telling_type_errors():
            common.infer_type(
                result.astuple() if isinstance(result, relay.TupleWrapper) else result
            )
        return result

    def stand_in(
        self, kind: str, inputs: List[Any], types: List[Tuple[Shape, str]], holds: List[str]
    ) -> Any:
        results = opaque.stand_in(kind, inputs, types, holds if kind in ("if", "loop") else None)
        return results if len(results) > 1 else results[0]


def handover(request: ModelRequest, journal: Journal) -> Handover:
    return RelayImport(request, journal).handover


def load(request: ModelRequest, journal: Journal) -> ImportedRelay:
    importer = RelayImport(request, journal)
    with users_names(frontend, importer.nodes()):
        module, params = importer.run()
    opaque.mention(importer.control_flow(), journal, imported=False)
    journal.applied("dropped the attributes of main, which partition_for_tensorrt cannot read")
    return checked(module, params, importer.file.source, journal)
