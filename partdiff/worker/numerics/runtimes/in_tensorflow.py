"""A TensorFlow graph in a session, with its optimisations off.

The graph runs as the file has it, with its calls, branches and loops. A session cannot show the
tensors inside a function, so those come from the graph that partdiff flattened for the import.
A SavedModel is not loaded by TensorFlow, whose loader would run any operator in it.
"""

from __future__ import annotations

from typing import Any, Dict, Iterable, List, Sequence, Set

import tensorflow as tf

from partdiff.errors import PartdiffError
from partdiff.protocol.requests import ModelRequest
from partdiff.worker.frontends.dataflow import DataflowNode
from partdiff.worker.frontends.names import listed
from partdiff.worker.frontends.tensorflow import (
    tf_control_flow,
    tf_functions,
    tf_leftovers,
    tf_saved_model,
)
from partdiff.worker.frontends.tensorflow import tf_graphs as tools
from partdiff.worker.frontends.tensorflow.tf_file import read_graph_and_original
from partdiff.worker.numerics.runtimes.file_graph import FileGraph, OpenFile, Session
from partdiff.worker.numerics.runtimes.messages import FileInput, Precision
from partdiff.worker.process.journal import Journal

_STRUCTURE = {
    *("Const", "Identity", "IdentityN", "NoOp", "Placeholder", "PlaceholderWithDefault"),
    *("ReadVariableOp", "ResourceGather", *tf_saved_model.VARIABLES),
    *tf_control_flow.OPS,
    *tf_functions.CALLS,
    *tf_leftovers.GUARDS,
}
"""What partdiff's reader resolves before TVM sees the graph. None has an effect outside it."""
_FEW = 8


def open_file(request: ModelRequest, journal: Journal, accepted: Sequence[str]) -> OpenFile:
    source, original = read_graph_and_original(request, journal)
    nodes = tools.by_name(source.model)
    inputs = {}
    for name, shape in source.inputs.items():
        dtype = tf.as_dtype(tools.dtype_of(nodes[name])).name
        declared = original.declared[name] or [None] * len(shape)
        described = FileInput(name, dtype, [*declared], [size or 1 for size in shape])
        inputs[source.renamed.get(name, name)] = described
    flat = TensorflowFileGraph(source.model, inputs, source.outputs, source.renamed, nodes)
    allowed = {*_STRUCTURE, *accepted, *(node.op for node in nodes.values())}
    if unseen := flat.operators() - allowed:
        raise PartdiffError(f"it holds {listed(unseen)}, which TVM has not accepted")
    inputs = {
        name: each._replace(tensor=original.tensors.get(each.tensor, each.tensor))
        for name, each in inputs.items()
    }
    outputs = [original.tensors.get(tensor, tensor) for tensor in source.outputs]
    untouched = TensorflowFileGraph(original.graph, inputs, outputs, source.renamed, nodes)
    caveat = ""
    if not all(
        map(untouched.writers.__contains__, [*outputs, *(e.tensor for e in inputs.values())])
    ):
        caveat = "it is cut inside a function"
    elif unseen := untouched.operators() - allowed:
        caveat = f"it holds {listed(unseen)}, which TVM has not accepted"
    names = [original.keys.get(t, source.renamed.get(t, t)) for t in outputs]
    graphs: List[FileGraph] = [flat] if caveat else [untouched, flat]
    return OpenFile("TensorFlow", tf, graphs, names, _integers(nodes.values()), caveat)


