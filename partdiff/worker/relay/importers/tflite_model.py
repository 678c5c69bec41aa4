"""TFLite, float and quantised."""

from __future__ import annotations

import tflite
import tvm
from tvm import relay
from tvm.relay.frontend import tflite as frontend

from partdiff.worker.journal import Journal
from partdiff.worker.protocol import ModelRequest
from partdiff.worker.relay.importers.checked import checked, relay_shapes, users_names
from partdiff.worker.relay.importers.imported import Imported
from partdiff.worker.sources.tflite_file import read_tflite


def load(request: ModelRequest, journal: Journal) -> Imported:
    supported = {*frontend.OperatorConverter(None, None, None).convert_map}
    source = read_tflite(request, journal, supported | {"TFLite_Detection_PostProcess"})
    model = tflite.Model.GetRootAsModel(source.model, 0)
    with users_names(frontend, source.renamed):
        module, params = frontend.from_tflite(model, shape_dict=relay_shapes(source))
    main = module["main"]
    journal.applied("dropped the attributes of main, which partition_for_tensorrt cannot read")
    module = tvm.IRModule.from_expr(relay.Function(main.params, main.body))
    return checked(module, params, source, journal)
