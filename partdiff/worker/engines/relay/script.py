"""What a script holds on Relay: which model it loads, and how it runs the backend."""

from __future__ import annotations

import importlib.util
from pathlib import Path
from typing import Any, List, Tuple

import tvm

from partdiff import catalog
from partdiff.codegen.interface import ModelToLoad, PipelineCode
from partdiff.codegen.pipeline import pipeline_code
from partdiff.protocol.requests import ModelRequest
from partdiff.protocol.writing import WriteScript
from partdiff.snapshot import Settings
from partdiff.worker.emit import Reimport
from partdiff.worker.emit.script import script_model
from partdiff.worker.emit.script.script_model import ScriptModel
from partdiff.worker.engines.relay import recorded
from partdiff.worker.engines.relay.importers.tf_patches import patched
from partdiff.worker.frontends.tensorflow import tensorflow_modules


def model(request: ModelRequest, imported: Reimport, stem: Path) -> ScriptModel:
    if request.format == "onnx":
        return script_model.for_onnx(request, imported, stem)
    if request.format == "tflite":
        return script_model.for_tflite(request, imported, stem)
    return _frozen_graph(request, imported, stem)


def pipeline(
    task: WriteScript, settings: Settings, imported: Reimport
) -> Tuple[PipelineCode, List[str]]:
    """The code, and what stands in for the real thing when it runs here."""
    if catalog.is_rules(settings.backend):
        what = "the backend, as a rules file is not code: the operators that the rules chose"
        return recorded.for_rules(task), [f"{what} are offloaded as recorded"]
    if settings.backend == "vitis_ai" and not importlib.util.find_spec("pyxir"):
        what = "PyXIR, which is not installed: TVM's pipeline was given the operators that"
        chosen = f"partdiff's model of PyXIR {settings.options['pyxir']} chose"
        return recorded.for_pyxir(task, imported), [f"{what} {chosen}"]
    if settings.backend == "tensorrt" and "tensorrt" not in tvm.target.Target.list_kinds():
        what = "the tensorrt target, which this TVM lacks: a plain object held its options"
        return pipeline_code(settings), [what]
    return pipeline_code(settings), []


def _frozen_graph(request: ModelRequest, imported: Reimport, stem: Path) -> ScriptModel:
    """A SavedModel or a graph in text form always becomes a frozen graph."""
    graph, shapes, outputs, patches = imported.handed
    workarounds = [(op, patch) for op in sorted(patches) for patch in patches[op]]
    has_functions = len(imported.module.functions) > 1
    to_load = ModelToLoad("graphdef", shapes, outputs, workarounds, patched, has_functions)
    if request.format == "graphdef":
        own = tensorflow_modules.protos().graph_pb2.GraphDef()
        own.ParseFromString(Path(request.path).read_bytes())
        if _by_name(own) == _by_name(graph):
            return ScriptModel(to_load)
    copy = Path(f"{stem}.pb")
    copy.write_bytes(graph.SerializeToString(deterministic=True))
    return ScriptModel(to_load, copy)


def _by_name(graph: Any) -> Any:
    """What each node is, apart from the shapes of the inputs, which the importer is told."""
    nodes = {}
    for node in graph.node:
        keys = ["dtype"] if node.op == "Placeholder" else node.attr
        nodes[node.name] = node.op, list(node.input), {key: node.attr[key] for key in keys}
    return nodes
