"""What each process may load. The layers themselves are declared in pyproject.toml."""

import ast
import subprocess
import sys

import pytest
from support import MNIST_ONNX, ROOT

import partdiff

PACKAGE = ROOT / "partdiff"
FRAMEWORKS = {"tvm", "tvm_ffi", "onnx", "tensorflow", "tflite", "pyxir", "numpy", "google"}
FRAMEWORKS |= {"flatbuffers", "onnx_ir", "onnxruntime", "onnxslim"}
LOADED_BY_WORKERS = ("worker", "engines", "codegen", "catalog", "rewrites", "protocol", "snapshot")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: a relative import would escape this test"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def outside_imports(folder):
    names = {name.partition(".")[0] for path in folder.rglob("*.py") for name in imports(path)}
    return names - sys.stdlib_module_names - {"partdiff"}


def test_workers_and_snapshots_need_none_of_our_dependencies():
    assert outside_imports(PACKAGE / "snapshot") == set()
    for part in LOADED_BY_WORKERS:
        assert outside_imports(PACKAGE / part) <= FRAMEWORKS, part


def test_what_workers_load_is_python_3_8():
    shared = [PACKAGE / name for name in ("__init__.py", "errors.py", "version.py")]
    parts = [PACKAGE.glob(f"{part}/**/*.py") for part in LOADED_BY_WORKERS]
    for path in [*shared, *(path for part in parts for path in part)]:
        assert ast.parse(path.read_text(), str(path), feature_version=(3, 8))


@pytest.mark.parametrize(
    "arguments", [["--help"], ["backends"], ["show", str(MNIST_ONNX), "--backend", "tensorrt"]]
)
def test_the_parent_process_loads_no_framework(arguments):
    program = (
        "import sys; from partdiff import cli; assert cli.run(sys.argv[1:]) == 0; "
        "assert not {'tvm', 'tensorflow', 'onnx'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True)
    assert done.returncode == 0, done.stderr


def test_every_public_name_loads():
    assert all(getattr(partdiff, name) for name in partdiff.__all__)
