"""The healthy networks: plain spellings and seeded weights."""

from __future__ import annotations

import functools
import zlib
from typing import Any

import numpy as np
import onnx

from benchmarks.planted.builder import Builder


class Net(Builder):
    def __init__(self, name: str) -> None:
        super().__init__("{op}_{number}")
        self.random = np.random.default_rng(zlib.crc32(name.encode()))

    def _layer(self, *shape: int) -> tuple[Any, Any]:
        kernel = self.random.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape)
        return kernel, self.random.normal(0, 0.3, shape[0])

    def conv(self, x: str, before: int, after: int, size: int = 3, group: int = 1) -> str:
        layer = self._layer(after, before // group, size, size)
        return self.op(
            "Conv", x, *layer, kernel_shape=[size] * 2, pads=[size // 2] * 4, group=group
        )

    def dense(self, x: str, before: int, after: int) -> str:
        return self.op("Gemm", x, *self._layer(after, before), transB=1)

    def batch_norm(self, x: str, channels: int) -> str:
        scale, variance = self.random.uniform(0.5, 1.5, (2, channels))
        shift, mean = self.random.normal(0, 0.3, (2, channels))
        return self.op("BatchNormalization", x, scale, shift, mean, variance, epsilon=1e-3)

    def pool(self, op_type: str, x: str) -> str:
        return self.op(op_type, x, kernel_shape=[2, 2], strides=[2, 2])

    def relu(self, x: str) -> str:
        return self.op("Relu", x)

    def relu6(self, x: str) -> str:
        return self.op("Clip", x, 0.0, 6.0)

    def leaky(self, x: str) -> str:
        return self.op("LeakyRelu", x, alpha=0.1)


def plain(n: Net, x: str) -> None:
    x = n.pool("MaxPool", n.relu(n.conv(x, 3, 8)))
    x = n.pool("AveragePool", n.relu(n.conv(x, 8, 12)))
    x = n.op("Flatten", n.relu(n.conv(x, 12, 6)))
    n.dense(n.relu(n.dense(x, 96, 24)), 24, 10)


def residual(n: Net, x: str) -> None:
    x = n.relu(n.conv(x, 3, 12))
    y = n.conv(n.relu(n.batch_norm(n.conv(x, 12, 12), 12)), 12, 12)
    x = n.relu(n.conv(n.relu(n.op("Add", y, x)), 12, 16, 1))
    n.op("Softmax", n.dense(n.op("Flatten", n.op("GlobalAveragePool", x)), 16, 10), axis=1)


def inverted_residual(n: Net, x: str) -> None:
    x = n.relu6(n.conv(x, 3, 6))
    y = n.relu6(n.conv(n.relu6(n.conv(x, 6, 24, 1)), 24, 24, group=24))
    n.conv(n.op("Add", n.conv(y, 24, 6, 1), x), 6, 16, 1)


def squeeze_excite(n: Net, x: str) -> None:
    x = n.relu(n.conv(n.relu(n.conv(x, 3, 12)), 12, 16))
    gate = n.relu(n.conv(n.op("GlobalAveragePool", x), 16, 4, 1))
    n.conv(n.op("Mul", x, n.op("Sigmoid", n.conv(gate, 4, 16, 1))), 16, 6)


def detector(n: Net, x: str) -> None:
    fine = n.leaky(n.conv(x, 3, 6))
    coarse = n.leaky(n.conv(n.leaky(n.conv(n.pool("MaxPool", fine), 6, 12)), 12, 6, 1))
    modes: Any = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    coarse = n.op("Resize", coarse, "", [1.0, 1.0, 2.0, 2.0], mode="nearest", **modes)
    n.conv(n.leaky(n.conv(n.op("Concat", coarse, fine, axis=1), 12, 10)), 10, 18, 1)


def mlp(n: Net, x: str) -> None:
    x = n.op("Tanh", n.dense(x, 16, 24))
    y = n.dense(n.relu(n.dense(x, 24, 48)), 48, 24)
    x = n.op("Add", n.op("Mul", y, n.random.uniform(0.5, 1.5, (1, 24))), x)
    n.op("Softmax", n.dense(n.op("Sigmoid", n.dense(x, 24, 12)), 12, 6), axis=1)


_INPUTS = {
    plain: [1, 3, 16, 16],
    residual: [1, 3, 8, 8],
    inverted_residual: [1, 3, 8, 8],
    squeeze_excite: [1, 3, 8, 8],
    detector: [1, 3, 16, 16],
    mlp: [1, 16],
}
NETWORKS = {body.__name__: body for body in _INPUTS}


@functools.cache
def healthy(name: str) -> onnx.ModelProto:
    net = Net(name)
    NETWORKS[name](net, "input")
    return net.model(_INPUTS[NETWORKS[name]])
