"""Reads a frozen graph, a .pbtxt or a SavedModel into a GraphDef that is flat, cut and shaped."""

from __future__ import annotations

import copy
import math
from pathlib import Path
from typing import Any, Container, Dict, List, NamedTuple, Optional, Tuple

from partdiff.errors import PartdiffError
from partdiff.protocol.requests import ModelRequest
from partdiff.worker.frontends import ceilings, input_shapes
from partdiff.worker.frontends.dataflow import require_operators
from partdiff.worker.frontends.faults import Faults, refuses
from partdiff.worker.frontends.names import listed, unused
from partdiff.worker.frontends.source import Shape, Source, agree
from partdiff.worker.frontends.tensorflow import tensorflow_modules, tf_saved_model
from partdiff.worker.frontends.tensorflow import tf_graphs as tools
from partdiff.worker.frontends.tensorflow.tf_control_flow import enclosed, prune
from partdiff.worker.frontends.tensorflow.tf_defaults import add_defaults
from partdiff.worker.frontends.tensorflow.tf_functions import inline_calls, take_known_branches
from partdiff.worker.frontends.tensorflow.tf_leftovers import (
    drop_dead_branches,
    drop_guards,
    take_defaults,
)
from partdiff.worker.frontends.tensorflow.tf_loops import unroll_loops
from partdiff.worker.frontends.tensorflow.tf_order import by_structure
from partdiff.worker.frontends.tensorflow.tf_outputs import default_outputs
from partdiff.worker.frontends.tensorflow.tf_parse import parse, regular_names
from partdiff.worker.process.journal import Journal

_UNFROZEN = (*tf_saved_model.VARIABLES, "ReadVariableOp", "ResourceGather")
_LAST_WITHOUT_SCALARS = 21
"""The version of the graph format up to which a placeholder of rank 0 means any rank."""
_GUARD = refuses("has no converter for this node, which changes no value", "pass over it")


def read_graph(
    request: ModelRequest,
    journal: Journal,
    supported: Optional[Container[str]] = None,
    faults: Optional[Faults] = None,
) -> Source:
    """The graph that is returned has no control inputs, and producers come first in it."""
    journal.version("tensorflow", tensorflow_modules.version())
    return _GraphReader(request, journal).read(supported, faults or Faults())


class OriginalGraph(NamedTuple):
    """A graph as its file has it, and how what `read_graph` makes of it refers to that."""

    graph: Any
    tensors: Dict[str, str]
    """Its own name for each input and output that has got another."""
    keys: Dict[str, str]
    """What a SavedModel's signature calls each tensor."""
    declared: Dict[str, Optional[Shape]]
    """The shape of each input, before --shape."""


def read_graph_and_original(
    request: ModelRequest, journal: Journal
) -> Tuple[Source, OriginalGraph]:
    reader = _GraphReader(request, journal)
    graph = copy.deepcopy(reader.graph)
    source = reader.read(None, Faults())
    return source, reader.as_original(graph)


