"""partdiff's placement is stock TVM's, and its confirmed fixes work there too.

`python -m benchmarks.stock_parity` tries each of these models on every backend.
"""

import pytest
from nets import confirmed
from stock_driver import placement, run_on_stock_tvm
from support import CASES, MNIST_ONNX, MNIST_TF

import partdiff

MODELS = {
    MNIST_TF: ["arm_compute_lib", "mrvl"],
    CASES / "residual.onnx": ["tensorrt", "bnns"],
    CASES / "dense_head.pb": ["cublas", "cutlass"],
    CASES / "concat_branches.onnx": ["cudnn", "mrvl"],
    CASES / "deconv.onnx": ["tensorrt", "clml"],
    CASES / "depthwise.pb": ["arm_compute_lib"],
}
REPAIRS = [
    (CASES / "pad_zero.pb", "tensorrt"),
    (CASES / "conv_bias_relu.onnx", "arm_compute_lib"),
    (MNIST_TF, "mrvl"),
]


@pytest.fixture(scope="module")
def fixes():
    return [
        (model, backend, fix)
        for model, backend in REPAIRS
        for fix in confirmed(partdiff.show(model, backend=backend))
    ]


@pytest.fixture(scope="module")
def stock(fixes):
    plain = {(m, b): {"model": str(m), "backend": b} for m in MODELS for b in MODELS[m]}
    replays = {
        n: {"model": str(m), "backend": b, "opt_level": fix.opt_level, "python": fix.python}
        for n, (m, b, fix) in enumerate(fixes)
    }
    jobs = {**plain, **replays}
    return dict(zip(jobs, run_on_stock_tvm(list(jobs.values())), strict=True))


@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.name)
def test_regions_host_ops_and_failures_equal_stock(model, stock):
    for backend in MODELS[model]:
        (side,) = partdiff.show(model, backend=backend, fixes=False).sides
        assert placement(side.figures) == stock[model, backend], backend


def test_the_spread_includes_failures_and_successes(stock):
    assert stock[MNIST_TF, "mrvl"] is None
    assert stock[MNIST_TF, "arm_compute_lib"]["regions"]


def test_confirmed_fixes_give_the_promised_placement_on_stock_tvm(fixes, stock):
    assert {(model, backend) for model, backend, _ in fixes} == set(REPAIRS)
    for number, (_, _, fix) in enumerate(fixes):
        assert fix.after.layers.offloaded == fix.after.layers.total
        assert stock[number] == placement(fix.after), fix.summary


def test_dnnl_runs_from_its_pattern_table():
    report = partdiff.diff(MNIST_TF, MNIST_ONNX, backend="dnnl")
    assert report.same_placement
    assert [str(side.figures.layers) for side in report.sides] == ["4 of 4", "4 of 4"]
