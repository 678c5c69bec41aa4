"""TFLite, float and quantised."""

from __future__ import annotations

from typing import Any

import tflite
import tvm
from tvm import relay
from tvm.relay.frontend import tflite as frontend

from partdiff.catalog.requests import ModelRequest
from partdiff.worker.journal import Journal
from partdiff.worker.model_files.tflite_file import declared_shape, read_tflite
from partdiff.worker.relay.importers import opaque
from partdiff.worker.relay.importers.checked import checked, relay_shapes, users_names
from partdiff.worker.relay.importers.imported import Imported

_CONTROL_FLOW = {"IF": "if", "WHILE": "loop"}


class _Converter(frontend.OperatorConverter):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.convert_map.update(dict.fromkeys(_CONTROL_FLOW, self._stand_in))

    def _stand_in(self, operator: Any) -> Any:
        inputs = [t for t in self.get_input_tensors(operator) if self.has_expr(t.tensor_idx)]
        types = [
            (declared_shape(result.tensor, batch=1), self.get_tensor_type_str(result.tensor.Type()))
            for result in self.get_output_tensors(operator)
        ]
        kind = _CONTROL_FLOW[self.get_op_code_str(operator)]
        results = opaque.stand_in(kind, [self.get_expr(t.tensor_idx) for t in inputs], types)
        return results if len(results) > 1 else results[0]


def load(request: ModelRequest, journal: Journal) -> Imported:
    supported = {*_Converter(None, None, None).convert_map, "TFLite_Detection_PostProcess"}
    source = read_tflite(request, journal, supported)
    model = tflite.Model.GetRootAsModel(source.model, 0)
    with users_names(frontend, source.renamed):
        module, params = frontend.from_tflite(
            model, shape_dict=relay_shapes(source), op_converter=_Converter
        )
    flow = [name for name, op in source.ops.items() if op in _CONTROL_FLOW]
    opaque.mention(flow, journal, imported=False)
    main = module["main"]
    journal.applied("dropped the attributes of main, which partition_for_tensorrt cannot read")
    module = tvm.IRModule.from_expr(relay.Function(main.params, main.body))
    return checked(module, params, source, journal)
