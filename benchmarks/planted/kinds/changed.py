"""Changes after which the network computes something else."""

from __future__ import annotations

from benchmarks.planted.planting import Site, at, kind


@kind(at("Relu"), changes="structure")
def tanh_for_relu(s: Site) -> str:
    return s.op("Tanh", s.x)


@kind(at("Relu"), changes="structure")
def hard_swish_for_relu(s: Site) -> str:
    return s.op("HardSwish", s.x)


@kind(at("Sigmoid"), changes="structure")
def hard_sigmoid_for_sigmoid(s: Site) -> str:
    return s.op("HardSigmoid", s.x)


@kind(at("Clip"), changes="structure")
def lost_clip_bound(s: Site) -> str:
    return s.op("Relu", s.x)


@kind(at("Clip"), changes="structure")
def moved_clip_bound(s: Site) -> str:
    return s.same(s.x, 0.0, 8.0)


@kind(at("LeakyRelu"), changes="structure")
def another_slope(s: Site) -> str:
    return s.same(alpha=0.2)


@kind(at("Conv"), changes="structure")
def dropped_bias(s: Site) -> str:
    return s.same(*s.operands[:2])


@kind(at("MaxPool"), changes="structure")
def average_for_max(s: Site) -> str:
    return s.op("AveragePool", s.x, **s.attrs)


@kind(at("Conv", kernel_shape=[3, 3]), changes="structure")
def reflected_padding(s: Site) -> str:
    padded = s.op("Pad", s.x, [0, 0, 1, 1] * 2, mode="reflect")
    return s.same(padded, *s.operands[1:], pads=[0] * 4)


@kind(at("Resize"), changes="structure")
def linear_for_nearest(s: Site) -> str:
    return s.same(mode="linear")


@kind(at("Conv", kernel_shape=[3, 3]), inserted=True, changes="structure")
def height_and_width_swapped(s: Site) -> str:
    return s.op("Transpose", s.x, perm=[0, 1, 3, 2])


@kind(at("Add"), changes="structure")
def sub_for_add(s: Site) -> str:
    return s.op("Sub", *s.operands)


@kind(at("Conv", kernel_shape=[3, 3]), changes="weights")
def transposed_kernel(s: Site) -> str:
    x, kernel, bias = s.operands
    return s.same(x, kernel.swapaxes(2, 3), bias)
