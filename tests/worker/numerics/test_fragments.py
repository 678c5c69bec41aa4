"""Fragments that are equal, fragments that are not, and identities."""

import numpy as np
import pytest
from support import pair
from worker.numerics.graphs import ints, noise, save

from partdiff.config import Config
from partdiff.experiments.fragments import compare_fragments, find_identities
from partdiff.experiments.models import open_models
from partdiff.snapshot import ops

BIAS = noise(4, 1, 1)
NORM = [np.abs(noise(4, seed=n)) + 0.1 for n in range(4)]
POINTWISE = noise(4, 4, 1, 1, seed=7)
RING = ints(0, 0, 1, 1, 0, 0, 1, 1)


def between_layers(path, middle, seed=0):
    return save(path, lambda g, x: g.conv(middle(g, g.conv(x, seed)), seed + 1))


def spelled(graph, fragment):
    return " ".join(ops.bare(graph.nodes[node].op) for node in fragment.nodes)


def compared(left, right, **settings):
    with open_models([left, right], Config(backend="tensorrt", **settings)) as opened:
        graphs = [each.snapshot().imported for each in opened]
        pairs = compare_fragments(*(each.content for each in opened), *graphs)
    return [(p.status, spelled(graphs[0], p.left), spelled(graphs[1], p.right)) for p in pairs]


def same(g, x):
    return x


def relu(g, x):
    return g.Relu(x)


def folded(g, x, seed=5):
    scale = NORM[0] / np.sqrt(NORM[3] + 1e-5)
    kernel = noise(4, 4, 3, 3, seed=seed) * scale[:, None, None, None]
    return g.Conv(x, kernel, NORM[1] - NORM[2] * scale, pads=[1] * 4)


def as_matmul(g, x):
    rows = g.Reshape(g.Transpose(x, perm=[0, 2, 3, 1]), ints(64, 4))
    product = g.Reshape(g.MatMul(rows, POINTWISE[:, :, 0, 0].T), ints(1, 8, 8, 4))
    return g.Transpose(product, perm=[0, 3, 1, 2])


def gelu(g, x, inner):
    return g.Mul(g.Mul(x, 0.5), g.Add(inner, 1.0))


def normed(g, x, epsilon):
    return g.Div(x, g.Sqrt(g.Add(g.ReduceMean(g.Mul(x, x), axes=[1]), epsilon)))


def pool(g, x, **attrs):
    return g.MaxPool(x, kernel_shape=[3, 3], **attrs)


EQUAL = {
    "overflow": (
        lambda g, x: g.Sigmoid(x),
        lambda g, x: g.Div(g.Exp(x), g.Add(g.Exp(x), 1.0)),
        ("sigmoid", "exp exp add divide"),
    ),
    "softmax": (
        lambda g, x: g.Softmax(x, axis=1),
        lambda g, x: g.Div(y := g.Exp(x), g.ReduceSum(y, ints(1))),
        ("softmax", "exp sum divide"),
    ),
    "a root": (lambda g, x: g.Sqrt(x), lambda g, x: g.Pow(x, 0.5), ("sqrt", "power")),
    "a folded norm": (
        lambda g, x: g.BatchNormalization(g.conv(x, 5), *NORM),
        folded,
        ("conv2d batch_norm", "conv2d bias_add"),
    ),
    "a pad": (
        lambda g, x: g.conv(x, 5),
        lambda g, x: g.conv(g.Pad(x, RING), 5, pads=[0] * 4),
        ("conv2d", "pad conv2d"),
    ),
    "a matmul": (
        lambda g, x: g.Conv(x, POINTWISE),
        as_matmul,
        ("conv2d", "transpose reshape dense reshape transpose"),
    ),
    "one operator more": (same, lambda g, x: g.Mul(x, 1.0), ("", "multiply")),
    "equal only after a ReLU": (
        lambda g, x: pool(g, g.Relu(x), pads=[1] * 4),
        lambda g, x: pool(g, g.Pad(g.Relu(x), RING)),
        ("relu max_pool2d", "relu pad max_pool2d"),
    ),
    "a scale across a layer": (
        lambda g, x: g.conv(g.Mul(x, 0.5), 5),
        lambda g, x: g.Mul(g.conv(x, 5), 0.5),
        ("multiply conv2d", "conv2d multiply"),
    ),
}
DIFFERENT = {
    "a bound that is far away": (
        lambda g, x: g.Relu(g.Div(x, 255.0)),
        lambda g, x: g.Clip(g.Div(x, 255.0), 0.0, 6.0),
        ("relu", "clip"),
    ),
    "height for width": (same, lambda g, x: g.Transpose(x, perm=[0, 1, 3, 2]), ("", "transpose")),
    "half precision": (same, lambda g, x: g.Cast(g.Cast(x, to=10), to=1), ("", "cast cast")),
    "a logarithm's domain": (same, lambda g, x: g.Exp(g.Log(x)), ("", "log exp")),
    "an epsilon": (
        lambda g, x: normed(g, x, 1e-5),
        lambda g, x: normed(g, x, 1e-6),
        ("add", "add"),
    ),
    "GELU by tanh": (
        lambda g, x: gelu(g, x, g.Erf(g.Div(x, 2**0.5))),
        lambda g, x: gelu(g, x, g.Tanh(g.Mul(g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715)), 0.7978846))),
        ("divide erf", "power multiply add multiply tanh"),
    ),
    "zeros in a pool of signed values": (
        lambda g, x: pool(g, x, pads=[1] * 4),
        lambda g, x: pool(g, g.Pad(x, RING)),
        ("max_pool2d", "pad max_pool2d"),
    ),
    "padding on the other side": (
        lambda g, x: g.Relu(g.conv(x, 5)),
        lambda g, x: g.Relu(g.conv(x, 5, pads=[0, 0, 2, 2])),
        ("conv2d", "conv2d"),
    ),
    "a lost bias": (lambda g, x: g.Relu(g.Add(x, BIAS)), relu, ("add", "")),
    "a lost shortcut": (
        lambda g, x: g.Add(g.conv(x, 5), x),
        lambda g, x: g.conv(x, 5),
        ("add", ""),
    ),
    "another stride": (
        lambda g, x: g.Relu(g.conv(x, 5)),
        lambda g, x: g.Relu(g.conv(x, 5, strides=[2, 2])),
        ("conv2d", "conv2d"),
    ),
}


