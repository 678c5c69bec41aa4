"""Heavy work that is no plain layer cannot reach the host unnoticed, or hide behind "100%"."""

import json
import re

import numpy as np
import onnx
import pytest
import tvm
from onnx import helper, numpy_helper
from tvm import relay

import partdiff
from partdiff.report import matrix
from partdiff.snapshot import Node, Operand, Tensor, work

RULES = """
name = "acc"
[ops."nn.dense"]
[ops."nn.relu"]
[ops.transpose]
"""
SIZE = [4, 8]
node = helper.make_node


def value(name, shape=SIZE, dtype=onnx.TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def branch(then):
    """An If on the data. `then` turns "a" into "t"."""
    yes = helper.make_graph(then, "yes", [], [value("t")])
    no = helper.make_graph([node("Neg", ["a"], ["e"])], "no", [], [value("e")])
    return [
        node("ReduceSum", ["a"], ["total"], keepdims=0),
        node("Greater", ["total", "zero"], ["positive"]),
        node("If", ["positive"], ["b"], "middle", then_branch=yes, else_branch=no),
    ]


def loop(step):
    """`step` turns "s" into "t"."""
    flag = onnx.TensorProto.BOOL
    given = [value("i", [], onnx.TensorProto.INT64), value("go", [], flag), value("s")]
    nodes = [*step, node("Identity", ["go"], ["on"])]
    body = helper.make_graph(nodes, "body", given, [value("on", [], flag), value("t")])
    return [node("Loop", ["three", "true", "a"], ["b"], "middle", body=body)]


def custom(op):
    return [node(op, ["a", "w"], ["b"], "middle", domain="acme")]


MIDDLES = {
    "dense": [node("MatMul", ["a", "w"], ["b"], "middle")],
    "nothing": [node("Relu", ["a"], ["b"], "middle")],
    "einsum": [node("Einsum", ["a", "w"], ["b"], "middle", equation="ij,jk->ik")],
    "product and sum": [
        node("Unsqueeze", ["a", "two"], ["column"]),
        node("Mul", ["column", "w"], ["products"], "middle"),
        node("ReduceSum", ["products", "one"], ["b"], keepdims=0),
    ],
    "branch": branch([node("MatMul", ["a", "w"], ["t"])]),
    "light branch": branch([node("Abs", ["a"], ["t"])]),
    "einsum in a branch": branch([node("Einsum", ["a", "w"], ["t"], equation="ij,jk->ik")]),
    "loop": loop([node("Einsum", ["s", "w"], ["t"], equation="ij,jk->ik")]),
    "rnn": [
        node("Unsqueeze", ["a", "one"], ["steps"]),
        node("RNN", ["steps", "cell", "cell"], ["states"], "middle", hidden_size=8),
        node("Reshape", ["states", "size"], ["b"]),
    ],
    "unknown operator": custom("Mixer"),
    "light operator": custom("FastGelu"),
}


@pytest.fixture
def network(tmp_path):
    """A snapshot of two dense layers and then one of MIDDLES, which turns "a" into "b"."""
    (tmp_path / "acc.toml").write_text(RULES)

    def partitioned(middle, **keywords):
        random = np.random.default_rng(0)
        constants = {
            **{name: random.normal(size=(8, 8)).astype("float32") for name in ("u", "v", "w")},
            "cell": random.normal(size=(1, 8, 8)).astype("float32"),
            "zero": np.float32(0),
            "one": np.int64([1]),
            "two": np.int64([2]),
            "three": np.int64(3),
            "true": np.True_,
            "size": np.int64(SIZE),
        }
        nodes = [
            node("MatMul", ["x", "u"], ["first"]),
            node("MatMul", ["first", "v"], ["a"]),
            *MIDDLES[middle],
        ]
        weights = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
        graph = helper.make_graph(nodes, "net", [value("x")], [value("b")], weights)
        opsets = [helper.make_opsetid("", 13), helper.make_opsetid("acme", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets), tmp_path / "m.onnx")
        keywords = {"backend": str(tmp_path / "acc.toml"), "stand_in": True, **keywords}
        taken = partdiff.take_snapshot(tmp_path / "m.onnx", **keywords)
        assert taken.status == "ok", taken.failure
        return taken

    return partitioned


HEAVY = ["einsum", "einsum in a branch", "loop", "unknown operator"]


@pytest.mark.parametrize("middle", [*HEAVY, "product and sum"])
def test_a_layer_that_becomes_other_work_on_the_host_is_a_regression(project, network, middle):
    result = project.change(network("dense"), network(middle))
    assert result.status == "regressed"
    assert "new heavy work on the host" in result.messages[0]


@pytest.mark.parametrize("middle", HEAVY)
def test_heavy_work_that_appears_on_the_host_is_a_regression(project, network, middle):
    result = project.change(network("nothing"), network(middle))
    assert result.status == "regressed"
    assert result.figures.macs.percent != "100%"
    assert project.change(network(middle), network(middle)).status == "passed"


@pytest.mark.parametrize("middle", ["einsum", "unknown operator"])
def test_on_relax(project, network, middle):
    on_relax = {"engine": "relax", "backend": "tensorrt"}
    result = project.change(network("dense", **on_relax), network(middle, **on_relax))
    assert result.status == "regressed"
    assert result.figures.macs.percent == "unknown"


@pytest.mark.parametrize("middle", ["light branch", "light operator"])
def test_light_work_leaves_the_share_known(network, middle):
    assert partdiff.show(network(middle)).sides[0].figures.macs.percent == "100%"


def test_a_recurrent_layer_counts_step_by_step(network):
    figures = partdiff.show(network("rnn")).sides[0].figures
    assert figures.macs.complete
    assert figures.macs.total >= 2 * 4 * 64 + 4 * 64


def test_a_branch_that_gains_heavy_work_is_a_regression(project, network):
    result = project.change(network("light branch"), network("einsum in a branch"))
    assert "1 branch (with einsum)" in result.messages[0]


def test_a_layer_in_a_branch_cannot_leave_its_region(project, network):
    old, new = network("branch", backend="dnnl"), network("branch")
    assert partdiff.show(old).sides[0].figures.macs.percent == "100%"
    assert project.change(old, new).status == "regressed"


def test_an_einsum_is_counted_explained_and_waivable(project, network):
    result = project.change(network("dense"), network("einsum"))
    assert (result.figures.macs.offloaded, result.figures.macs.total) == (2 * 256, 3 * 256)
    assert ("unsupported-op", ["middle"]) in [(f.code, f.nodes) for f in result.report.findings]
    waiver = {"code": "unsupported-op", "reason": "known", "nodes": ["middle"]}
    assert project.change(network("dense"), network("einsum"), waiver=[waiver]).status == "passed"


def test_what_cannot_be_counted_is_said_in_every_format_and_meets_no_budget(project, network):
    report = partdiff.show(network("loop"))
    for kind in ("text", "markdown", "html", "json"):
        told = " ".join(partdiff.render(report, kind).split())
        assert "cannot be counted" in told
        assert not re.search(r"MACs offloaded\W+(td\W+)*100%", told)
    assert json.loads(partdiff.render(report, "json"))["macs_complete"] is False
    assert "2/2 in 1, without 1 loop" in matrix.render_markdown({"acc": report})
    project.write({"min_offloaded_macs": 0.5})
    project.put(network("loop"))
    assert "the MACs of 1 loop on the host cannot be counted" in project.one().messages[0]


@pytest.mark.parametrize("middle", ["loop", "light branch"])
def test_a_baseline_that_does_not_list_what_control_flow_holds(project, network, middle):
    project.change(network(middle), network(middle))
    path = project.baselines / "net.json"
    older = json.loads(
        path.read_text(), object_hook=lambda table: {k: table[k] for k in table if "heavy" not in k}
    )
    path.write_text(json.dumps(older))
    result = project.one()
    assert result.status == "passed"
    assert "does not say what the branches and loops hold" in " ".join(result.notes)


def test_a_dump_lists_what_its_control_flow_holds(tmp_path):
    x, weights = relay.var("x", shape=SIZE), relay.var("w", shape=(8, 8))
    before = relay.nn.dense(x, weights)
    body = relay.If(relay.sum(before) > relay.const(0.0), relay.nn.dense(before, weights), before)
    module = relay.transform.InferType()(tvm.IRModule.from_expr(body))
    (tmp_path / "dump.txt").write_text(str(module))
    for source in (module, tmp_path / "dump.txt"):
        assert work.heavy_inside(partdiff.load_graph(source).nodes[-1]) == ["nn.dense"]


def call(op, shapes, result, **attrs):
    inputs = [Operand(Tensor(shape, "float32")) for shape in shapes]
    return Node(0, op, inputs, [Tensor(result, "float32")], attrs)


@pytest.mark.parametrize(
    ("equation", "shapes", "result", "macs"),
    [
        ("bhid,bhjd->bhij", [(1, 2, 5, 3), (1, 2, 7, 3)], (1, 2, 5, 7), 2 * 5 * 7 * 3),
        ("...ij, ...jk -> ...ik", [(6, 2, 3), (3, 4)], (6, 2, 4), 6 * 2 * 3 * 4),
        ("ij,jk", [(2, 3), (3, 4)], (2, 4), 24),
        ("ij,ij->ij", [(2, 3), (2, 3)], (2, 3), None),
        ("ij->ji", [(2, 3)], (3, 2), None),
    ],
)
def test_an_einsum_is_heavy_if_it_sums_products(equation, shapes, result, macs):
    einsum = call("einsum", shapes, result, equation=equation)
    assert (work.macs(einsum) if work.is_heavy(einsum) else None) == macs


def test_the_macs_of_attention_and_of_a_deformable_convolution():
    shapes = [(1, 5, 2, 4), (1, 7, 2, 4), (1, 7, 2, 3)]
    assert work.macs(call("relax.nn.attention", shapes, (1, 5, 2, 3))) == 2 * 5 * 7 * (4 + 3)
    shapes = [(1, 3, 8, 8), (1, 18, 6, 6), (4, 3, 3, 3)]
    deformable = call("nn.deformable_conv2d", shapes, (1, 4, 6, 6), data_layout="NCHW")
    assert work.macs(deformable) == 36 * 4 * 27


@pytest.mark.parametrize(
    ("operator", "heavy"),
    [
        *((name, True) for name in ("GroupQueryAttention", "BlockLSTM", "Scan", "Linear", "X")),
        *((name, True) for name in ("UNIDIRECTIONAL_SEQUENCE_RNN", "FusedConv", "MatMulNBits")),
        *((name, False) for name in ("NonMaxSuppressionV5", "DecodeJpeg", "QuantizeLinear")),
        *((name, False) for name in ("TFLite_Detection_PostProcess", "TOPK_V2", "CumSum")),
    ],
)
def test_a_stand_in_is_heavy_unless_it_is_known_to_be_light(operator, heavy):
    assert work.is_heavy(call("control_flow", [(4, 8)], (4, 8), kind=operator)) == heavy


def test_the_same_work_on_the_host_in_another_spelling_is_no_loss(project, network):
    """This backend takes no dense layer, so the Einsum has taken nothing from it."""
    dense, einsum = (network(middle, backend="vitis_ai") for middle in ("dense", "einsum"))
    assert not dense.partitioned.regions
    assert project.change(dense, einsum).status == "passed"
