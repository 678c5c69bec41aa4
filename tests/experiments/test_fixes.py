"""Fixes are found by running them, and only sound ones are confirmed."""

import numpy as np
import pytest
from nets import build, codes, confirmed, two_convs
from support import MNIST_ONNX, MNIST_TF, pair, toy
from tvm import relay

import partdiff
from partdiff.config import Config
from partdiff.experiments.models import open_models
from partdiff.experiments.numerics import check_steps
from partdiff.worker.numerics.agreement import judge

relu = relay.nn.relu


def test_a_setting_is_preferred_to_a_rewrite_that_does_the_same():
    (fix,) = partdiff.diff(MNIST_TF, MNIST_ONNX, backend="tensorrt").fixes
    assert (fix.status, fix.side, fix.opt_level, fix.python) == ("confirmed", "left", 3, None)
    assert (str(fix.after.layers), fix.closes_gap) == ("4 of 4", True)


def test_a_cause_that_another_masks_is_repaired_with_it():
    model = build(lambda n, x: relu(n.batch_norm(n.conv(x))), "NHWC")
    fix = confirmed(partdiff.show(model, backend="bnns"))[0]
    assert fix.flags == ["--before=convert-layout=NCHW", "--before=fold-batch-norm"]
    assert set(fix.after.host_ops) == {"layout_transform"}
    assert fix.numerics.max_error < 1e-5


def test_a_step_that_backfires_is_left_out_and_reported():
    model = build(lambda n, x: n.conv(n.pad(n.conv(x), (0, 1)), padding=(0, 0)), "NHWC")
    report = partdiff.show(model, backend="cudnn")
    (fix,) = confirmed(report)
    assert (fix.flags, str(fix.after.layers)) == (["--before=convert-layout=NCHW"], "2 of 2")
    (harm,) = [fix for fix in report.fixes if fix.status == "worse"]
    assert "pads" in harm.summary
    assert str(harm.after.layers) == "1 of 2"


def test_a_step_that_gains_almost_nothing_is_left_out():
    def body(net, x):
        for _ in range(12):
            x = relay.erf(x)
        return net.conv(relay.annotation.stop_fusion(x))

    (fix,) = partdiff.show(build(body, "NHWC"), backend="bnns").fixes
    assert (fix.status, fix.flags) == ("confirmed", ["--before=convert-layout=NCHW"])


def test_a_failed_pipeline_gets_a_fix():
    model = build(lambda n, x: relu(n.batch_norm(n.conv(x))), "NHWC")
    report = partdiff.show(model, backend="clml")
    assert codes(report) == ["pipeline-failed"]
    assert str(confirmed(report)[0].after.layers) == "1 of 1"


def test_an_option_that_the_failed_clause_tests_is_flipped():
    model = build(lambda n, x: n.conv(relay.add(n.conv(x), relay.const(3.0))))
    fix = confirmed(partdiff.show(model, backend="tensorrt"))[0]
    assert (fix.options["implicit_batch"], len(fix.after.regions)) == (False, 1)


def test_unbound_weights_are_bound():
    model = build(two_convs, bound=False)
    fix = confirmed(partdiff.show(model, backend="tensorrt", options={"bind_params": False}))[0]
    assert (fix.flags, str(fix.after.layers)) == (["--before=bind-params"], "2 of 2")


def test_binding_is_named_though_every_rewrite_does_it():
    model = build(lambda n, x: n.conv(n.pad(n.conv(x)), padding=(0, 0)), bound=False)
    fix = confirmed(partdiff.show(model, backend="tensorrt", options={"bind_params": False}))[0]
    assert fix.flags == ["--before=bind-params", "--before=fold-pads"]


def test_a_symbolic_batch_is_pinned():
    model = build(lambda n, x: n.conv(x), "NHWC", batch=relay.Any())
    fix = confirmed(partdiff.show(model, backend="arm_compute_lib"))[0]
    assert (fix.flags, str(fix.after.layers)) == (["--before=pin-batch"], "1 of 1")


