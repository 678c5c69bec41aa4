"""A random network around one block, and what onnxruntime makes of it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from benchmarks.mutations.blocks import BLOCKS, Array, Form, Site
from benchmarks.planted.builder import Builder

_ACTIVATIONS = ("Relu", "Tanh", "Softsign", "LeakyRelu", "Identity")


class Network(NamedTuple):
    model: onnx.ModelProto
    witness: Array
    """The input on which the mutant parts from the original."""


def network(name: str, seed: int, form: Form) -> Network:
    """The layer before the block scales by powers of two, so that any value can reach the block."""
    random = np.random.default_rng([seed, *name.encode()])
    channels, size = int(random.choice([4, 8, 24])), int(random.choice([6, 7, 8]))
    shape = (1, channels, size, size)
    builder = Builder("{op}_{number}")
    scales = (2.0 ** random.integers(-2, 3, channels)).astype("float32")
    stem = builder.op("Conv", "input", np.diag(scales)[:, :, None, None])

    def layer(x: str, width: int) -> str:
        kernel = random.normal(0, 1 / (width * channels**0.5), (channels, channels, width, width))
        bias = [random.normal(0, 0.1, channels)] if random.random() < 0.5 else []
        return builder.op("Conv", x, kernel, *bias, pads=[width // 2] * 4)

    side = layer(builder.op(str(random.choice(_ACTIVATIONS)), layer(stem, 3)), 1)
    kind, block = BLOCKS[name]
    y, shown = block(Site(builder, stem, shape, np.random.default_rng(seed), form))
    for _ in range(random.integers(1, 4)):
        y = layer(y, int(random.choice([1, 3])))
        y = builder.op(str(random.choice(["Identity", "LeakyRelu"])), y)
    names = ["side", "main"] if kind == "name" and form == "mutant" else ["main", "side"]
    for output, tensor in zip(names, (y, side), strict=True):
        builder.nodes.append(helper.make_node("Identity", [tensor], [output], f"{output}_end"))
    graph = helper.make_graph(
        builder.nodes,
        "network",
        [helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, ["N", *shape[1:]])],
        [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [None] * 4) for n in names],
        builder.weights,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 16)], ir_version=8)
    return Network(model, shown / scales[:, None, None])


def differ(first: onnx.ModelProto, second: onnx.ModelProto, data: Array) -> bool:
    """In onnxruntime, by more than a ten-thousandth of the largest value of some channel."""
    ours, theirs = _main_output(first, data), _main_output(second, data)
    if ours.shape != theirs.shape or (np.isfinite(ours) != np.isfinite(theirs)).any():
        return True
    ours, theirs = (
        np.nan_to_num(ours, posinf=0, neginf=0),
        np.nan_to_num(theirs, posinf=0, neginf=0),
    )
    return bool((np.abs(ours - theirs) > 1e-4 * np.abs(ours).max((2, 3), keepdims=True)).any())


def _main_output(model: onnx.ModelProto, data: Array) -> Array:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(["main"], {"input": data})[0]
