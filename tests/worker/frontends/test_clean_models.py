"""Clean models import as they do with stock TVM."""

import importlib.util

import pytest
from support import FIXTURES, MNIST_ONNX, MNIST_TF, ROOT, pair
from worker.frontends.importing import load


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
        FIXTURES / "causes" / "per_tensor.tflite",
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
