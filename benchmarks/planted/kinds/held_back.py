"""A third of the changes that keep the function. They run only with --held-back.

Their figure says how partdiff does on spellings that it was not developed against, so do not
develop against them.
"""

from __future__ import annotations

from benchmarks.planted.planting import Site, at, between_layers, kind


@kind(at("Relu"))
def relu_as_abs(s: Site) -> str:
    return s.op("Mul", s.op("Add", s.x, s.op("Abs", s.x)), 0.5)


@kind(at("Clip"))
def relu6_as_relu_min(s: Site) -> str:
    return s.op("Min", s.op("Relu", s.x), 6.0)


@kind(at("LeakyRelu"))
def leaky_relu_as_two_relus(s: Site) -> str:
    negative = s.op("Mul", s.op("Relu", s.op("Neg", s.x)), s.attrs["alpha"])
    return s.op("Sub", s.op("Relu", s.x), negative)


@kind(at("Sigmoid"))
def sigmoid_as_tanh(s: Site) -> str:
    return s.op("Add", s.op("Mul", s.op("Tanh", s.op("Mul", s.x, 0.5)), 0.5), 0.5)


@kind(between_layers, inserted=True)
def flatten_there_and_back(s: Site) -> str:
    return s.op("Reshape", s.op("Reshape", s.x, [1, s.shape[1], -1]), s.shape)


@kind(between_layers, inserted=True)
def unsqueeze_and_squeeze(s: Site) -> str:
    return s.op("Squeeze", s.op("Unsqueeze", s.x, [2]), [2])


@kind(between_layers, inserted=True)
def slices_and_concat(s: Site) -> str:
    half, whole = s.shape[1] // 2, s.shape[1]
    parts = s.op("Slice", s.x, [0], [half], [1]), s.op("Slice", s.x, [half], [whole], [1])
    return s.op("Concat", *parts, axis=1)


@kind(between_layers, inserted=True)
def gather_in_order(s: Site) -> str:
    return s.op("Gather", s.x, list(range(s.shape[1])), axis=1)


@kind(at("Concat"))
def concat_as_pads_and_add(s: Site) -> str:
    first = s.op("Pad", s.x, [0, 0, 0, 0, 0, s.shape[1], 0, 0])
    return s.op("Add", first, s.op("Pad", s.operands[1], [0, s.shape[1], 0, 0, 0, 0, 0, 0]))


@kind(at("Gemm"))
def dense_as_conv(s: Site) -> str:
    x, kernel, bias = s.operands
    image = s.op("Reshape", x, [*s.shape, 1, 1])
    return s.op("Flatten", s.op("Conv", image, kernel[..., None, None], bias, kernel_shape=[1, 1]))


@kind(at("GlobalAveragePool"))
def global_pool_as_sum(s: Site) -> str:
    return s.op("Div", s.op("ReduceSum", s.x, [2, 3]), float(s.shape[2] * s.shape[3]))


@kind(at("AveragePool"))
def average_pool_as_reduction(s: Site) -> str:
    batch, channels, height, width = s.shape
    windows = s.op("Reshape", s.x, [batch, channels, height // 2, 2, width // 2, 2])
    return s.op("ReduceMean", windows, axes=[3, 5], keepdims=0)


@kind(at("Resize"))
def resize_as_tile(s: Site) -> str:
    batch, channels, height, width = s.shape
    tiled = s.op("Tile", s.op("Unsqueeze", s.x, [3, 5]), [1, 1, 1, 2, 1, 2])
    return s.op("Reshape", tiled, [batch, channels, 2 * height, 2 * width])


@kind(between_layers, inserted=True)
def pad_of_nothing(s: Site) -> str:
    return s.op("Pad", s.x, [0, 0] * len(s.shape))
