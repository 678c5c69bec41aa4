"""Where the tests' models are."""

from pathlib import Path

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures"
CASES = FIXTURES / "cases"
MNIST_TF = ROOT / "partdiff" / "examples" / "mnist_cnn.pb"
MNIST_ONNX = MNIST_TF.with_suffix(".onnx")


def pair(case):
    return CASES / f"{case}.pb", CASES / f"{case}.onnx"


def toy(function="partition"):
    """The --backend of a function in the toy backend."""
    return f"{FIXTURES / 'plugins' / 'toy.py'}:{function}"
