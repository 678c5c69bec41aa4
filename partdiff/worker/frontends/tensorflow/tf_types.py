"""Each tensor's shape and dtype by TensorFlow's inference. The graph is built, never run."""

from __future__ import annotations

from typing import Any, List, Optional, Tuple

from partdiff.worker.frontends.names import unused
from partdiff.worker.frontends.source import Shape, Source
from partdiff.worker.frontends.tensorflow import tensorflow_modules
from partdiff.worker.frontends.tensorflow import tf_graphs as tools
from partdiff.worker.frontends.tensorflow.tf_control_flow import BRANCHES, WHILES
from partdiff.worker.frontends.tensorflow.tf_defaults import op_definition


class Types:
    def __init__(self, source: Source) -> None:
        tf = tensorflow_modules.full()
        copy = tf.compat.v1.GraphDef.FromString(source.model.SerializeToString())
        self._recorded, self._nodes = dict(source.shapes), tools.by_name(copy)
        self._batch = next((shape[0] for shape in source.inputs.values() if shape), None)
        handle = tools.become(copy.node.add(name=unused("handle", self._nodes)), "Placeholder")
        handle.attr["dtype"].type = tools.RESOURCE
        for name, node in self._nodes.items():
            if node.op in (*WHILES, *BRANCHES):  # a frozen variable is no handle any more
                first = int(node.op in BRANCHES)
                for position, kind in enumerate(node.attr["Tin" if first else "T"].list.type):
                    if kind == tools.RESOURCE:
                        node.input[first + position] = handle.name
            elif op_definition(node.op) is None:  # a custom operator: only the file knows it
                tools.become(node, "Placeholder", dtype=tools.dtype_of(node))
                if name in source.shapes:
                    tools.set_shape(node.attr["shape"].shape, source.shapes[name])
        with tf.Graph().as_default() as self._graph:
            tf.import_graph_def(copy, name="")

    def results(self, name: str) -> List[str]:
        count = len(self._graph.get_operation_by_name(name).outputs)
        return [tools.join(name, position) for position in range(count)]

    def of(self, tensor: str) -> Tuple[Optional[Shape], str]:
        name, position = tools.split(tensor)
        if name not in self._nodes:
            return None, ""
        node = self._nodes[name]
        known = [
            self._inferred(t).shape for t in filter(None, (tensor, self._start(node, position)))
        ]
        shapes = [shape.as_list() for shape in known if shape.rank is not None]
        if not position and name in self._recorded:
            shapes.insert(0, self._recorded[name])
        if not shapes:
            return None, ""
        alike = [shape for shape in shapes if len(shape) == len(shapes[0])]
        shape = [next((n for n in sizes if n is not None), None) for sizes in zip(*alike)]
        batch_axis = 0 if node.op in BRANCHES else 1 if node.op == "TensorListStack" else len(shape)
        if shape[batch_axis : batch_axis + 1] == [None]:
            shape[batch_axis] = self._batch
        return shape, self._inferred(tensor).dtype.name

    def _inferred(self, tensor: str) -> Any:
        name, position = tools.split(tensor)
        return self._graph.get_operation_by_name(name).outputs[position]

    def _start(self, node: Any, position: int) -> str:
        """The tensor that a loop's result began as. It fills in sizes that the loop leaves open."""
        if node.op in WHILES:
            return str(node.input[position])
        if node.op != "Exit":
            return ""
        for _ in self._nodes:
            if node.op == "Enter" or not node.input:
                break
            node = self._nodes[tools.producers(node)[0]]
        return str(node.input[0]) if node.input else ""
