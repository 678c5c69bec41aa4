"""ONNX files with any number of layers, of regions, or of repeats of a block.

Of a pair, one file has a ReLU after each convolution. The other spells some of them with Where,
which ends a region of tensorrt, and which only a rewrite repairs. Neighbours differ in width.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_WIDTHS = (16, 24, 32, 48)


def pair(folder: Path, layers: int, regions: int) -> list[str]:
    cuts = {layers * each // regions - 1 for each in range(1, regions)}
    files = [folder / f"whole_{layers}.onnx", folder / f"cut_{layers}_{regions}.onnx"]
    for file, spelled_out in zip(files, (set(), cuts), strict=True):
        onnx.save(_chain(layers, spelled_out), file)
    return list(map(str, files))


def transformer(folder: Path, blocks: int) -> str:
    """An encoder with one head, and with LayerNorm and GELU spelled out as before opset 17."""
    net, width = _Network(), 64

    def dense(x: str, given: int, made: int) -> str:
        product = net.add("MatMul", x, net.weight(given, made))
        return net.add("Add", product, net.weight(made))

    def normalised(x: str) -> str:
        centred = net.add("Sub", x, net.add("ReduceMean", x, axes=[-1]))
        variance = net.add("ReduceMean", net.add("Pow", centred, net.constant(2)), axes=[-1])
        spread = net.add("Sqrt", net.add("Add", variance, net.constant(1e-5)))
        scaled = net.add("Mul", net.add("Div", centred, spread), net.weight(width))
        return net.add("Add", scaled, net.weight(width))

    x = "x"
    for _ in range(blocks):
        query, key, value = (dense(x, width, width) for _ in range(3))
        scores = net.add("MatMul", query, net.add("Transpose", key, perm=[0, 2, 1]))
        attention = net.add("Softmax", net.add("Div", scores, net.constant(8)))
        x = normalised(net.add("Add", dense(net.add("MatMul", attention, value), width, width), x))
        wide = dense(x, width, 4 * width)
        gate = net.add(
            "Add", net.add("Erf", net.add("Div", wide, net.constant(2**0.5))), net.constant(1)
        )
        gelu = net.add("Mul", net.add("Mul", wide, gate), net.constant(0.5))
        x = normalised(net.add("Add", dense(gelu, 4 * width, width), x))
    file = folder / f"transformer_{blocks}.onnx"
    onnx.save(net.model((1, 16, width), x, (1, 16, width)), file)
    return str(file)


def _chain(layers: int, spelled_out: set[int]) -> onnx.ModelProto:
    net, value = _Network(), "x"
    zero = net.constant(0)
    for layer in range(layers):
        given, made = (_WIDTHS[at % len(_WIDTHS)] for at in (layer, layer + 1))
        kernel = net.weight(made, given, 3, 3, spread=(2 / (9 * given)) ** 0.5)
        value = net.add("Conv", value, kernel, pads=[1, 1, 1, 1])
        if layer in spelled_out:
            value = net.add("Where", net.add("Greater", value, zero), value, zero)
        else:
            value = net.add("Relu", value)
    return net.model((1, _WIDTHS[0], 16, 16), value, (1, made, 16, 16))


class _Network:
    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op.lower()}{len(self._nodes)}"
        self._nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def weight(self, *shape: int, spread: float = 0.1) -> str:
        return self.constant(self._random.normal(0, spread, shape))

    def constant(self, value: Any) -> str:
        name = f"w{len(self._weights)}"
        self._weights.append(numpy_helper.from_array(np.array(value, "float32"), name))
        return name

    def model(self, given: tuple[int, ...], output: str, made: tuple[int, ...]) -> onnx.ModelProto:
        ends = [
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
            for name, shape in (("x", given), (output, made))
        ]
        graph = helper.make_graph(self._nodes, "chain", ends[0], ends[1], self._weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
