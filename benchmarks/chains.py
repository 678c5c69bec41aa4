"""Pairs of ONNX files with any number of layers and of regions.

One file has a ReLU after each convolution. The other spells some of them with Where, which ends a
region of tensorrt, and which only a rewrite repairs. Neighbouring layers differ in width.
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


def _chain(layers: int, spelled_out: set[int]) -> onnx.ModelProto:
    random = np.random.default_rng(0)
    nodes: list[onnx.NodeProto] = []
    weights = {"zero": np.zeros((), "float32")}

    def add(op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op.lower()}{len(nodes)}"
        nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    value = "x"
    for layer in range(layers):
        given, made = (_WIDTHS[at % len(_WIDTHS)] for at in (layer, layer + 1))
        kernel = random.normal(0, (2 / (9 * given)) ** 0.5, (made, given, 3, 3))
        weights[f"w{layer}"] = kernel.astype("float32")
        value = add("Conv", value, f"w{layer}", pads=[1, 1, 1, 1])
        if layer in spelled_out:
            value = add("Where", add("Greater", value, "zero"), value, "zero")
        else:
            value = add("Relu", value)
    graph = helper.make_graph(
        nodes,
        "chain",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, (1, _WIDTHS[0], 16, 16))],
        [helper.make_tensor_value_info(value, onnx.TensorProto.FLOAT, (1, made, 16, 16))],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