class _GraphReader:
    def __init__(self, request: ModelRequest, journal: Journal) -> None:
        self._request, self._journal, self._path = request, journal, request.path
        protos = tensorflow_modules.protos()
        self._signature = tf_saved_model.Signature({}, {}, [])
        if request.format == "saved_model":
            file = tf_saved_model.graph_file(self._path)
            is_text = file.suffix == ".pbtxt"
            saved = parse(protos.saved_model_pb2.SavedModel(), file, is_text, self._path)
            meta = tf_saved_model.serving_graph(saved, self._path, journal)
            self._signature = tf_saved_model.signature(meta, journal)
            self.graph = meta.graph_def
            for node in self.graph.node:
                add_defaults(node)
        else:
            is_text = request.format == "pbtxt"
            self.graph = parse(protos.graph_pb2.GraphDef(), Path(self._path), is_text, self._path)
        self._renamed = regular_names(self.graph, self._path)
        self._ops = {self._renamed.get(n.name, n.name): n.op for n in self.graph.node}
        self._moved: Dict[str, str] = {}
        self._inputs_at: Dict[str, str] = {}
        self._declared: Dict[str, Optional[Shape]] = {}

    def as_original(self, graph: Any) -> OriginalGraph:
        """Call it after `read`, with a copy of the graph from before."""
        tensors = {new: old for old, new in self._moved.items()}
        tensors.update((new, tensors.get(old, old)) for old, new in self._inputs_at.items())
        keys = {tools.join(*tools.split(t)): key for key, t in self._signature.keys.items()}
        return OriginalGraph(graph, tensors, keys, self._declared)

    def read(self, supported: Optional[Container[str]], faults: Faults) -> Source:
        graph, request, journal = self.graph, self._request, self._journal
        ends = [] if request.outputs else self._signature.outputs or self._default_outputs()
        self._inline()
        given = input_shapes.given_shapes(request, self._tables())
        fed = self._fed(given)
        take_defaults(tools.by_name(graph), {**fed, **given}, journal)
        while take_known_branches(tools.by_name(graph)):
            self._inline()
        drop_dead_branches(tools.by_name(graph), journal)
        guards = drop_guards(tools.by_name(graph), journal)
        keys = tf_saved_model.checkpoint_keys(graph) if request.format == "saved_model" else {}
        outputs = input_shapes.chosen_outputs(request, self._tables()) or list(
            map(self._tensor, ends)
        )
        inputs_at = self._inputs_at = self._cut([*{**fed, **given}])
        promised = {inputs_at[tensor]: shape for tensor, shape in fed.items()}
        given = {inputs_at[tensor]: shape for tensor, shape in given.items()}
        outputs = [inputs_at.get(tensor, tensor) for tensor in outputs]
        tf_saved_model.mention_updates(tools.by_name(graph), outputs, journal)
        prune(graph, outputs, self._path)
        tf_saved_model.freeze(graph, keys, self._path, journal)
        nodes = prune(graph, outputs, self._path)
        self._check(nodes, supported)
        if not request.outputs:
            outputs = by_structure(nodes, outputs, self._path)

        placeholders = {name: node for name, node in nodes.items() if node.op == "Placeholder"}
        declared = self._declared = _declared(placeholders, promised, graph.versions.producer)
        inputs = input_shapes.settle(declared, given, request, journal)
        source = Source(graph, inputs, outputs, self._ops, renamed=self._renamed)
        resized = input_shapes.resized(declared, given)
        if not resized:
            self._record_shapes(nodes, source)
        for name in inputs:
            tools.set_shape(nodes[name].attr["shape"].shape, inputs[name])
        for name in filter(nodes.__contains__, guards):
            if guards[name] != "CheckNumerics":
                faults.add(_GUARD, self._renamed.get(name, name), guards[name])
        _drop_notes(graph, resized)
        if unroll_loops(source, self._path, faults):
            self._check(tools.by_name(source.model), supported)
            _drop_notes(source.model, resized)
        return source

    def _fed(self, given: Dict[str, Shape]) -> Dict[str, Optional[Shape]]:
        """What the signature feeds, which need not be placeholders, unless --shape feeds it."""
        fed = {self._tensor(tensor): shape for tensor, shape in self._signature.inputs.items()}
        nodes = tools.by_name(self.graph)
        if not all(tools.split(tensor)[0] in nodes for tensor in fed):
            raise ceilings.damaged(self._path, "its signature names a tensor that it lacks")
        starts = [tools.split(tensor)[0] for tensor in given if tensor not in fed]
        later = tools.reach(starts, tools.consumers(nodes)) if starts else set()
        return {t: shape for t, shape in fed.items() if tools.split(t)[0] not in later}

    def _inline(self) -> None:
        size = len(self.graph.node)
        self._moved.update(inline_calls(self.graph, self._path))
        self._ops.update((node.name, node.op) for node in self.graph.node[size:])
        if self.graph.library.function and len(self.graph.node) > size:
            self._journal.applied("inlined the graph's function calls")

    def _tensor(self, spelling: str) -> str:
        tensor = tools.join(*tools.split(spelling))
        return self._moved.get(tensor, tensor)

    def _tables(self) -> List[Dict[str, str]]:
        if not self._request.shapes and not self._request.outputs:
            return []
        names = {}
        for node in self.graph.node:
            name = self._renamed.get(node.name, node.name)
            names[name] = node.name
            for position in range(1, _results(node)):
                names[tools.join(name, position)] = tools.join(node.name, position)
            names.update((t, t) for t in node.input if tools.split(t)[1] > 0)
        keyed = {key: self._tensor(tensor) for key, tensor in self._signature.keys.items()}
        return [names, self._moved, keyed]

    def _default_outputs(self) -> List[str]:
        outputs = default_outputs(tools.by_name(self.graph))
        if not outputs:
            raise PartdiffError(
                f"{self._path}: no node of this graph computes a result from an input. Name the "
                "input with --shape NAME=D0,D1,... and the result with --output-node NAME."
            )
        return outputs

    def _cut(self, given: List[str]) -> Dict[str, str]:
        """Put a Placeholder in the place of each tensor, and return its name."""
        nodes, placeholders = tools.by_name(self.graph), {}
        for tensor in sorted(given, key=lambda tensor: -tools.split(tensor)[1]):
            name, position = tools.split(tensor)
            node = nodes[name]
            if node.op != "Placeholder":
                dtype, shape = tools.dtype_of(node, position), tools.recorded_shape(node, position)
                spare = self.graph.node.add()
                spare.CopyFrom(node)
                spare.name = unused(f"{name}_{position}", nodes)
                nodes[spare.name] = spare
                if position:
                    moves, node = {tensor: spare.name}, spare
                else:  # the spare copy makes the node's other results
                    self._renamed[spare.name] = self._renamed.get(name, name)
                    others = range(1, max(_results(node), 8))
                    moves = {tools.join(name, k): tools.join(spare.name, k) for k in others}
                tools.rewire(nodes.values(), moves)
                tools.become(node, "Placeholder", dtype=dtype)
                if shape is not None:
                    tools.set_shape(node.attr["_output_shapes"].list.shape.add(), shape)
            placeholders[tensor] = node.name
        return placeholders

    def _check(self, nodes: tools.Nodes, supported: Optional[Container[str]]) -> None:
        variables = [name for name, node in nodes.items() if node.op in _UNFROZEN]
        if variables:
            raise PartdiffError(
                f"{self._path}: this graph was never frozen: it reads variables, whose values are "
                f"not in it, at {listed(variables, most=3)}. Pass the SavedModel folder, or freeze "
                "the graph with convert_variables_to_constants_v2 (in TensorFlow 1, "
                "tf.graph_util.convert_variables_to_constants)."
            )
        constants = (n.attr["value"].tensor for n in nodes.values() if n.op == "Const")
        size = sum(4 * abs(math.prod(d.size for d in t.tensor_shape.dim)) for t in constants)
        ceilings.require(self._path, size, ceilings.TENSOR_BYTES, "bytes of weights")
        if supported is not None and not self._request.stand_in:
            steps = [s._replace(name=self._renamed.get(s.name, s.name)) for s in tools.steps(nodes)]
            lacking = {i: [step] for i, step in enumerate(steps) if step.op not in supported}
            if lacking and "Switch" in supported:  # dropout, in a branch that stays opaque
                noise = {name for name in enclosed(nodes) if nodes[name].op.startswith("Random")}
                lacking = {i: found for i, found in lacking.items() if found[0].name not in noise}
            require_operators(self._path, "TensorFlow", steps, lacking)

    def _record_shapes(self, nodes: tools.Nodes, source: Source) -> None:
        for name, node in nodes.items():
            shape = tools.recorded_shape(node)
            if shape is not None:
                source.shapes[self._renamed.get(name, name)] = shape
        for name, position in map(tools.split, source.outputs):
            source.output_shapes.append(tools.recorded_shape(nodes[name], position))


