"""Writes an ONNX file that holds a fix's steps and the workarounds for TVM's importer."""

from __future__ import annotations

import copy
from pathlib import Path
from typing import Any, Dict, List, Tuple

import onnx
import onnx_ir as ir

from partdiff.catalog.writing import SLIM, Draft, WriteOnnx, data_name
from partdiff.worker.model_files import onnx_runs
from partdiff.worker.model_files.onnx_graphs import shape_of
from partdiff.worker.model_files.onnx_mends import mend
from partdiff.worker.model_files.onnx_mends.walk import FOLD_SHAPES
from partdiff.worker.model_files.slimming import slim
from partdiff.worker.writing import Import, UnwritableError, Writer
from partdiff.worker.writing.onnx_edit import Edit
from partdiff.worker.writing.values import Value, constant, outputs_of


def write(task: WriteOnnx, writer: Writer) -> Draft:
    """Open sizes stay open, unless the repair holds only for the sizes that TVM was given."""
    original = onnx_runs.read_whole(writer.request.path)
    sizes = onnx_runs.input_sizes(original, writer.request.shapes)
    declared = {value.name: shape_of(value.type) or [] for value in original.graph.input}
    is_open = [name for name in sizes if None in declared[name]]
    start = slim(original) if SLIM in task.steps else original
    model, whole = _mended(start, writer, task.path)
    pins = False
    if is_open and whole.faults:
        pinned, pinned_whole = _mended(_pinned(start, sizes), writer, task.path)
        if pins := len(pinned_whole.faults) < len(whole.faults):
            model, whole = pinned, pinned_whole
    model = _rewritten(model, whole, writer, task, open_batch=bool(is_open) and not pins)
    if model.graph == original.graph:
        raise UnwritableError("the file would be the same as the original")
    if is_open and not pins and not onnx_runs.holds_at_other_sizes(original, model, sizes):
        model, whole = _mended(_pinned(start, sizes), writer, task.path)
        model, pins = _rewritten(model, whole, writer, task, open_batch=False), True
    numerics = onnx_runs.compare(original, model, sizes, task.inputs)
    if numerics.status != "equal":
        how = "differs from" if numerics.status == "different" else "cannot be checked against"
        detail = numerics.reason or f"by up to {numerics.max_error:.2g}"
        raise UnwritableError(f"in onnxruntime, the file {how} the original ({detail})")
    is_external = onnx_runs.data_files(Path(writer.request.path))
    data = data_name(Path(task.path).name) if is_external else None
    ir.save(ir.from_proto(model), task.path, format="protobuf", external_data=data)
    notes = [
        f"The repair holds only for the shape {'x'.join(map(str, sizes[name]))} of the input "
        f"'{name}', so the new file declares that shape. Use --shape for another."
        for name in is_open * pins
    ]
    return Draft(notes=notes, numerics=numerics)


def _pinned(model: Any, sizes: Dict[str, List[int]]) -> Any:
    model = copy.deepcopy(model)
    for value in model.graph.input:
        for dimension, size in zip(value.type.tensor_type.shape.dim, sizes.get(value.name, ())):
            dimension.dim_value = size
    return model


def _imported(model: Any, writer: Writer, path: str, **changes: Any) -> Import:
    onnx.save(model, path, format="protobuf")
    return writer.import_onnx(path=path, slim=False, **changes)


def _mended(model: Any, writer: Writer, path: str) -> Tuple[Any, Import]:
    """Also its import, which has the faults that are left."""
    whole = _imported(model, writer, path)
    if not whole.faults:
        return model, whole
    folds = any(fault.workaround == FOLD_SHAPES for fault in whole.faults)
    model, _ = mend(model, writer.engine, fold_shapes=folds)
    return model, _imported(model, writer, path)


def _rewritten(model: Any, whole: Import, writer: Writer, task: WriteOnnx, open_batch: bool) -> Any:
    steps, graph = [step for step in task.steps if step != SLIM], whole.handed
    if not steps:
        return model
    outputs = [value.name for value in graph.output]
    rewritten = outputs_of(writer.engine, whole.module, whole.params, steps)
    edited = ir.from_proto(model)
    imported = _tensors(model, graph, writer, task.path)
    if [value.key for value in rewritten] == [imported[name].key for name in outputs]:
        return model
    Edit(edited, imported, open_batch).replace(outputs, rewritten)
    edited.ir_version = max(edited.ir_version, 4)  # before that, weights had to be inputs
    return ir.to_proto(edited)


def _tensors(model: Any, handed: Any, writer: Writer, path: str) -> Dict[str, Value]:
    """What TVM makes of each tensor, learned by importing the model with them all as outputs."""
    used = {name for node in handed.node for name in node.input}
    used.update(value.name for value in handed.output)
    names = [value.name for value in model.graph.input]
    names += [name for node in model.graph.node for name in node.output if name]
    weights = {tensor.name: tensor for tensor in model.graph.initializer if tensor.name in used}
    names = [name for name in names if name in used and name not in weights]
    every = _imported(model, writer, path, outputs=names)
    values = outputs_of(writer.engine, every.module, every.params)
    if len(values) != len(names):
        raise UnwritableError("partdiff cannot edit a graph that holds sequences")
    stored = {name: constant(onnx.numpy_helper.to_array(each)) for name, each in weights.items()}
    return {**stored, **dict(zip(names, values))}
