"""Changes that keep the function."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from benchmarks.planted.planting import Site, at, between_convolutions, between_layers, kind

NHWC, NCHW = [0, 2, 3, 1], [0, 3, 1, 2]


@kind(at("Relu"))
def relu_as_max(s: Site) -> str:
    return s.op("Max", s.x, 0.0)


@kind(at("Relu"))
def relu_as_where(s: Site) -> str:
    return s.op("Where", s.op("Greater", s.x, 0.0), s.x, 0.0)


@kind(at("Clip"))
def relu6_as_min_max(s: Site) -> str:
    return s.op("Min", s.op("Max", s.x, 0.0), 6.0)


@kind(at("Clip"))
def relu6_as_two_relus(s: Site) -> str:
    return s.op("Sub", s.op("Relu", s.x), s.op("Relu", s.op("Sub", s.x, 6.0)))


@kind(at("LeakyRelu"))
def leaky_relu_as_max(s: Site) -> str:
    return s.op("Max", s.op("Mul", s.x, s.attrs["alpha"]), s.x)


@kind(at("LeakyRelu"))
def leaky_relu_as_prelu(s: Site) -> str:
    return s.op("PRelu", s.x, np.full((s.shape[1], 1, 1), s.attrs["alpha"]))


@kind(at("Sigmoid"))
def sigmoid_spelled_out(s: Site) -> str:
    return s.op("Div", 1.0, s.op("Add", s.op("Exp", s.op("Neg", s.x)), 1.0))


@kind(at("Tanh"))
def tanh_as_sigmoid(s: Site) -> str:
    return s.op("Sub", s.op("Mul", s.op("Sigmoid", s.op("Mul", s.x, 2.0)), 2.0), 1.0)


@kind(at("Softmax"))
def softmax_spelled_out(s: Site) -> str:
    powers = s.op("Exp", s.op("Sub", s.x, s.op("ReduceMax", s.x, axes=[1])))
    return s.op("Div", powers, s.op("ReduceSum", powers, [1]))


@kind(between_layers, inserted=True)
def identity_reshape(s: Site) -> str:
    return s.op("Reshape", s.x, s.shape)


@kind(between_layers, inserted=True)
def cast_there_and_back(s: Site) -> str:
    return s.op("Cast", s.op("Cast", s.x, to=TensorProto.DOUBLE), to=TensorProto.FLOAT)


@kind(between_convolutions, inserted=True)
def transpose_there_and_back(s: Site) -> str:
    return s.op("Transpose", s.op("Transpose", s.x, perm=NHWC), perm=NCHW)


@kind(between_layers, inserted=True)
def split_and_concat(s: Site) -> str:
    return s.op("Concat", *s.op("Split", s.x, outputs=2, axis=1), axis=1)


@kind(between_layers, inserted=True)
def dropout(s: Site) -> str:
    return s.op("Dropout", s.x, 0.2)


@kind(at("Conv", kernel_shape=[3, 3]))
def explicit_pad(s: Site) -> str:
    return s.same(s.op("Pad", s.x, [0, 0, 1, 1] * 2), *s.operands[1:], pads=[0] * 4)


@kind(at("Conv"))
def bias_as_add(s: Site) -> str:
    x, kernel, bias = s.operands
    return s.op("Add", s.same(x, kernel), bias.reshape(1, -1, 1, 1))


@kind(at("Conv"))
def bias_as_sub(s: Site) -> str:
    x, kernel, bias = s.operands
    return s.op("Sub", s.same(x, kernel), -bias.reshape(-1, 1, 1))


@kind(lambda s: s.op_type == "Mul" and not isinstance(s.operands[1], str))
def div_for_mul(s: Site) -> str:
    return s.op("Div", s.x, 1 / s.operands[1])


@kind(at("Gemm"))
def gemm_as_matmul_add(s: Site) -> str:
    x, kernel, bias = s.operands
    return s.op("Add", s.op("MatMul", x, kernel.T), bias)


@kind(at("Conv", kernel_shape=[1, 1]))
def pointwise_conv_as_matmul(s: Site) -> str:
    x, kernel, bias = s.operands
    product = s.op("MatMul", s.op("Transpose", x, perm=NHWC), kernel[:, :, 0, 0].T)
    return s.op("Transpose", s.op("Add", product, bias), perm=NCHW)


@kind(at("Gemm"))
def dense_as_einsum(s: Site) -> str:
    x, kernel, bias = s.operands
    return s.op("Add", s.op("Einsum", x, kernel.T, equation="ab,bc->ac"), bias)


@kind(at("GlobalAveragePool"))
def global_pool_as_mean(s: Site) -> str:
    return s.op("ReduceMean", s.x, axes=[2, 3])


@kind(at("MaxPool"))
def max_pool_as_reduction(s: Site) -> str:
    batch, channels, height, width = s.shape
    windows = s.op("Reshape", s.x, [batch, channels, height // 2, 2, width // 2, 2])
    return s.op("ReduceMax", windows, axes=[3, 5], keepdims=0)


@kind(at("Flatten"))
def flatten_as_shape_arithmetic(s: Site) -> str:
    batch = s.op("Unsqueeze", s.op("Gather", s.op("Shape", s.x), 0), [0])
    return s.op("Reshape", s.x, s.op("Concat", batch, [-1], axis=0))


@kind(at("BatchNormalization"))
def batch_norm_spelled_out(s: Site) -> str:
    scale, shift, mean, variance = (each.reshape(-1, 1, 1) for each in s.operands[1:])
    deviation = np.sqrt(variance + s.attrs["epsilon"])
    return s.op("Add", s.op("Mul", s.op("Div", s.op("Sub", s.x, mean), deviation), scale), shift)


@kind(lambda s: s.op_type in ("Relu", "Clip", "LeakyRelu") and len(s.shape) == 4)
def activation_in_nhwc(s: Site) -> str:
    return s.op("Transpose", s.same(s.op("Transpose", s.x, perm=NHWC), *s.operands[1:]), perm=NCHW)


@kind(at("Add"))
def add_as_sub_of_negative(s: Site) -> str:
    return s.op("Sub", s.x, s.op("Neg", s.operands[1]))


@kind(between_layers, inserted=True)
def times_one_plus_zero(s: Site) -> str:
    return s.op("Add", s.op("Mul", s.x, 1.0), 0.0)
