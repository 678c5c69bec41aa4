"""TFLite."""

from __future__ import annotations

from pathlib import Path
from typing import Any, List

import tflite
import tvm
from tvm.relax.frontend.tflite.tflite_frontend import OperatorConverter, from_tflite

from partdiff.catalog.requests import ModelRequest
from partdiff.worker.journal import Journal
from partdiff.worker.model_files.tflite_file import read_tflite
from partdiff.worker.relax.importers.imported import Imported, Source


def load(request: ModelRequest, journal: Journal) -> Imported:
    source = read_tflite(request, journal, OperatorConverter(None, None, None, None).convert_map)
    model = tflite.Model.GetRootAsModel(source.model, 0)
    if {"IF", "WHILE", "CALL", "CALL_ONCE"} & set(source.ops.values()) and not (
        request.shapes or request.outputs
    ):  # their bodies are the subgraphs that reading drops
        model = tflite.Model.GetRootAsModel(Path(request.path).read_bytes(), 0)
    batch = tvm.ir.Var("batch", "int64")
    shapes = {
        name: tuple(batch if size is None else size for size in shape)
        for name, shape in source.inputs.items()
    }
    tables: List[Any] = []

    def converter(model: Any, subgraph: Any, table: Any, builder: Any) -> Any:
        tables.append(table)
        return OperatorConverter(model, subgraph, table, builder)

    module = from_tflite(model, shapes, op_converter=converter)
    results = [
        (Source(name, "" if name in shapes else source.ops[name]), expr)
        for name, expr in tables[0].exprs.items()
        if name in shapes or name in source.ops
    ]
    return Imported(module, results)
