"""Changes that must not pass, and changes that must, through real TVM."""

import copy
import shutil

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from random_networks import Step, as_snapshot
from support import FIXTURES

import partdiff
from partdiff.analysis.compare.judge import effect
from partdiff.analysis.placed import PlacedGraph

RULES = """
name = "acc"
[ops."nn.conv2d"]
attrs.kernel_size = { max = 5 }
attrs.dilation = 1
[ops."nn.relu"]
"""
BODY = [("Conv", 4, 3, 1), ("Relu",)] * 4
TAIL = [("Sigmoid",), ("Relu",)] * 5
STORED = sorted((FIXTURES / "formats" / "baselines-1").iterdir())


@pytest.fixture
def chain(tmp_path):
    """A step is (op,) or ("Conv", channels, kernel, dilation). Nodes are named op_position."""
    (tmp_path / "acc.toml").write_text(RULES)

    def partitioned(steps, shape=(1, 4, 32, 32)):
        nodes, weights, channels, rng = [], [], shape[1], np.random.default_rng(0)
        for at, (op, *conv) in enumerate(steps):
            inputs, attrs = [f"t{at}"], {}
            if conv:
                width, size, dilation = conv
                kernel = rng.normal(size=(width, channels, size, size)).astype("float32")
                weights.append(numpy_helper.from_array(kernel, f"w{at}"))
                inputs, channels = [*inputs, f"w{at}"], width
                attrs = {"dilations": [dilation] * 2, "pads": [size // 2 * dilation] * 4}
            nodes.append(helper.make_node(op, inputs, [f"t{at + 1}"], f"{op}_{at}", **attrs))
        first = helper.make_tensor_value_info("t0", 1, shape)
        last = helper.make_tensor_value_info(f"t{len(steps)}", 1, (shape[0], channels, *shape[2:]))
        graph = helper.make_graph(nodes, "chain", [first], [last], weights)
        onnx.save(helper.make_model(graph), tmp_path / "m.onnx")
        return partdiff.take_snapshot(tmp_path / "m.onnx", backend=str(tmp_path / "acc.toml"))

    return partitioned


def line(*steps, merges=True):
    """Operators one after another. Those with a * are on the host."""
    names = ["x", *(f"n{at}" for at in range(len(steps)))]
    made = []
    for name, above, step in zip(names[1:], names, steps, strict=False):
        op, _, size = step.rstrip("*").partition(":")
        attrs = {"kernel_size": [int(size)] * 2} if size else {}
        made.append(Step(name, op, [above], 0, attrs, host=step.endswith("*")))
    return as_snapshot(made, merges=merges)


def test_a_big_layer_on_the_host_is_not_made_up_for_by_a_small_one_that_left(project, chain):
    old = chain([("Conv", 4, 1, 2), *BODY, ("Conv", 64, 5, 1)])
    new = chain([*BODY, ("Conv", 96, 7, 1)])
    result = project.change(old, new)
    assert result.status == "regressed"
    assert "1 new or changed layer on the host" in result.messages[0]
    assert effect(PlacedGraph("right", new), PlacedGraph("left", old)) == -1


def test_a_waiver_excuses_only_its_own_losses(project, chain):
    old, new = chain([*BODY, ("Conv", 4, 3, 1)]), chain([*BODY, ("Conv", 4, 3, 2), *TAIL])
    known = {"code": "rejected-by-check", "reason": "one dilated conv", "nodes": ["Conv_8"]}
    result = project.change(old, new, waiver=[known])
    assert result.status == "regressed"
    assert result.messages[1].startswith("No waiver excuses this: a region is split at Sigmoid_")
    sigmoids = {"code": "unsupported-op", "reason": "for now"}
    assert project.change(old, new, waiver=[sigmoids]).status == "regressed"
    assert project.change(old, new, waiver=[known, sigmoids]).status == "passed"


def test_one_region_against_six(project, chain):
    reference, model = chain(BODY), chain(BODY + TAIL)
    report = partdiff.diff(reference, model, fixes=False)
    assert report.exit_code == 1
    cuts = [(loss.kind, *loss.nodes) for loss in report.differences.losses]
    assert cuts == [("split", f"Sigmoid_{at}") for at in range(8, 18, 2)]
    assert [finding.code for finding in report.root_causes] == ["unsupported-op"]
    project.write({"reference": "ref"})
    project.put(reference, "ref")
    project.put(model)
    assert project.cli() == 1


@pytest.mark.parametrize("shape", [(1, 4, 16, 16), (8, 4, 32, 32), (1, 3, 32, 32)])
def test_another_input_size_passes_and_is_named(project, chain, shape):
    result = project.change(chain(BODY), chain(BODY, shape))
    assert result.status == "passed"
    assert f"and is float32[{','.join(map(str, shape))}]" in " ".join(result.notes)


A, B, C = "nn.conv2d:1", "nn.conv2d:3", "nn.conv2d:5"


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ([A, B], [A, B, "erf*"], "passed"),
        ([A, B], [A, B, C], "passed"),
        ([A, B], ["nn.relu", "erf*", A, B], "regressed"),
        ([A, B, "softmax*"], [A, B, "softmax*", "nn.relu"], "regressed"),
        ([A, B, "softmax*"], [A, B, "erf*", "nn.relu", "erf*", "nn.relu"], "regressed"),
        ([A, B, "nn.relu", "softmax*"], [A, B, "erf*", "log_softmax*"], "regressed"),
        ([A, B, f"{A}*"], [A, B, f"{C}*"], "regressed"),
        ([f"{A}*", B, "nn.relu"], [A, B, "nn.relu*"], "regressed"),
        ([f"{A}*", B, C], [A, B, "erf*", C], "regressed"),
        ([A, B, "erf*", C], [A, B, C], "improved"),
    ],
)
def test_what_is_worse(project, old, new, status):
    assert project.change(line(*old), line(*new)).status == status


