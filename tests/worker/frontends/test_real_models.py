"""Clean models import as they do with stock TVM, and other people's models import at all."""

import importlib.util

import pytest
from support import MNIST_ONNX, MNIST_TF, PUBLIC, ROOT, needs_public, pair
from worker.frontends.importing import load, ops, refusal, snapshot


@pytest.fixture(scope="module")
def stock():
    spec = importlib.util.spec_from_file_location("stock", ROOT / "benchmarks" / "stock.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize(
    "path",
    [
        *(MNIST_TF, MNIST_ONNX, *pair("two_outputs"), *pair("two_inputs"), *pair("deconv")),
        pytest.param(PUBLIC / "pretrainedResnet_quant.tflite", marks=needs_public),
    ],
    ids=lambda path: path.name,
)
def test_clean_models_import_as_in_stock_tvm(stock, path):
    import tvm

    module, params = stock.LOADERS[path.suffix](path)
    imported = load(path)
    ours, theirs = map(tvm.relay.transform.InferType(), (imported.module, module))
    assert tvm.ir.structural_equal(ours["main"], theirs["main"])
    assert imported.params.keys() == params.keys()


@needs_public
def test_one_shape_serves_both_exports_of_the_keyword_spotter():
    assert "--shape Mfcc=" in refusal(PUBLIC / "DS_CNN_S.pb")
    for name in ("DS_CNN_S.pb", "DS_CNN_S.onnx"):
        taken = snapshot(PUBLIC / name, "cublas", shapes={"Mfcc": [1, 49, 10]})
        assert ops(taken.imported).count("nn.conv2d") == 9
        assert not taken.caveats


@needs_public
def test_an_input_without_a_rank():
    path = PUBLIC / "FSRCNN_x2.pb"
    assert "--shape IteratorGetNext=" in refusal(path)
    taken = snapshot(path, "cublas", shapes={"IteratorGetNext": [1, 32, 32, 1]})
    assert taken.imported.outputs[0].type.shape == (1, 1, 64, 64)