class TensorflowFileGraph(FileGraph):
    def __init__(
        self,
        graph: Any,
        inputs: Dict[str, FileInput],
        outputs: List[str],
        renamed: Dict[str, str],
        frozen: tools.Nodes,
    ) -> None:
        """`frozen` has a constant by the name of each variable."""
        self._graph, self._frozen = graph, frozen
        self._functions = {each.signature.name: each for each in graph.library.function}
        self.inputs, self.outputs = inputs, outputs
        self._nodes = tools.by_name(graph)
        reads = {name: self._reads(node) for name, node in self._nodes.items()}
        writes: Dict[str, Set[str]] = {name: {name} for name in self._nodes}
        for tensor in (*outputs, *(t for each in reads.values() for t in each)):
            writes.get(tools.split(tensor)[0], set()).add(tensor)
        self.steps = [
            DataflowNode(
                renamed.get(name, name), node.op, reads[name], sorted(writes[name], key=_position)
            )
            for name, node in self._nodes.items()
        ]

    def operators(self) -> Set[str]:
        """All that a run of the whole may execute."""
        nodes = [self._graph.node[at] for at in self.cut((), self.outputs).steps]
        inner = [node for each in self._called_by(nodes) for node in each.node_def]
        return {node.op for node in nodes + inner} - set(self._functions)

    def precision(self) -> Precision:
        nodes = self._graph.node
        if any("Quant" in node.op or node.op == "Dequantize" for node in nodes):
            return "quantised"
        types = {value.type for node in nodes for value in node.attr.values()}
        return "float16" if tf.float16.as_datatype_enum in types else "float"

    def spelling(self, step: int) -> bytes:
        node = self._graph.node[step]
        stored = self._frozen.get(node.name, node) if node.op in tf_saved_model.VARIABLES else node
        attributes = [
            (key, stored.attr[key].SerializeToString(deterministic=True))
            for key in sorted(stored.attr)
            if not key.startswith("_")
        ]
        functions = [each.SerializeToString(deterministic=True) for each in self._called_by([node])]
        positions = [*map(_position, self.steps[step].writes)]
        return repr((node.op, attributes, functions, positions)).encode()

    def session(self, steps: Sequence[int], dtypes: Dict[str, str], wanted: List[str]) -> Session:
        part = tf.compat.v1.GraphDef(versions=self._graph.versions)
        given = {tensor: f"partdiff_given_{number}" for number, tensor in enumerate(dtypes)}
        for tensor, name in given.items():
            dtype = tf.as_dtype(dtypes[tensor]).as_datatype_enum
            tools.become(part.node.add(name=name), "Placeholder", dtype=dtype)
        for step in steps:
            node = part.node.add()
            node.CopyFrom(self._graph.node[step])
            node.input[:] = [given.get(tensor, tensor) for tensor in self.steps[step].reads]
            node.device = ""
            for note in [key for key in node.attr if key.startswith("_")]:
                del node.attr[note]  # they name other nodes, and sizes that may have changed
        part.library.function.extend(self._called_by(part.node))
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(part, name="")
            settings = self._variable_settings(graph)
        config = tf.compat.v1.ConfigProto(
            device_count={"GPU": 0}, intra_op_parallelism_threads=1, allow_soft_placement=True
        )
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        session = tf.compat.v1.Session(graph=graph, config=config)
        session.run(settings)
        fetches = [name if tools.split(name)[1] else f"{name}:0" for name in wanted]

        def run(values: Dict[str, Any]) -> List[Any]:
            try:
                return session.run(fetches, {f"{given[n]}:0": values[n] for n in given})
            except tf.errors.InvalidArgumentError as error:  # its text starts with a traceback
                reason = str(error.__context__ or error).strip().splitlines()[0]
                node = f"the {error.op.type} '{error.op.name}'" if error.op else "a node"
                raise ValueError(f"{node} has an invalid argument: {reason}") from None

        return run

    def _variable_settings(self, graph: Any) -> List[Any]:
        settings = []
        for op in graph.get_operations():
            if op.type in tf_saved_model.VARIABLES and op.name in self._frozen:
                value = tf.make_ndarray(self._frozen[op.name].attr["value"].tensor)
                if op.type == "VarHandleOp":
                    settings.append(
                        tf.raw_ops.AssignVariableOp(resource=op.outputs[0], value=value)
                    )
                else:
                    settings.append(tf.raw_ops.Assign(ref=op.outputs[0], value=value).op)
        return settings

    def _reads(self, node: Any) -> List[str]:
        """A control input only orders side effects, unless it ties a node to a branch or a loop."""
        reads = []
        for tensor in node.input:
            name, position = tools.split(tensor)
            if position >= 0 or tools.origin(self._nodes, name)[0].op in ("Switch", "Merge"):
                reads.append(tensor)
        return reads

    def _called_by(self, nodes: Iterable[Any]) -> List[Any]:
        found: Dict[str, Any] = {}
        pending = list(nodes) if self._functions else []
        while pending:
            node = pending.pop()
            values = [node.attr[key] for key in sorted(node.attr)]
            named = [each.name for value in values for each in (value.func, *value.list.func)]
            for name in (node.op, *named):
                if name in self._functions and name not in found:
                    found[name] = self._functions[name]
                    pending += found[name].node_def
        return list(found.values())


def _position(tensor: str) -> int:
    return tools.split(tensor)[1]


def _integers(nodes: Iterable[Any]) -> List[int]:
    found: Set[int] = set()
    for node in nodes:
        tensor = node.attr["value"].tensor if node.op == "Const" else None
        if tensor and tensor.dtype in (tools.INT32, tools.INT64):
            array = tf.make_ndarray(tensor)
            found.update(map(int, array.flat) if array.size <= _FEW else ())
    return sorted(found)