def test_where_regions_do_not_merge_one_more_is_no_split(project):
    old, new = line(A, "nn.relu*", B, merges=False), line(A, "nn.relu", B, "tanh", merges=False)
    assert project.change(old, new).status == "improved"


def test_no_waiver_excuses_another_model(project):
    waiver = {"code": "different-models", "reason": "a new network"}
    result = project.change(line(A, A, A), line(B, C), waiver=[waiver])
    assert result.status == "regressed"
    assert "layers match" in result.messages[0]


@pytest.mark.parametrize("how", ["renamed", "case", "link", "folder link", "folder case"])
def test_a_baseline_that_has_gone_astray_is_an_error(project, how):
    project.change(line(A, B), line(A, f"{B}*"))
    folder, check = project.baselines, {"max_regions": 3}
    if how in ("renamed", "case"):
        check["name"] = "other" if how == "renamed" else "Net"
    else:
        path = folder / "net.json" if how == "link" else folder
        path.rename(project.folder / ("Partdiff-Baselines" if how == "folder case" else "moved"))
        if "link" in how:
            path.symlink_to("nowhere")
    project.write(check)
    # A file system that ignores case finds the baseline, and with it the regression.
    assert project.one().status in (("error", "regressed") if "case" in how else ("error",))
    project.write({**check, "baseline": False})
    assert project.one().status == "passed"


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.stem)
def test_baselines_of_the_first_release_pass_unchanged(project, stored):
    model, backend = stored.stem.split("-")
    project.write({"model": model, "backend": backend})
    project.put(model, model)
    project.baselines.mkdir()
    shutil.copy(stored, project.baselines / "net.json")
    result = project.one()
    assert result.status == "passed"
    assert not any("changed" in note or "differs" in note for note in result.notes)


def test_fix_budget_overrides_the_config(project):
    project.put("mnist_cnn_small.onnx")
    project.write({"backend": "vitis_ai", "min_offloaded_macs": 1, "fix_budget": 600})
    assert "stopped after 1e-09 s" in " ".join(project.one(fixes=True, fix_budget=1e-9).notes)


def test_a_region_that_only_passes_a_tensor_through_is_counted_and_fails_no_baseline(project):
    from tvm import IRModule, relay

    x, inner = (relay.var(name, shape=(1, 4, 8, 8)) for name in ("x", "inner"))
    region = relay.Function([inner], inner).with_attr({"Compiler": "acc", "global_symbol": "acc_0"})
    module = IRModule.from_expr(relay.Function([x], relay.erf(region(relay.exp(x)))))
    taken = partdiff.take_snapshot(module)
    assert [r.boundary_bytes for r in PlacedGraph("left", taken).figures.regions] == [2 * 1024]
    assert project.change(taken, taken).report.left.figures.boundary_bytes == 2 * 1024
    uncounted = copy.deepcopy(taken)
    uncounted.partitioned.regions[0].passes_through = []
    result = project.change(uncounted, taken)
    assert (result.status, result.notes) == ("passed", [])