def _results(node: Any) -> int:
    counts = [node.attr[key].i for key in ("num_split", "num") if key in node.attr]
    lists = [node.attr[key].list for key in ("_output_shapes", "output_types") if key in node.attr]
    pair = 2 if node.op.startswith(("TopK", "Unique")) else 1
    return min(max([pair, *counts, *(len(v.shape) + len(v.type) for v in lists)]), 4096)


def _drop_notes(graph: Any, resized: bool) -> None:
    """TVM needs none of these attributes but the size of a transposed convolution."""
    for node in graph.node:
        for key in [key for key in node.attr if key.startswith("_")]:
            if resized or key != "_output_shapes" or "BackpropInput" not in node.op:
                del node.attr[key]


def _declared(
    placeholders: tools.Nodes, promised: input_shapes.Declared, producer: int
) -> Dict[str, Optional[Shape]]:
    declared = {}
    for name, node in placeholders.items():
        shape = tools.shape_of(node.attr["shape"].shape) if "shape" in node.attr else None
        declared[name] = shape or tools.recorded_shape(node) or shape
        own, other = declared[name], promised.get(name)
        if other is not None and (not own or agree(own, other)):
            declared[name] = [a or b for a, b in zip(own or other, other)]
    # Early TensorFlow wrote an unknown rank as rank 0, and few models have only scalar inputs.
    is_trusted = producer > _LAST_WITHOUT_SCALARS or any(declared.values())
    return declared if is_trusted else dict.fromkeys(declared)
