"""A repaired ONNX file is right at every size that it admits, and pins as few axes as it can."""

import json

import numpy as np
import onnx
import pytest
from commands.fix import kit
from onnx.helper import make_node as node
from support import FIXTURES

import partdiff
from partdiff.cli import run
from partdiff.worker.emit.onnx.edit import GraphEdit

NEGATE = f"{FIXTURES / 'plugins' / 'negate_twice.py'}:step"
IMAGE = ("N", 4, "H", "W")
IN_USE = {"x": [1, 4, 8, 8]}


def declared(value):
    return [each.dim_param or each.dim_value for each in value.type.tensor_type.shape.dim]


def pinned(written):
    return [axis.name for axis in written.pinned]


def integers(**vectors):
    return {name: np.array(vector, "int64") for name, vector in vectors.items()}


def padded_by_size(path):
    """Pads as TensorFlow's SAME does, which depends on whether the sizes are odd."""
    nodes = [
        node("Conv", ["x", "w1"], ["c"], pads=[1] * 4),
        node("Relu", ["c"], ["r"]),
        node("Shape", ["r"], ["sizes"], start=2),
        node("Div", ["sizes", "two"], ["half"]),
        node("Mul", ["half", "two"], ["even"]),
        node("Sub", ["sizes", "even"], ["odd"]),
        node("Concat", ["zeros", "odd", "zeros", "ones"], ["widths"], axis=0),
        node("Pad", ["r", "widths"], ["p"]),
        node("Conv", ["p", "w2"], ["y"], strides=[2, 2]),
    ]
    weights = {"w1": (4, 4, 3, 3), "w2": (4, 4, 3, 3)}
    weights |= integers(two=[2], zeros=[0, 0], ones=[1, 1])
    return kit.save(path, nodes, weights, IMAGE, opset=17)


def test_padding_for_one_size_pins_height_and_width_and_says_so_first(tmp_path, capsys):
    model, out = padded_by_size(tmp_path / "m.onnx"), tmp_path / "o.onnx"
    command = ["fix", str(model), "--backend", "tensorrt", "--shape", "x=1,4,8,8", "-o", str(out)]
    assert run(command) == 0
    assert (
        "pinned: the new file takes only H = 8 and W = 8" in capsys.readouterr().out.split("\n")[1]
    )
    graph = onnx.load(out).graph
    assert declared(graph.input[0]) == ["N", 4, 8, 8]
    assert declared(graph.output[0]) == [0, 4, 4, 4]
    kit.assert_same_outputs(model, out, (5, 4, 8, 8))
    assert run([*command, "--format", "json"]) == 0
    first = json.loads(capsys.readouterr().out)["pinned"][0]
    assert first == {"input": "x", "axis": 2, "name": "H", "size": 8}


def test_no_axis_is_pinned_for_no_gain(tmp_path):
    """This backend takes a pad as readily as a convolution."""
    (tmp_path / "all.toml").write_text(
        'name = "all"\n[ops."nn.conv2d"]\n[ops."nn.relu"]\n[ops."nn.pad"]\n'
    )
    model, out = padded_by_size(tmp_path / "m.onnx"), tmp_path / "o.onnx"
    options = {"backend": tmp_path / "all.toml", "shapes": IN_USE, "before": ["fold-pads"]}
    repair = partdiff.fix(model, output=out, **options)
    assert not out.exists()
    assert "right at one input size only, and the placement is no better" in repair.notes[0]


@pytest.mark.parametrize(
    "first, body, expected",
    [
        (node("GlobalAveragePool", ["x"], ["y"]), "relay.nn.avg_pool2d(x, (8, 8))", ["H", "W"]),
        (node("ReduceMax", ["x"], ["y"], axes=[3]), "relay.nn.max_pool2d(x, (1, 8))", ["W"]),
        (node("ReduceMax", ["x"], ["y"], axes=[0]), "relay.copy(x)", ["N"]),
        (node("GlobalAveragePool", ["x"], ["y"]), "relay.mean(x, [2, 3], True)", []),
        (node("Flatten", ["x"], ["y"]), "relay.reshape(x, [1, 256])", []),
    ],
)
def test_only_the_axes_that_a_step_depends_on_are_pinned(tmp_path, first, body, expected):
    model, out = kit.save(tmp_path / "m.onnx", [first], {}, IMAGE), tmp_path / "o.onnx"
    written = kit.write_steps(model, out, [kit.step_giving(body, tmp_path)], shapes=IN_USE)
    assert pinned(written) == expected
    other = {"N": 6, "H": 21, "W": 3}
    shape = [other.get(size, size) for size in declared(onnx.load(out).graph.input[0])]
    kit.assert_same_outputs(model, out, shape)


