"""The body of a script's `load()` for an ONNX file: the edits that partdiff made, as code."""

from __future__ import annotations

import keyword
import math
from typing import Any, Iterator, List

import onnx

from partdiff.catalog.script_parts import graph_edits, stand_ins
from partdiff.worker.model_files.onnx_graphs import shape_of
from partdiff.worker.model_files.onnx_weights import read_whole
from partdiff.worker.writing import Import, Writer
from partdiff.worker.writing.literals import Needs, listing, shapes_source

_PLAIN = ("INT", "INTS", "FLOAT", "FLOATS", "STRING", "STRINGS")
_TAKEN = ("op_type", "inputs", "outputs", "name", "doc_string", "domain", "overload")


def body(writer: Writer, imported: Import, needs: Needs) -> List[str]:
    handed = imported.handed
    model = read_whole(writer.request.path)
    needs.imports.append("import onnx")
    lines = ['model = onnx.load(str(MODEL), format="protobuf")']
    if writer.request.slim:
        import onnxslim

        model = onnxslim.slim(model)
        needs.imports.append("import onnxslim")
        lines.append("model = onnxslim.slim(model)")
    lines += _edit(model.graph, handed, needs)
    shapes = {value.name: shape_of(value.type) or [] for value in handed.input}
    if writer.engine == "relax":
        needs.imports.append("from tvm.relax.frontend.onnx import from_onnx")
        static = {name: shape for name, shape in shapes.items() if None not in shape}
        return [*lines, f"return from_onnx(model, {static!r}), {{}}"]
    restore = f"{needs.call(stand_ins.restore_onnx_mapping)}()"
    return [restore, *lines, f"return relay.frontend.from_onnx(model, {shapes_source(shapes)})"]


def _edit(own: Any, handed: Any, needs: Needs) -> Iterator[str]:
    old = list(map(_content, own.node))
    known, stored = set(old), {tensor.name: tensor for tensor in own.initializer}
    nodes = [node for node in handed.node if _content(node) not in known]
    weights = [tensor for tensor in handed.initializer if stored.get(tensor.name) != tensor]
    outputs = [value.name for value in handed.output]
    same_ends = outputs == [value.name for value in own.output] and [
        v.name for v in handed.input
    ] == [v.name for v in own.input if v.name not in stored]
    if same_ends and not weights and old == list(map(_content, handed.node)):
        return
    needs.is_bound = bool(nodes or weights)
    needs.imports.append("from onnx import helper, numpy_helper")
    parts = {
        "inputs": [_input(value) for value in handed.input],
        "nodes": [_node(node, needs) for node in nodes],
        "weights": [_tensor(tensor, needs) for tensor in weights],
    }
    yield from (listing(f"{name} = [", items, "]") for name, items in parts.items())
    edit = needs.call(graph_edits.edit_onnx)
    yield f"model.graph.CopyFrom({edit}(model.graph, inputs, {outputs!r}, nodes, weights))"


def _content(node: Any) -> bytes:
    bare = onnx.NodeProto(op_type=node.op_type, domain=node.domain, attribute=node.attribute)
    return repr([list(node.input), list(node.output)]).encode() + bare.SerializeToString()


def _input(value: Any) -> str:
    sizes = ["batch" if size is None else size for size in shape_of(value.type) or []]
    kind = onnx.TensorProto.DataType.Name(value.type.tensor_type.elem_type)
    return f"helper.make_tensor_value_info({value.name!r}, onnx.TensorProto.{kind}, {sizes!r})"


def _tensor(tensor: Any, needs: Needs) -> str:
    array = onnx.numpy_helper.to_array(tensor)
    if array.dtype.kind not in "biuf":
        return f"onnx.TensorProto.FromString({needs.packed(tensor.SerializeToString())})"
    return f"numpy_helper.from_array({needs.array(array)}, {tensor.name!r})"


def _node(node: Any, needs: Needs) -> str:
    if not all(map(_has_literal, node.attribute)):
        return f"onnx.NodeProto.FromString({needs.packed(node.SerializeToString())})"
    parts = list(map(repr, [node.op_type, list(node.input), list(node.output), node.name]))
    parts += [f"domain={node.domain!r}"] if node.domain else []
    for each in node.attribute:
        value = onnx.helper.get_attribute_value(each)
        parts.append(f"{each.name}={_tensor(value, needs) if each.HasField('t') else repr(value)}")
    return f"helper.make_node({', '.join(parts)})"


def _has_literal(attribute: Any) -> bool:
    name, kind = attribute.name, onnx.AttributeProto.AttributeType.Name(attribute.type)
    if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name) or name in _TAKEN:
        return False
    finite = all(map(math.isfinite, [attribute.f, *attribute.floats]))
    return kind == "TENSOR" or (
        kind in _PLAIN and finite and onnx.helper.get_attribute_value(attribute) != []
    )
