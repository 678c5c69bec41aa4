"""Each rewrite changes what it should, leaves alone what it must, and keeps the numbers."""

import contextlib

import pytest
from worker.engines.relax.kit import Net, run_stock, snapshot

import partdiff
from partdiff.experiments.models import Runnable
from partdiff.experiments.numerics import check_steps
from partdiff.protocol.requests import ModelRequest, PipelineRequest
from partdiff.runner.interpreter import find_interpreter
from partdiff.runner.model_worker import Listener
from partdiff.runner.session import Session
from partdiff.snapshot import ModelInfo, Settings


def rewrite(model, *steps):
    """The operators after the steps, and the comparison of outputs."""
    request = ModelRequest(str(model), model.suffix[1:])
    interpreter = find_interpreter("relax", None)
    session = Session(ModelInfo(model.name, ""), request, interpreter, 120, Listener())
    with contextlib.closing(session):
        pipeline = PipelineRequest(Settings("hipblas", {}, 2, list(steps), "relax"))
        taken = session.snapshot(pipeline)
        assert taken.status == "ok", taken.failure
        ops = [node.op.rpartition(".")[2] for node in taken.partitioned.nodes[1:]]
        return " ".join(ops), check_steps(Runnable(session, pipeline), [], list(steps))


def test_clip_masks_pad_and_the_fix_needs_both(mobile, tmp_path):
    report = partdiff.diff(*mobile, engine="relax", backend="tensorrt")
    assert (len(report.left.figures.regions), len(report.right.figures.regions)) == (1, 3)
    assert report.alignment.matched_by_weights == 4
    assert {(f.code, f.introduced_by) for f in report.root_causes} == {("op-spelling", "importer")}
    assert sorted(f.nodes for f in report.root_causes) == [["clip1", "clip2"], ["pad"]]
    fix = report.fixes[0]
    assert (fix.status, fix.numerics.status, len(fix.after.regions)) == ("confirmed", "equal", 1)
    assert set(fix.flags) == {"--before=restore-clips", "--before=fold-pads"}

    (tmp_path / "fix.py").write_text(fix.python)
    pasted = run_stock("tensorrt", mobile[1], "--prepare", tmp_path / "fix.py")
    assert pasted["mobile.onnx tensorrt"] == {"regions": [fix.after.regions[0].ops], "host_ops": {}}


def pool(net, name):
    return net.add("MaxPool", name, kernel_shape=[3, 3], strides=[2, 2])


def swap(net, name, order):
    return net.add("Transpose", name, perm=order)


EVEN = (0, 0, 1, 1, 0, 0, 1, 1)
REWRITES = {
    "one-sided clips": (
        Net().clip("a", None, 0.5).add("Neg", "b").clip("c", -0.2, None),
        "restore-clips",
        "clip negative clip",
    ),
    "clips of opset 6": (Net(opset=6).add("Clip", "a", min=-0.5, max=0.5), "restore-clips", "clip"),
    "bounds that cross": (Net().clip("a", 1, -1), "restore-clips", "clip clip"),
    "a computed bound": (
        Net().add("ReduceMean", "a", keepdims=0).add("Clip", "b", "a", data="x"),
        "restore-clips",
        "mean isnan where call_tir",
    ),
    "uneven pads": (Net().pad("a").conv("b", bias=False), "fold-pads", "conv2d"),
    "automatic pads": (Net().conv("a", False, auto_pad="SAME_UPPER"), "fold-pads", "conv2d"),
    "a pad of ones": (Net().pad("a", value=1).conv("b", False), "fold-pads", "pad conv2d"),
    "a mirror": (Net().pad("a", mode="reflect").conv("b", False), "fold-pads", "call_tir conv2d"),
    "padded channels": (
        Net((1, 2, 8, 8)).pad("a", (0, 1, 1, 0, 0, 1, 0, 0)).conv("b", False),
        "fold-pads",
        "pad conv2d",
    ),
    "a pad above a transpose": (
        swap(Net((1, 8, 8, 4)).pad("a", (0, 1, 0, 0, 0, 0, 2, 0)), "b", [0, 3, 1, 2]).conv("c", 0),
        "fold-pads",
        "permute_dims conv2d",
    ),
    "a pool of a ReLU": (
        pool(Net().add("Relu", "a").pad("b", EVEN), "c"),
        "fold-pads",
        "relu max_pool2d",
    ),
    "a pool of signed values": (pool(Net().pad("a", EVEN), "b"), "fold-pads", "pad max_pool2d"),
    "a norm after a bias": (Net().conv("a").norm("b"), "fold-batch-norm", "conv2d add"),
    "a norm alone": (Net().add("Relu", "a").norm("b"), "fold-batch-norm", "relu multiply add"),
    "transposes that cancel": (
        swap(swap(Net(), "a", [0, 2, 3, 1]).add("Relu", "b"), "c", [0, 3, 1, 2]),
        "cancel-transposes",
        "relu",
    ),
    "transposes that do not": (
        swap(swap(Net(), "a", [0, 2, 3, 1]), "b", [1, 0, 2, 3]),
        "cancel-transposes",
        "permute_dims",
    ),
    "another layout": (
        Net().conv("a").conv("b"),
        "convert-layout=NHWC,OHWI",
        "permute_dims conv2d add conv2d add permute_dims",
    ),
}


@pytest.mark.parametrize("case", REWRITES)
def test_rewrite(case, tmp_path):
    net, step, expected = REWRITES[case]
    ops, numerics = rewrite(net.save(tmp_path / "net.onnx"), step)
    assert (ops, numerics.status) == (expected, "equal"), numerics.reason


def test_a_converted_layout_has_transposes_at_its_ends_only(mobile):
    ops, numerics = rewrite(mobile[0], "convert-layout=NCHW")
    assert ops.startswith("permute_dims conv2d add clip conv2d add clip conv2d add permute_dims")
    assert numerics.status == "equal"


def test_a_wrong_rewrite_is_caught_even_behind_a_saturated_softmax(tmp_path):
    net = Net((1, 4))
    net.add("Add", "a", net.constant([0, 0, 0, 200])).add("Neg", "b").add("Neg", "c")
    (tmp_path / "wrong.py").write_text(
        "from tvm import relax\n"
        "from tvm.relax.dpl import is_op, rewrite_call, wildcard\n"
        "def step(mod):\n"
        "    x = wildcard()\n"
        "    twice = is_op('relax.negative')(is_op('relax.negative')(x))\n"
        "    mod['main'] = rewrite_call(twice, lambda _, m: relax.op.abs(m[x]), mod['main'])\n"
        "    return mod\n"
    )
    model = net.add("Softmax", "d").save(tmp_path / "net.onnx")
    ops, numerics = rewrite(model, f"{tmp_path}/wrong.py:step")
    assert (ops, numerics.status) == ("add abs softmax", "different")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("fold-pad", "Did you mean 'fold-pads'"),
        ("BindParams", "not a pass that runs without arguments"),
        ("convert-layout=CHWN", "cannot take 'CHWN'"),
    ],
)
def test_bad_steps_are_refused(step, message, mobile):
    with pytest.raises(partdiff.PartdiffError, match=message):
        snapshot(mobile[1], before=[step])
