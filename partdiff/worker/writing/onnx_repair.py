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
from partdiff.worker.model_files.slimming import slim
from partdiff.worker.writing import Import, UnwritableError, Writer
from partdiff.worker.writing.onnx_edit import Edit
from partdiff.worker.writing.values import Value, constant, outputs_of

_UNCHANGED = "the file would be the same as the original"


def write(task: WriteOnnx, writer: Writer) -> Draft:
    """Open sizes stay open, unless the repair holds only for the sizes that TVM was given."""
    original, is_external = onnx_runs.read_whole(writer.request.path)
    sizes = onnx_runs.input_sizes(original, writer.request.shapes)
    is_open = [
        v.name for v in original.graph.input if v.name in sizes and None in (shape_of(v.type) or [])
    ]
    for pinned in (False, True):
        model = slim(original) if SLIM in task.steps else copy.deepcopy(original)
        if pinned:
            _pin(model, sizes)
        model, faulty = _mended(model, writer, task.path)
        model = _rewritten(model, writer, task, open_batch=bool(is_open) and not pinned)
        if model.graph == original.graph:
            raise UnwritableError(_UNCHANGED)
        numerics = onnx_runs.compare(original, model, sizes, task.inputs)
        if numerics.status != "equal":
            how = "differs from" if numerics.status == "different" else "cannot be checked against"
            detail = numerics.reason or f"by up to {numerics.max_error:.2g}"
            raise UnwritableError(f"in onnxruntime, the file {how} the original ({detail})")
        if pinned or not is_open:
            break
        if not faulty and onnx_runs.holds_at_other_sizes(original, model, sizes):
            break
    _save(model, task.path, is_external)
    notes = [
        f"The repair holds only for the shape {'x'.join(map(str, sizes[name]))} of the input "
        f"'{name}', so the new file declares that shape. Use --shape for another."
        for name in is_open * pinned
    ]
    return Draft(notes=notes, numerics=numerics)


def _pin(model: Any, sizes: Dict[str, List[int]]) -> None:
    for value in model.graph.input:
        for dimension, size in zip(value.type.tensor_type.shape.dim, sizes.get(value.name, ())):
            dimension.dim_value = size


def _imported(model: Any, writer: Writer, path: str, **changes: Any) -> Import:
    onnx.save(model, path, format="protobuf")
    return writer.load(path=path, slim=False, **changes)


def _mended(model: Any, writer: Writer, path: str) -> Tuple[Any, bool]:
    """Also whether TVM's importer still needs help."""
    return model, False  # MEND


def _rewritten(model: Any, writer: Writer, task: WriteOnnx, open_batch: bool) -> Any:
    steps = [step for step in task.steps if step != SLIM]
    if not steps:
        return model
    whole = _imported(model, writer, task.path)
    (graph,) = whole.handed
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


def _save(model: Any, path: str, is_external: bool) -> None:
    data = data_name(Path(path).name) if is_external else None
    ir.save(ir.from_proto(model), path, format="protobuf", external_data=data)
