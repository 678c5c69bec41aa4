"""Seeded Relay networks that mix ordinary blocks with the constructs that PyXIR trips over."""

import random

import numpy as np
import tvm
from tvm import relay


def random_network(seed):
    return _Builder(seed).module()


def _shape(x):
    return relay.transform.InferTypeLocal(x).concrete_shape


def _const(*shape):
    return relay.const(np.full(shape, 0.5, "float32"))


class _Builder:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.layout = self.pick(["NHWC", "NHWC", "NCHW"])
        self.axis = self.layout.index("C")
        self.spatial = [self.layout.index(axis) for axis in "HW"]

    def module(self):
        sizes = {"N": self.pick([1] * 9 + [2]), "C": 4, "H": 12, "W": self.pick([12, 12, 8])}
        x = relay.var("x", shape=[sizes[axis] for axis in self.layout])
        taps = [x]
        for _ in range(self.random.randint(2, 7)):
            step = self.pick(
                [self.block, self.block, self.resample, self.join, self.join, self.odd]
            )
            taps.append(step(taps[-1]))
        body = self.head(taps[-1])
        if self.random.random() < 0.2:
            body = relay.Tuple([body, self.pick(taps[1:])])
        return tvm.IRModule.from_expr(body)

    def channels(self, x):
        return _shape(x)[self.axis]

    def conv(self, x, out=None, kernel=None, stride=1, dilation=1, padding=None):
        size, kernel = self.channels(x), kernel or self.pick([1, 3, 3, 3, 5, 9, 17])
        out = out or size
        groups = self.pick([1, 1, 1, size]) if out == size else 1
        sizes = {"O": out, "I": size // groups, "H": kernel, "W": kernel}
        order = "OIHW" if self.layout == "NCHW" else "HWOI" if groups > 1 else "HWIO"
        padding = dilation * (kernel // 2) if padding is None else padding
        weight = _const(*(sizes[axis] for axis in order))
        window = stride, padding, dilation, groups, out, (kernel, kernel)
        return relay.nn.conv2d(x, weight, *window, self.layout, order)

    def finish(self, x):
        size = self.channels(x)
        if self.random.random() < 0.6:
            x = relay.nn.bias_add(x, _const(size), self.axis)
        if self.random.random() < 0.4:
            x = relay.nn.batch_norm(x, *(_const(size) for _ in range(4)), axis=self.axis)[0]
        return self.activation(x)

    def activation(self, x):
        slope = relay.const(self.pick([0.1, 0.1, 0.2]))
        return self.pick(
            [
                *[x, relay.nn.relu(x), relay.nn.relu(x)] * 3,
                *[relay.clip(x, 0, 6)] * 3,
                relay.clip(x, -1, 1),
                relay.nn.leaky_relu(x, float(slope.data.numpy())),
                relay.maximum(x * slope, x),
                relay.maximum(x, x * slope),
                relay.sigmoid(x),
                relay.tanh(x),
            ]
        )

    def block(self, x):
        return self.finish(self.conv(x, dilation=self.pick([1, 1, 1, 1, 2, 3])))

    def resample(self, x):
        size, layout = self.channels(x), self.layout
        k, s = self.pick([1, 2, 3, 3, 4, 7, 9]), self.pick([1, 1, 2, 2, 3, 5, 9])
        pool = self.pick([relay.nn.max_pool2d, relay.nn.avg_pool2d])
        kind = self.pick(["conv", "conv", "pool", "pool", "pad", "up", "resize", "deconv"])
        if kind == "conv":
            padding = self.pick([k // 2, k // 2, k, k + 1])
            return self.finish(self.conv(x, self.pick([4, 8]), k, s, self.pick([1, 1, 1]), padding))
        if kind == "pool":
            window = self.pick([(k, k), (k, k), (k, 2)])
            padding = self.pick([k // 2, k // 2, k]) or 1
            return self.activation(pool(x, window, (s, s), padding=padding, layout=layout))
        if kind == "pad":
            side = self.pick([1, 1, 2, 3, 5])
            widths = [(side, side) if axis in "HW" else (0, 0) for axis in layout]
            x = relay.nn.pad(x, widths, self.pick([0.0] * 7 + [1.0]))
            return self.pick([self.conv(x, kernel=3, padding=0), pool(x, (3, 3), layout=layout)])
        if kind == "up":
            method = self.pick(["nearest_neighbor", "nearest_neighbor", "bilinear"])
            return relay.nn.upsampling(x, 2, 2, layout, method)
        if kind == "resize":
            mode, rounding = self.pick(["asymmetric", "half_pixel"]), self.pick(["", "", "floor"])
            return relay.image.resize2d(
                x, (12, 12), None, layout, "nearest_neighbor", mode, rounding
            )
        k, out = self.pick([2, 3, 4]), self.pick([size] * 5 + [6])
        window = (2, 2), self.pick([0, 0, 1]), (1, 1), 1, out, (k, k)
        if layout == "NHWC" and self.random.random() < 0.6:
            x = relay.nn.conv2d_transpose(
                relay.transpose(x, (0, 3, 1, 2)), _const(size, out, k, k), *window
            )
            return self.finish(relay.transpose(x, (0, 2, 3, 1)))
        return self.finish(relay.nn.conv2d_transpose(x, _const(size, out, k, k), *window, layout))

    def branch(self, x):
        for _ in range(self.pick([0, 1, 1, 1, 2, 2])):
            x = self.pick([self.block, self.block, self.finish])(x)
        return x

    def join(self, x):
        kind = self.pick(["add"] * 5 + ["concat"] * 3 + ["multiply", "subtract", "excite"])
        if kind == "concat":
            return relay.concatenate([self.branch(x) for _ in range(self.pick([2, 3]))], self.axis)
        if kind == "excite":
            return x * relay.sigmoid(self.conv(relay.mean(x, self.spatial, True), kernel=1))
        return self.activation(getattr(relay, kind)(self.branch(x), self.branch(x)))

    def odd(self, x):
        shape, size = _shape(x), self.channels(x)
        vector = _const(*(size if axis == "C" else 1 for axis in self.layout[1:]))
        halves = relay.split(x, [size // 2], self.axis)
        return self.pick(
            [
                *[x + relay.const(1.0), x + vector, vector + x, x * vector, x / vector] * 2,
                relay.nn.dropout(x),
                relay.nn.prelu(x, _const(size), self.axis),
                relay.maximum(x, relay.const(0.0)),
                relay.cast(relay.cast(x, "float16"), "float32"),
                relay.transpose(relay.transpose(x, (0, 3, 1, 2)), (0, 2, 3, 1)),
                relay.transpose(x, (0, 2, 1, 3) if self.layout == "NHWC" else (0, 1, 3, 2)),
                relay.reshape(relay.reshape(x, self.pick([(1, -1), (-1, size), (0, -1)])), shape),
                relay.strided_slice(x, [0] * 4, list(shape)),
                relay.strided_slice(x, [0], [2**31 - 1], axes=self.spatial[:1]),
                relay.concatenate([halves[1], relay.nn.relu(halves[0])], self.axis),
            ]
        )

    def head(self, x):
        size = self.channels(x)
        pooled = self.pick(
            [
                relay.nn.global_avg_pool2d(x, self.layout),
                relay.nn.global_max_pool2d(x, self.layout),
                relay.nn.adaptive_avg_pool2d(x, (1, 1), self.layout),
                relay.mean(x, self.spatial, keepdims=True),
            ]
        )
        flat = self.pick(
            [
                relay.nn.batch_flatten(pooled),
                relay.squeeze(pooled, self.spatial),
                relay.reshape(pooled, (-1, size)),
                relay.mean(x, self.spatial),
            ]
        )
        dense = relay.nn.bias_add(relay.nn.dense(flat, _const(3, size)), _const(3))
        return self.pick([x, x, pooled, relay.nn.softmax(dense), relay.nn.relu(dense)])
