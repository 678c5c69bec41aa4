"""Which file a script loads: the user's own, or a repaired copy that is saved beside the script.

A copy holds just what partdiff gave TVM's importer, after its workarounds and cuts.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple, Optional

from partdiff.codegen.interface import ModelToLoad
from partdiff.protocol.requests import ModelRequest
from partdiff.protocol.writing import data_name
from partdiff.worker.emit import Reimport

_SMALLEST_EXTERNAL_BYTES = 1024


class ScriptModel(NamedTuple):
    to_load: ModelToLoad
    copy: Optional[Path] = None
    """None if the user's own file will do."""


def for_onnx(request: ModelRequest, imported: Reimport, stem: Path) -> ScriptModel:
    """`stem` is the path for a copy, without its suffix."""
    import onnx  # other formats need none

    from partdiff.worker.frontends.onnx.onnx_graphs import shape_of
    from partdiff.worker.frontends.onnx.onnx_weights import data_files, read_whole

    graph = imported.handed
    shapes: Any = {value.name: shape_of(value.type) or [] for value in graph.input}
    model = read_whole(request.path)
    if _is_same_graph(model.graph, graph):
        return ScriptModel(ModelToLoad("onnx", shapes))

    copy = Path(f"{stem}.onnx")
    model.graph.CopyFrom(graph)
    if data_files(Path(request.path)):
        for tensor in model.graph.initializer:
            if len(tensor.raw_data) >= _SMALLEST_EXTERNAL_BYTES:
                onnx.external_data_helper.set_external_data(tensor, data_name(copy.name))
    onnx.save(model, str(copy), format="protobuf")
    return ScriptModel(ModelToLoad("onnx", shapes), copy)


def for_tflite(request: ModelRequest, imported: Reimport, stem: Path) -> ScriptModel:
    """Also for a model of another format that was converted to TFLite."""
    content, shapes, patches = imported.handed
    if request.format == "tflite" and not (imported.faults or request.shapes or request.outputs):
        return ScriptModel(ModelToLoad("tflite", shapes))
    copy = Path(f"{stem}.tflite")
    copy.write_bytes(content)
    workarounds = [("", patch) for patch in patches]
    return ScriptModel(ModelToLoad("tflite", shapes, converter_patches=workarounds), copy)


def _is_same_graph(own: Any, handed: Any) -> bool:
    """Apart from the names of nodes, and the sizes of inputs, which the importer is told."""
    weights = {tensor.name: tensor for tensor in own.initializer}
    own_inputs = [value.name for value in own.input if value.name not in weights]
    return (
        own_inputs == [value.name for value in handed.input]
        and [value.name for value in own.output] == [value.name for value in handed.output]
        and list(map(_content, own.node)) == list(map(_content, handed.node))
        and all(weights.get(tensor.name) == tensor for tensor in handed.initializer)
    )


def _content(node: Any) -> Any:
    return node.domain, node.op_type, list(node.input), list(node.output), list(node.attribute)