def test_a_users_skipped_pass_is_blamed_once_a_rerun_shows_it():
    model = build(lambda n, x: n.conv(relay.add(relay.erf(x), relay.erf(x))))
    report = partdiff.show(model, backend=toy("simplifying"))
    (skipped,) = [cause for cause in report.root_causes if cause.code == "pass-skipped"]
    assert "EliminateCommonSubexpr" in skipped.message


def test_a_rewrite_that_cannot_be_run_is_not_confirmed():
    def branching(net, x):
        y = net.conv(relay.annotation.stop_fusion(net.conv(x)))
        return relay.If(relay.greater(relay.sum(y), relay.const(0.0)), y, relay.negative(y))

    fix = partdiff.show(build(branching), backend="tensorrt").fixes[0]
    assert (fix.status, fix.numerics.status) == ("untested", "not-run")
    assert "control_flow" in fix.numerics.reason


def test_a_stored_result_gets_untested_fixes():
    left, right = (partdiff.take_snapshot(m, backend="bnns") for m in pair("conv_bias_relu"))
    (fix,) = partdiff.diff(left, right).fixes
    assert (fix.status, fix.after, fix.flags) == (
        "untested",
        None,
        ["--before=convert-layout=NCHW"],
    )


def test_a_spent_budget_is_reported():
    report = partdiff.diff(*pair("swish"), backend="bnns", fix_budget=1e-9)
    assert not report.fixes
    assert any("--fix-budget" in note for note in report.notes)


def everything(net, x):
    y = net.batch_norm(net.conv(net.pad(x), padding=(0, 0)))
    y = relu(net.add(net.conv(relay.annotation.stop_fusion(y), 1)))
    y = relay.maximum(relay.multiply(y, relay.const(0.1)), y)
    y = relay.image.resize2d(
        y, (16, 16), method="nearest_neighbor", coordinate_transformation_mode="asymmetric"
    )
    return relay.add(relay.mean(y, [2, 3]), relay.squeeze(relay.nn.global_avg_pool2d(y), [2, 3]))


@pytest.mark.parametrize(
    ("steps", "gone", "new"),
    [
        (
            "remove-barriers fold-pads add-as-bias-add flatten-as-reshape mean-as-pool "
            "maximum-as-leaky-relu simplify-resize resize-as-upsampling",
            "annotation.stop_fusion nn.pad squeeze mean maximum image.resize2d",
            "nn.bias_add nn.leaky_relu nn.upsampling",
        ),
        (
            "keep-mean-dims fold-batch-norm pool-as-mean",
            "nn.batch_norm nn.global_avg_pool2d",
            "reshape",
        ),
    ],
)
def test_rewrites_fire_and_keep_the_numbers(steps, gone, new):
    config = Config(before=steps.split())
    with open_models([build(everything)], config) as (subject,):
        present = {node.op for node in subject.snapshot().partitioned.nodes}
        numerics = check_steps(subject.content, [], steps.split())
    assert not present & set(gone.split())
    assert present >= set(new.split())
    assert numerics.status == "equal"


@pytest.mark.parametrize(
    ("expected", "actual", "status"),
    [
        ([1.0, 2.0], [1.0, 2.000001], "equal"),
        ([1e-6, 2e-6], [2e-6, 1e-6], "different"),
        ([1.0], [np.nan], "different"),
        ([1.0], [1.0, 1.0], "different"),
        ([0.0], [0.0], "not-run"),
    ],
)
def test_outputs_are_judged_against_their_own_magnitude(expected, actual, status):
    assert judge([np.float32(expected)], [np.float32(actual)]).status == status


def test_a_change_that_only_adds_a_region_without_compute_is_no_fix():
    def body(net, x):
        narrowed = relay.cast(relay.cast(net.conv(x), "int32"), "float32")
        return net.conv(relay.erf(relay.add(narrowed, relay.const(3.0))))

    report = partdiff.show(build(body), backend="tensorrt", options={"version": "6.0.1"})
    assert len(report.sides[0].figures.regions) == 2
    assert all(len(fix.after.regions) <= 2 for fix in confirmed(report))
