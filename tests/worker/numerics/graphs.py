"""Small ONNX files, written as chains of calls."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(0, 0.3, shape).astype("float32")


def ints(*values):
    return np.array(values, "int64")


class Builder:
    """`g.Relu(x)` adds a node. Operands that are no names become constants."""

    def __init__(self):
        self.nodes, self.weights = [], []

    def __getattr__(self, op):
        def add(*operands, name="", results=1, **attrs):
            name = name or f"{op.lower()}{len(self.nodes)}"
            outputs = [f"{name}_{at}" for at in range(results)]
            inputs = [each if isinstance(each, str) else self._weight(each) for each in operands]
            self.nodes.append(helper.make_node(op, inputs, outputs, name, **attrs))
            return outputs if results > 1 else outputs[0]

        return add

    def conv(self, x, seed=0, size=3, bias=(), **attrs):
        attrs = {"pads": [size // 2] * 4, **attrs}
        return self.Conv(x, noise(4, 4, size, size, seed=seed), *bias, **attrs)

    def _weight(self, value):
        array = value if isinstance(value, np.ndarray) else np.array(value, "float32")
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name


def save(path, body, shape=(1, 4, 8, 8), inputs=("x",)):
    """`inputs` are the names of floats of `shape`, or map each name to its dtype and shape.

    `body` returns a tensor, a list of them, or a dict of them by the outputs' names.
    """
    g = Builder()
    made = body(g, *inputs)
    if isinstance(made, dict):
        g.nodes += [helper.make_node("Identity", [made[name]], [name]) for name in made]
    if not isinstance(inputs, dict):
        inputs = dict.fromkeys(inputs, ("float32", shape))
    graph = helper.make_graph(
        g.nodes,
        "g",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(t)), s)
            for name, (t, s) in inputs.items()
        ],
        [
            helper.make_empty_tensor_value_info(n)
            for n in ([made] if isinstance(made, str) else made)
        ],
        g.weights,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(onnx.shape_inference.infer_shapes(model), path)
    return path