@pytest.mark.parametrize(
    "nodes",
    [
        [node("Slice", ["x", "zero", "limit", "height"], ["cut"])],
        [
            node("Shape", ["x"], ["size"], start=2, end=3),
            node("Min", ["size", "limit"], ["end"]),
            node("Slice", ["x", "zero", "end", "height"], ["cut"]),
        ],
    ],
    ids=["slice", "minimum"],
)
def test_a_limit_beyond_every_tried_size_is_not_lost(tmp_path, nodes):
    weights = integers(zero=[0], limit=[5000], height=[2])
    nodes = [*nodes, node("Relu", ["cut"], ["y"])]
    model = kit.save(tmp_path / "m.onnx", nodes, weights, IMAGE, opset=17)
    step = kit.step_giving("relay.maximum(x, relay.const(0.0))", tmp_path)
    assert pinned(kit.write_steps(model, tmp_path / "o.onnx", [step], shapes=IN_USE)) == ["H"]


def tokens_and_back(path):
    """Each kind of operator that TVM gives sizes to, as in a small vision transformer."""
    nodes = [
        node("Conv", ["x", "w1"], ["c"], strides=[2, 2]),
        node("Shape", ["c"], ["grid"]),
        node("Reshape", ["c", "flat"], ["f"]),
        node("Transpose", ["f"], ["tokens"], perm=[0, 2, 1]),
        node("MatMul", ["tokens", "w2"], ["projected"]),
        node("Transpose", ["projected"], ["keys"], perm=[0, 2, 1]),
        node("MatMul", ["projected", "keys"], ["scores"]),
        node("Softmax", ["scores"], ["shares"]),
        node("MatMul", ["shares", "tokens"], ["mixed"]),
        node("Transpose", ["mixed"], ["t"], perm=[0, 2, 1]),
        node("Reshape", ["t", "grid"], ["image"]),
        node("GlobalAveragePool", ["image"], ["mean"]),
        node("Expand", ["mean", "grid"], ["spread"]),
        node("Concat", ["image", "spread"], ["both"], axis=2),
        node("Split", ["both"], ["upper", "lower"], axis=2),
        node("Sub", ["upper", "lower"], ["centred"]),
        node("Shape", ["x"], ["whole"]),
        node("Resize", ["centred", "", "", "whole"], ["y"], mode="linear"),
    ]
    weights = {"w1": (4, 4, 1, 1), "w2": (4, 6), **integers(flat=[0, 0, -1])}
    return kit.save(path, nodes, weights, IMAGE, opset=17)


@pytest.mark.parametrize("engine", ["relay", "relax"])
def test_nodes_that_are_written_anew_follow_the_open_sizes(tmp_path, monkeypatch, engine):
    monkeypatch.setattr(GraphEdit, "_reuse", lambda *_: None)
    model, out = tokens_and_back(tmp_path / "m.onnx"), tmp_path / "o.onnx"
    shapes = {"x": [1, 4, 10, 10]}
    assert pinned(kit.write_steps(model, out, [NEGATE], shapes=shapes, engine=engine)) == []
    kit.assert_same_outputs(model, out, (5, 4, 17, 6))
    assert partdiff.load_graph(out, shapes=shapes, engine=engine).nodes


def test_a_shape_is_read_from_the_tensor_that_replaces_its_own(tmp_path):
    nodes = [
        node("Pad", ["x", "widths"], ["p"]),
        node("Conv", ["p", "w"], ["c"], pads=[1] * 4),
        node("Shape", ["p"], ["sizes"]),
        node("GlobalAveragePool", ["c"], ["mean"]),
        node("Expand", ["mean", "sizes"], ["y"]),
    ]
    weights = {"w": (4, 4, 3, 3), **integers(widths=[0, 0, 1, 1] * 2)}
    model, out = kit.save(tmp_path / "m.onnx", nodes, weights, IMAGE), tmp_path / "o.onnx"
    assert pinned(kit.write_steps(model, out, ["fold-pads"], shapes=IN_USE)) == []
    assert "Pad" not in [each.op_type for each in onnx.load(out).graph.node]
    kit.assert_same_outputs(model, out, (2, 4, 5, 11))


def test_a_workaround_pins_only_what_stock_tvm_cannot_import_without(tmp_path):
    conv = node("Conv", ["x", "w"], ["y"], auto_pad="SAME_UPPER", strides=[1, 2])
    model = kit.save(tmp_path / "m.onnx", [conv], {"w": (4, 4, 3, 3)}, IMAGE)
    repair = partdiff.fix(model, backend="tensorrt", shapes=IN_USE, output=tmp_path / "o.onnx")
    assert pinned(repair) == ["W"]
    kit.assert_same_outputs(model, tmp_path / "o.onnx", (2, 4, 5, 8))
