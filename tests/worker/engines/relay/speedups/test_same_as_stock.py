"""With and without the speed-ups: the same modules, and the same account of them."""

import dataclasses
import itertools
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import tvm
from onnx import TensorProto, helper, numpy_helper
from support import CASES, MNIST_TF
from worker.numerics.graphs import ints, save

import partdiff
from partdiff.config import Config
from partdiff.experiments.models import open_models
from partdiff.runner.pipeline import pipeline_for
from partdiff.snapshot.storage import dumps

SAVING = f"{Path(__file__).with_name('saving_backend.py')}:run"
TO_NHWC = "convert-layout=NHWC"


def speedups(snapshot):
    return [cure for cure in snapshot.applied if cure.startswith("speed-up: ")]


def account(snapshot):
    rest = [cure for cure in snapshot.applied if cure not in speedups(snapshot)]
    return dumps(dataclasses.replace(snapshot, applied=rest))


def outcomes(*snapshots):
    return {a.outcome for each in snapshots for n in each.partitioned.nodes for a in n.attempts}


def snapshots(model, runs, **keywords):
    """One import serves all the runs, which matters where it loads the whole of TensorFlow."""
    config = Config(**{"backend": "bnns", "cache": False, **keywords})
    with open_models([model], config) as (subject,):
        pipelines = [pipeline_for(dataclasses.replace(config, **run), "left", None) for run in runs]
        return [subject.content.session.snapshot(pipeline) for pipeline in pipelines]


def assert_same(model, folder, pipelines, runs=(), **keywords):
    saving = [
        {"backend": SAVING, "options": {"pipeline": name, "folder": str(folder)}, "opt_level": 3}
        for name in pipelines
    ]
    results, modules = [], []
    for stock in (True, False):
        results.append(snapshots(model, [*saving, *runs], stock=stock, **keywords))
        files = sorted(folder.glob("*.json"))
        modules.append([tvm.ir.load_json(file.read_text()) for file in files])
        for file in files:
            file.unlink()
    for slow, fast in zip(*results, strict=True):
        assert speedups(fast) and not speedups(slow)
        assert account(slow) == account(fast)
    for slow, fast in zip(*modules, strict=True):
        tvm.ir.assert_structural_equal(slow, fast)
    assert len(modules[0]) == 2 * len(pipelines)
    return results[1]


def save_onnx(folder, nodes, shape, **weights):
    graph = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    path = folder / "model.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path


def test_a_frozen_graph(tmp_path):
    runs = [{"backend": "tensorrt"}, {"backend": "tensorrt", "opt_level": 3}, {"opt_level": 1}]
    *_, low, _, lowest = assert_same(MNIST_TF, tmp_path, ["bnns", "cutlass"], runs)
    # What the comparison above must have covered.
    assert any("TensorFlow" in cure for cure in speedups(low))
    assert "refused" in outcomes(low)
    skipped = {record.name: record.needs_level for record in lowest.passes if record.skipped}
    assert skipped["FoldConstant"] == 2
    assert skipped["FoldScaleAxis"] == 3


def test_an_onnx_model(tmp_path):
    runs = [
        {"backend": "dnnl"},
        {"backend": "vitis_ai"},
        {"backend": "cudnn"},
        {"backend": "arm_compute_lib", "before": ["fold-batch-norm", "convert-layout=NHWC"]},
    ]
    results = assert_same(CASES / "relu6_after_bn.onnx", tmp_path, ["bnns"], runs)
    assert all(snapshot.status == "ok" for snapshot in results)
    assert "unmatched" in outcomes(*results)


@pytest.mark.parametrize("symbolic", [False, True], ids=["static", "symbolic"])
def test_shapes_that_the_model_computes(tmp_path, symbolic):
    node = helper.make_node
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Gather", ["shape", "zero"], ["batch"]),
        node("Unsqueeze", ["batch", "axes"], ["first"]),
        node("Concat", ["first", "rest"], ["target"], axis=0),
        node("Reshape", ["x", "target"], ["flat"]),
        node("Tanh", ["w"], ["squashed"]),
        node("MatMul", ["flat", "squashed"], ["y"]),
    ]
    weights = {"zero": np.array(0), "axes": np.array([0]), "rest": np.array([6])}
    w = np.random.default_rng(0).standard_normal((6, 4), "float32")
    model = save_onnx(tmp_path, nodes, ["n", 2, 3], w=w, **weights)
    assert_same(model, tmp_path, ["cublas"], symbolic_batch=symbolic)


