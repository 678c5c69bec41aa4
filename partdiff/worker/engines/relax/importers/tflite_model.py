"""TFLite."""

from __future__ import annotations

from typing import Any, Callable, Dict, List, Optional, Tuple

import tvm
from tvm import relax
from tvm.relax.frontend.tflite.tflite_frontend import OperatorConverter, from_tflite

from partdiff.protocol.requests import ModelRequest
from partdiff.worker.engines.relax.importers import opaque
from partdiff.worker.engines.relax.importers.imported import FileNode, ImportedRelax
from partdiff.worker.engines.relax.values import tensor_type
from partdiff.worker.frontends.source import Shape
from partdiff.worker.frontends.tflite.tflite_import import Handover, TfliteImport
from partdiff.worker.process.journal import Journal


class RelaxImport(TfliteImport):
    engine = "relax"
    operators = frozenset(
        [*OperatorConverter(None, None, None, None).convert_map, "TFLite_Detection_PostProcess"]
    )
    quantised = OperatorConverter._SUPPORTED_QUANTIZED_OPS | {"TFLite_Detection_PostProcess"}

    def convert(self, model: Any, shapes: Dict[str, Shape], prepare: Callable[[Any], Any]) -> Any:
        batch = tvm.ir.Var("batch", "int64")

        def converter(model: Any, subgraph: Any, table: Any, builder: Any) -> Any:
            self.expressions, self._builder = table.exprs, builder
            return prepare(OperatorConverter(model, subgraph, table, builder))

        sized = {name: tuple(batch if n is None else n for n in shapes[name]) for name in shapes}
        return from_tflite(model, sized, op_converter=converter)

    def output_shapes(self, converted: Any) -> List[Optional[Shape]]:
        kind = converted["main"].ret_ty
        kinds = kind.fields if isinstance(kind, relax.TupleType) else [kind]
        return [list(tensor_type(each).shape) for each in kinds]

    def typed(self, converter: Any, result: Any) -> Any:
        return converter.bb.normalize(result)

    def stand_in(
        self, kind: str, inputs: List[Any], types: List[Tuple[Shape, str]], holds: List[str]
    ) -> Any:
        return opaque.stand_in(self._builder, inputs, types)


def handover(request: ModelRequest, journal: Journal) -> Handover:
    return RelaxImport(request, journal).handover


def load(request: ModelRequest, journal: Journal) -> ImportedRelax:
    return converted(RelaxImport(request, journal))


def converted(importer: RelaxImport, own_name: Callable[[str], str] = str) -> ImportedRelax:
    module, source = importer.run(own_name), importer.file.source
    sources = {name: FileNode(node, source.ops[node]) for name, node in importer.nodes().items()}
    sources.update((name, FileNode(name, "")) for name in source.inputs)
    results = [(sources[n], expr) for n, expr in importer.expressions.items() if n in sources]
    return ImportedRelax(module, results)
