"""The body of a script's `load()` for a TensorFlow graph: the edits that partdiff made, as code."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Dict, List

from google.protobuf import text_format

from partdiff.catalog.script_parts import graph_edits
from partdiff.worker.model_files import tensorflow_modules
from partdiff.worker.model_files.tf_parse import parse
from partdiff.worker.relay.importers.tf_patches import patched
from partdiff.worker.writing import Import, Writer
from partdiff.worker.writing.literals import Needs, listing, shapes_source

_SHOWN_BYTES = 256
_OPENINGS = {
    "graphdef": ["graph = tf.compat.v1.GraphDef.FromString(MODEL.read_bytes())"],
    "pbtxt": ["graph = text_format.Parse(MODEL.read_text('utf-8-sig'), tf.compat.v1.GraphDef())"],
    "saved_model": [
        "# TVM takes neither functions nor variables. This is the signature's graph without them.",
        "graph = tf.compat.v1.GraphDef()",
    ],
}


def body(writer: Writer, imported: Import, needs: Needs) -> List[str]:
    handed, shapes, outputs, patches = imported.handed
    path, format = Path(writer.request.path), writer.request.format
    needs.imports += ["import tensorflow as tf", "from google.protobuf import text_format"]
    lines, own = list(_OPENINGS[format]), tensorflow_modules.protos().graph_pb2.GraphDef()
    variables = _variables(path) if format == "saved_model" else {}
    if variables:
        lines.append('variables = tf.train.load_checkpoint(str(MODEL / "variables" / "variables"))')
    if format != "saved_model":
        parse(own, path, format == "pbtxt", str(path))
    old = {node.name: _stripped(node) for node in own.node}
    nodes = [_node(n, variables, needs) for n in handed.node if not _same(old.get(n.name), n)]
    needs.is_bound = bool(nodes)
    lines += [f"outputs = {list(outputs)!r}", listing("nodes = [", nodes, "]")]
    lines.append(f"graph = {needs.call(graph_edits.edit_graph_def)}(graph, outputs, nodes)")
    if patches:
        needs.imports.append("from tvm.relay.frontend.tensorflow import _convert_map as converters")
    for op, patch in ((op, patch) for op, each in sorted(patches.items()) for patch in each):
        wrapped = f"{needs.call(patched)}(converters.get({op!r}), {needs.call(patch)})"
        lines.append(f"converters[{op!r}] = {wrapped}")
    lines.append(f"shapes = {shapes_source(shapes)}")
    lines.append(
        "mod, params = relay.frontend.from_tensorflow(graph, shape=shapes, outputs=outputs)"
    )
    if len(imported.module.functions) > 1:
        return [*lines, "return relay.transform.RemoveUnusedFunctions()(mod), params"]
    return [*lines, 'return tvm.IRModule.from_expr(mod["main"]), params']


def _stripped(node: Any) -> Any:
    """As `edit_graph_def` leaves it."""
    data = [name for name in node.input if not name.startswith("^")]
    node.input[:] = [name[:-2] if name.endswith(":0") else name for name in data]
    for key in [key for key in node.attr if key.startswith("_")]:
        del node.attr[key]
    return node


def _same(old: Any, new: Any) -> bool:
    """The importer is told the inputs' shapes apart."""

    def content(node: Any) -> Any:
        keys = ["dtype"] if node.op == "Placeholder" else node.attr
        return node.op, list(node.input), {key: node.attr[key] for key in keys}

    return old is not None and content(old) == content(new)


def _variables(path: Path) -> Dict[Any, str]:
    """The checkpoint's key for each content."""
    prefix = (path if path.is_dir() else path.parent).absolute() / "variables" / "variables"
    if not prefix.with_suffix(".index").exists():
        return {}
    reader = tensorflow_modules.full().train.load_checkpoint(str(prefix))
    types = sorted(reader.get_variable_to_dtype_map().items())
    return {_content(reader.get_tensor(key)): key for key, kind in types if kind.is_numeric}


def _content(array: Any) -> Any:
    return array.shape, str(array.dtype), array.tobytes()


def _node(node: Any, variables: Dict[Any, str], needs: Needs) -> str:
    attributes = []
    for key, value in sorted(node.attr.items()):
        text = ""
        if value.HasField("tensor") and (variables or value.ByteSize() > _SHOWN_BYTES):
            array = tensorflow_modules.full().make_ndarray(value.tensor)
            stored = variables.get(_content(array))
            if stored is not None:
                text = f"variables.get_tensor({stored!r})"
            elif array.dtype.kind in "biuf":
                text = needs.array(array)
        text = text or repr(
            text_format.MessageToString(value, as_one_line=True, use_short_repeated_primitives=True)
        )
        attributes.append(f"{key!r}: {text}")
    head = ", ".join(map(repr, [node.name, node.op, list(node.input)]))
    return f"{needs.call(graph_edits.node_def)}({head}, {{{', '.join(attributes)}}})"
