"""One network, two files, two regions: the causes behind each known difference on a DPU."""

import pytest
from nets import build, codes, confirmed, only
from support import CASES, MNIST_ONNX, MNIST_TF, pair
from tvm import relay

import partdiff

NEWER = {"backend": "vitis_ai", "options": {"pyxir": "0.3.5"}}


def test_the_motivating_pair():
    report = partdiff.demo()
    assert str(report.left.figures.layers) == "4 of 4"
    assert [r.ops for r in report.right.figures.regions] == [{"add": 1, "nn.conv2d": 1}]
    (root,) = report.root_causes
    assert (root.code, root.evidence) == ("batch-norm-folded", "modelled")
    assert root.nodes == ["relu_2", "relu_4", "relu_6"]
    assert "ReLU" in root.message
    assert codes(report, "consequence") == ["region-dropped", "layout-transform"]
    upgrade, rewrite = confirmed(report)
    assert (upgrade.options["pyxir"], upgrade.python) == ("0.3.5", None)
    assert (rewrite.options["pyxir"], rewrite.numerics.status) == ("0.3.1", "equal")
    assert str(upgrade.after.layers) == str(rewrite.after.layers) == "4 of 4"


def test_the_newer_pyxir_places_both_alike():
    assert partdiff.diff(MNIST_TF, MNIST_ONNX, **NEWER).exit_code == 0


@pytest.mark.parametrize(
    ("case", "root", "repair"),
    [
        ("upsample_nearest", "rejected-by-check", "simplify-resize"),
        ("global_pool_16", "op-spelling", "pool-as-mean"),
        ("deconv", "layout-transform", "convert-layout"),
        ("transpose_roundtrip", "layout-transform", "cancel-transposes"),
    ],
)
def test_what_onnx_loses(case, root, repair):
    report = partdiff.diff(*pair(case), **NEWER)
    assert [(f.code, f.side) for f in report.root_causes] == [(root, "right")]
    assert "region-dropped" in codes(report, "consequence")
    fix = confirmed(report)[0]
    assert repair in " ".join(fix.flags)
    assert fix.after.layers.offloaded == fix.after.layers.total


def relu6_block(norm):
    def block(net, x):
        return net.conv(relay.clip(norm(net, net.conv(x)), 0, 6))

    return block


def test_relu6_after_a_folded_batch_norm():
    kept = build(relu6_block(lambda n, y: n.batch_norm(y)), "NHWC")
    folded = build(relu6_block(lambda n, y: n.bias_add(y)))
    assert codes(partdiff.diff(kept, folded, fixes=False, **NEWER), "root") == ["batch-norm-folded"]


def test_a_mean_that_drops_its_axes_fails_where_a_pool_does_not():
    mean = build(lambda n, x: relay.mean(relay.nn.relu(n.conv(x)), [1, 2]), "NHWC")
    pool = build(lambda n, x: relay.squeeze(relay.nn.global_avg_pool2d(relay.nn.relu(n.conv(x)))))
    report = partdiff.diff(mean, pool, **NEWER)
    failure = only(report, "pipeline-failed")
    assert (failure.side, report.exit_code, report.same_placement) == ("left", 2, None)
    assert "keepdims" in failure.message
    assert confirmed(report)[0].flags == ["--before=keep-mean-dims"]


def test_a_small_global_average_is_no_difference():
    assert partdiff.diff(
        CASES / "global_pool_8.pb", CASES / "global_pool_8.onnx", **NEWER
    ).same_placement
