"""Recovers the graph that the record speaks of, since the record has names and no edges.

ONNX Runtime places the nodes after its first optimisers and its change of layout. It saves that
graph if the layout changed. Otherwise a session on the host alone gives the same nodes.
"""

from __future__ import annotations

import contextlib
import copy
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Dict, List, Set

import onnx

from partdiff.worker.engines.onnxruntime.files import LEAST_EXTERNAL_BYTES, SavedModel
from partdiff.worker.engines.onnxruntime.providers import Provider
from partdiff.worker.engines.onnxruntime.record import Record, in_child
from partdiff.worker.frontends.onnx.onnx_functions import definition
from partdiff.worker.frontends.onnx.onnx_graphs import graphs, reads, replace_nodes, tensor_names

_HOSTS_CAST = "InsertedPrecisionFreeCast_"
"""The host computes float16 in float32. It adds casts for that after the placement."""


def placed_graph(
    source: SavedModel, provider: Provider, record: Record, folder: Path
) -> SavedModel:
    """A model whose nodes are the record's. An operator that was spelled out is in its parts."""
    recorded = {node.name for nodes in (record.host, *record.regions) for node in nodes}
    path = _saved_graph(source, provider, recorded, folder)
    model = onnx.ModelProto.FromString(path.read_bytes())
    nodes = _named_nodes(model.graph, recorded)
    nodes += _lost_nodes(model.graph, nodes, source)
    taken = tensor_names(model.graph) | tensor_names(source.proto.graph)
    final: List[onnx.NodeProto] = []
    for node in nodes:
        is_whole = node.name in recorded or "" not in recorded
        final += [node] if is_whole else _spelled_out(node, source, taken)
    replace_nodes(model.graph, final)
    return SavedModel(path, model)


def _saved_graph(source: SavedModel, provider: Provider, recorded: Set[str], folder: Path) -> Path:
    """It may lie elsewhere than its weights. Only small ones are read from it."""
    steps = sorted(folder.glob("post_layout_transform_step_*.onnx"), key=_step_number)
    # A provider is asked again once operators are spelled out, and by then holds fused nodes.
    for path in reversed(steps):
        saved = onnx.ModelProto.FromString(path.read_bytes()).graph
        if recorded <= {"", *(node.name for graph in graphs(saved) for node in graph.node)}:
            return path
    if provider.optimization != "none":
        with contextlib.suppress(BrokenProcessPool):
            in_child(_optimise_on_host, source.path, provider, folder / "optimised.onnx")
    return next(path for path in (folder / "optimised.onnx", source.path) if path.exists())


def _step_number(path: Path) -> int:
    return int(path.stem.rpartition("_")[2])


def _optimise_on_host(source: Path, provider: Provider, path: Path) -> None:
    entries = {key: value for key, value in provider.entries.items() if not key.startswith("ep.")}
    entries["session.disable_prepacking"] = "1"
    entries["session.optimized_model_external_initializers_file_name"] = "optimised weights"
    least = "session.optimized_model_external_initializers_min_size_in_bytes"
    host = Provider(optimization="basic", entries={**entries, least: str(LEAST_EXTERNAL_BYTES)})
    options = host.session_options()
    options.optimized_model_filepath = str(path)
    with contextlib.suppress(Exception):  # the host may lack an operator that the provider has
        host.session(str(source), options)


def _named_nodes(graph: onnx.GraphProto, recorded: Set[str]) -> List[onnx.NodeProto]:
    """Without what the host added: its casts, and the parts of operators that it lacks."""
    nodes = []
    for node in graph.node:
        if node.name and (node.name in recorded or not node.name.startswith(_HOSTS_CAST)):
            nodes.append(copy.deepcopy(node))
            for names in (nodes[-1].input, nodes[-1].output):
                names[:] = [name.replace(_HOSTS_CAST, "", 1) for name in names]
    return nodes


def _lost_nodes(
    graph: onnx.GraphProto, nodes: List[onnx.NodeProto], source: SavedModel
) -> List[onnx.NodeProto]:
    """The file's own nodes and weights for the tensors that nothing computes any more."""
    original = source.proto.graph
    writers: Dict[str, onnx.NodeProto] = {name: n for n in original.node for name in n.output}
    weights = {tensor.name: tensor for tensor in original.initializer}
    present = {value.name for value in (*graph.input, *graph.initializer)}
    present.update(name for node in nodes for name in node.output)
    wanted = [*(name for node in nodes for name in reads(node)), *(o.name for o in graph.output)]
    lost = []
    while wanted:
        name = wanted.pop()
        if name not in present and name in weights:
            graph.initializer.append(weights[name])
        elif name not in present and name in writers:
            lost.append(writers[name])
            present.update(lost[-1].output)
            wanted += reads(lost[-1])
        present.add(name)
    return lost


def _spelled_out(node: onnx.NodeProto, source: SavedModel, taken: Set[str]) -> List[onnx.NodeProto]:
    """The parts have no names, as in the record."""
    parts = definition(node, source.opset, source.types, taken)
    for part in parts:
        part.ClearField("name")
    return parts or [node]