def test_large_weights_that_are_moved_out_of_the_message(tmp_path):
    weights = np.random.default_rng(0).normal(size=(2, 40, 40)).astype("float32")
    nodes = [
        helper.make_node("MatMul", ["x", "first"], ["a"]),
        helper.make_node("MatMul", ["a", "second"], ["b"]),
        helper.make_node("Add", ["b", "first"], ["y"]),
    ]
    model = save_onnx(tmp_path, nodes, [40, 40], first=weights[0], second=weights[1])
    assert_same(model, tmp_path, ["bnns"])


def test_a_branch(tmp_path):
    def branch(op):
        result = helper.make_tensor_value_info(op, TensorProto.FLOAT, [1, 4])
        return helper.make_graph([helper.make_node(op, ["x"], [op])], op, [], [result])

    nodes = [
        helper.make_node("ReduceSum", ["x"], ["sum"], keepdims=0),
        helper.make_node("Greater", ["sum", "zero"], ["positive"]),
        helper.make_node(
            "If", ["positive"], ["z"], then_branch=branch("Relu"), else_branch=branch("Neg")
        ),
        helper.make_node("Softmax", ["z"], ["y"]),
    ]
    model = save_onnx(tmp_path, nodes, [1, 4], zero=np.array(0, "float32"))
    assert_same(model, tmp_path, ["cublas"])


def test_a_failure_is_told_the_same_way(tmp_path):
    (tmp_path / "raising.py").write_text(
        "from tvm import relay\n"
        "from tvm.relay.dataflow_pattern import is_op, wildcard\n"
        "def run(mod):\n"
        "    table = [('mine.relu', is_op('nn.relu')(wildcard()), lambda call: call.missing)]\n"
        "    return relay.transform.MergeComposite(table)(mod)\n"
    )
    runs = [{"backend": f"{tmp_path}/raising.py:run"}]
    (failed,) = assert_same(CASES / "conv_bias_relu.onnx", tmp_path, [], runs)
    assert failed.failure.pass_name == "MergeComposite"


