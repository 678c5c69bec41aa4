from __future__ import annotations

import base64
import hashlib
import zlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import onnx
    import tensorflow as tf
    from google.protobuf import text_format


def unpack(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))


def require_unchanged(file: Any, sha256: str) -> None:
    """Parts of this script were worked out from the file, and hold for no other."""
    if hashlib.sha256(file.read_bytes()).hexdigest() != sha256:
        raise ValueError(f"{file} has changed. Run `partdiff fix` again.")


def in_order(ends: Any, producers: Any, reads: Any) -> Any:
    """The nodes that lead to these tensors, each after those that it reads."""
    order, seen, pending = [], set(), [(name, False) for name in reversed(ends)]
    while pending:
        name, is_ready = pending.pop()
        if is_ready:
            order.append(producers[name])
        elif name in producers and id(producers[name]) not in seen:
            seen.add(id(producers[name]))
            pending += [(name, True), *((each, False) for each in reads(producers[name])[::-1])]
    return order


def edit_onnx(graph: Any, inputs: Any, outputs: Any, nodes: Any = (), weights: Any = ()) -> Any:
    """A new graph. Each new node or weight displaces whatever made its tensor before."""

    def reads(node: Any) -> Any:
        inner = [name for each in node.attribute for sub in each.g.node for name in reads(sub)]
        return [*node.input, *inner, *(o.name for each in node.attribute for o in each.g.output)]

    made = {name: node for node in [*graph.node, *nodes] for name in node.output if name}
    for given in [*inputs, *weights]:
        made.pop(given.name, None)
    kept = in_order(outputs, made, reads)
    used = {name for node in kept for name in reads(node)}.union(outputs).difference(made)
    stored = {each.name: each for each in [*graph.initializer, *weights] if each.name in used}
    results = [onnx.ValueInfoProto(name=name) for name in outputs]
    return onnx.helper.make_graph(kept, graph.name, inputs, results, list(stored.values()))


def node_def(name: str, op: str, inputs: Any, attributes: Any) -> Any:
    """Each attribute is an array, or else in protobuf's text format."""
    made = tf.compat.v1.NodeDef(name=name, op=op, input=inputs)
    for key, value in attributes.items():
        if isinstance(value, str):
            text_format.Parse(value, made.attr[key])
        else:
            made.attr[key].tensor.CopyFrom(tf.make_tensor_proto(value))
    return made


def edit_graph_def(graph: Any, outputs: Any, nodes: Any = ()) -> Any:
    """A new graph without control inputs. Each new node displaces the old one of its name."""
    for old in graph.node:
        data = [name for name in old.input if not name.startswith("^")]
        old.input[:] = [name[:-2] if name.endswith(":0") else name for name in data]
        for key in [key for key in old.attr if key.startswith("_")]:
            del old.attr[key]
    by_name = {each.name: each for each in [*graph.node, *nodes]}
    ends = [name.split(":")[0] for name in outputs]
    kept = in_order(ends, by_name, lambda each: [name.split(":")[0] for name in each.input])
    return tf.compat.v1.GraphDef(node=kept, versions=graph.versions)