@pytest.mark.parametrize("case", [*EQUAL, *DIFFERENT])
def test_the_smallest_pair_and_its_verdict(case, tmp_path):
    left, right, fragments = {**EQUAL, **DIFFERENT}[case]
    files = between_layers(tmp_path / "a.onnx", left), between_layers(tmp_path / "b.onnx", right)
    assert compared(*files) == [("equal" if case in EQUAL else "different", *fragments)]


@pytest.mark.parametrize("case", ["conv_nobias_relu", "maxpool"])
def test_a_layout_is_no_difference(case):
    assert {each[1:] for each in compared(*pair(case))} <= {("add", "bias_add")}


def test_retraining_is_no_difference_and_hides_none(tmp_path):
    def left(g, x):
        return g.Relu(g.BatchNormalization(g.conv(g.Add(x, BIAS), 5), *NORM))

    def right(g, x):
        return g.Tanh(folded(g, g.Add(BIAS * 2, x), seed=6))

    files = between_layers(tmp_path / "a.onnx", left), between_layers(tmp_path / "b.onnx", right, 8)
    assert compared(*files) == [
        ("equal", "add", "add"),
        ("not-run", "batch_norm", "bias_add"),
        ("different", "relu", "tanh"),
    ]


def test_relax_runs_the_kernels_whose_attributes_it_hides(tmp_path):
    def padded(*widths):
        return lambda g, x: g.Pad(g.Relu(x), ints(0, 0, *widths[:2], 0, 0, *widths[2:]))

    left = between_layers(tmp_path / "a.onnx", padded(1, 1, 0, 0))
    right = between_layers(tmp_path / "b.onnx", padded(0, 0, 1, 1))
    assert compared(left, right, engine="relax") == [("different", "call_tir", "call_tir")]


def test_the_cache_knows_the_second_model_by_its_content(tmp_path):
    left = between_layers(tmp_path / "a.onnx", same)
    for factor, status in (1.0, "equal"), (1.001, "different"):
        right = between_layers(tmp_path / "b.onnx", lambda g, x, by=factor: g.Mul(x, by))
        assert compared(left, right) == [(status, "", "multiply")]


@pytest.mark.parametrize("engine", ["relay", "relax"])
def test_identities(engine, tmp_path):
    def turn(g, x):
        return g.Transpose(x, perm=[0, 1, 3, 2])

    steps = [
        (lambda g, x: turn(g, turn(g, x)), 2),
        (turn, 0),
        (lambda g, x: g.Cast(g.Cast(x, to=11), to=1), 2),
        (lambda g, x: g.Cast(g.Cast(x, to=10), to=1), 0),
        (lambda g, x: g.Concat(*g.Split(x, ints(1, 3), axis=1, results=2), axis=1), 2),
        (lambda g, x: g.Concat(*g.Split(x, ints(1, 3), axis=1, results=2)[::-1], axis=1), 0),
        (lambda g, x: g.Relu(pool(g, g.Relu(x), pads=[1] * 4)), 1),
        (lambda g, x: g.Min(g.Mul(x, 0.001), 6.0) if engine == "relay" else x, 0),
        (lambda g, x: g.Sub(g.Add(x, 100.0), 100.0), 2),
        (lambda g, x: g.Neg(g.Neg(x)), 2),
    ]

    def body(g, x):
        for seed, (step, _) in enumerate(steps):
            x = g.conv(step(g, x), seed)
        return x

    config = Config(backend="tensorrt", engine=engine)
    with open_models([save(tmp_path / "m.onnx", body)], config) as (opened,):
        graph = opened.snapshot().imported
        found = find_identities(opened.content, graph, {node.id for node in graph.nodes})
    layers = [node.id for node in graph.nodes if ops.is_layer(node)]
    sizes = {layers.index(each.output.node + 1): len(each.nodes) for each in found}
    assert sizes == {at: size for at, (_, size) in enumerate(steps) if size}


def test_relax_gives_a_reshape_its_sizes_as_an_operand(tmp_path):
    def as_reduction(g, x):
        return g.ReduceMax(g.Reshape(x, ints(1, 4, 4, 2, 4, 2)), axes=[3, 5], keepdims=0)

    def as_pool(g, x):
        return g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])

    left = between_layers(tmp_path / "a.onnx", as_pool)
    right = between_layers(tmp_path / "b.onnx", as_reduction)
    assert compared(left, right, engine="relax") == [("equal", "max_pool2d", "reshape max")]