def test_another_version_of_tvm_gets_no_speedup(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import tvm\ntvm.__version__ = '0.18.0'\n")
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH={tmp_path} exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    snapshot = partdiff.take_snapshot(CASES / "conv_bias_relu.onnx", backend="bnns", python=python)
    assert snapshot.status == "ok"
    assert not speedups(snapshot)


def test_a_deep_graph_meets_no_recursion_limit(tmp_path):
    """The backend walks a chain that is deeper than the limit that Relay sets for itself allows."""
    (tmp_path / "deep.py").write_text(
        "from tvm import relay\n"
        "def run(mod):\n"
        "    chain = mod['main'].body\n"
        "    for _ in range(5500):\n"
        "        chain = relay.nn.relu(chain)\n"
        "    relay.ExprVisitor().visit(chain)\n"
        "    return mod\n"
    )
    names = ["x", *(f"t{depth}" for depth in range(399)), "y"]
    nodes = [helper.make_node("Relu", [a], [b]) for a, b in itertools.pairwise(names)]
    model = save_onnx(tmp_path, nodes, [1, 4])
    snapshot = partdiff.take_snapshot(model, backend=f"{tmp_path}/deep.py:run")
    assert snapshot.status == "ok", snapshot.failure
    assert sum(node.op == "nn.relu" for node in snapshot.partitioned.nodes) == 400


def test_regions_with_several_results(tmp_path):
    def body(g, x):
        shared = g.Relu(g.conv(x))
        joined = g.Add(g.Erf(g.conv(shared, 1)), g.Erf(shared))
        first, second = g.Split(g.conv(joined, 2), ints(2, 2), axis=1, results=2)
        return g.Erf(first), second, g.Erf(joined)

    runs = [{"backend": "tensorrt"}, {"backend": "arm_compute_lib", "before": [TO_NHWC]}]
    model = save(tmp_path / "m.onnx", body)
    *_, tensorrt, arm = assert_same(model, tmp_path, ["cutlass", "bnns"], runs)
    assert any(region.returns_tuple for region in tensorrt.partitioned.regions)
    assert len(arm.partitioned.regions) >= 3


def test_convolutions_that_differ_in_one_attribute_have_their_own_types(tmp_path):
    def body(g, x):
        unlike = [{}, {"strides": [2, 1]}, {"dilations": [1, 2]}, {"pads": [0, 1, 0, 1]}]
        return [g.conv(x, **attrs) for attrs in unlike]

    (snapshot,) = assert_same(save(tmp_path / "m.onnx", body), tmp_path, ["bnns"])
    shapes = [each.type.shape[2:] for each in snapshot.partitioned.outputs]
    assert shapes == [(8, 8), (4, 8), (8, 6), (6, 8)]


def test_a_pass_that_spoils_a_convolution_fails_the_same_way(tmp_path):
    (tmp_path / "spoiling.py").write_text(
        "from tvm import relay\n"
        "def run(mod):\n"
        "    main, kernel = mod['main'], relay.ones((4, 99, 3, 3), 'float32')\n"
        "    mod['main'] = relay.Function(main.params, relay.nn.conv2d(main.body, kernel))\n"
        "    return relay.transform.InferType()(mod)\n"
    )
    runs = [{"backend": f"{tmp_path}/spoiling.py:run"}]
    (failed,) = assert_same(CASES / "conv_bias_relu.onnx", tmp_path, [], runs)
    assert (failed.status, failed.failure.pass_name) == ("failed", "InferType")


@pytest.mark.parametrize(
    "function",
    [
        "relay.Function([], main.body)",
        "relay.Function(main.params, relay.Function(main.params, main.body)(*main.params))",
    ],
    ids=["a free variable", "a variable that is bound twice"],
)
def test_a_malformed_function_is_refused_the_same_way(tmp_path, function):
    (tmp_path / "malformed.py").write_text(
        "from tvm import relay\n"
        "def run(mod):\n"
        "    main = mod['main']\n"
        f"    mod['main'] = {function}\n"
        "    return mod\n"
    )
    runs = [{"backend": f"{tmp_path}/malformed.py:run"}]
    (failed,) = assert_same(CASES / "conv_bias_relu.onnx", tmp_path, [], runs)
    assert (failed.status, failed.failure.location.split(":")[0]) == ("failed", "module.py")


def test_relax_folds_constants_to_the_same_bits(tmp_path):
    backend = f"{Path(__file__).with_name('folding_backend.py')}:run"
    runs, saved = [{"backend": backend, "options": {"folder": str(tmp_path)}}], []
    for stock in (True, False):
        keywords = {"engine": "relax", "backend": "cublas", "stock": stock}
        (snapshot,) = snapshots(CASES / "conv_bias_relu.onnx", runs, **keywords)
        assert (snapshot.failure, bool(speedups(snapshot))) == (None, not stock)
        arrays = np.load(tmp_path / "folded.npz").values()
        saved.append([(each.dtype, each.shape, each.tobytes()) for each in arrays])
    assert saved[0] == saved[1]
    assert len(saved[0]) == 9


def test_a_module_that_a_backend_keeps_is_not_changed_by_later_passes(tmp_path):
    (tmp_path / "keeping.py").write_text(
        "import tvm\n"
        "from tvm.relay import transform as t\n"
        "def run(mod):\n"
        "    kept = t.InferType()(mod)\n"
        "    passes = [t.InferType(), t.AnnotateTarget('dnnl'), t.PartitionGraph()]\n"
        "    assert len(tvm.transform.Sequential(passes)(kept).functions) > 1\n"
        "    return kept\n"
    )
    runs = [{"backend": f"{tmp_path}/keeping.py:run"}]
    (kept,) = assert_same(CASES / "conv_bias_relu.onnx", tmp_path, [], runs)
    assert (kept.status, kept.partitioned.regions) == ("ok", [])


@pytest.mark.parametrize(
    ("case", "backend", "engine"),
    [("conv_bias_relu", "arm_compute_lib", "relay"), ("relu6_after_bn", "tensorrt", "relax")],
)
def test_the_same_causes_and_fixes(case, backend, engine):
    """`--stock` also runs no trial ahead, and builds the rewritten model whole."""
    keywords = {"backend": backend, "engine": engine, "cache": False}
    slow, fast = (
        partdiff.show(CASES / f"{case}.onnx", stock=stock, **keywords) for stock in (True, False)
    )
    assert slow.findings == fast.findings
    assert any(fix.status == "confirmed" and fix.numerics for fix in slow.fixes)
    for ours, theirs in zip(slow.fixes, fast.fixes, strict=True):
        assert (ours.flags, ours.status, ours.after) == (theirs.flags, theirs.status, theirs.after)
