"""TVM, ONNX, TensorFlow and `sys.modules` are changed through worker/process/patches.py alone."""

import ast
import re
import subprocess
import sys
from types import ModuleType

import pytest
from support import ROOT

from partdiff.errors import PartdiffError
from partdiff.worker.process import patches

LIBRARIES = {"tvm", "tvm_ffi", "onnx", "tensorflow", "tflite", "pyxir"}
MUTATORS = {"update", "setdefault", "pop", "clear", "append", "extend", "__setitem__"}
# These load partdiff itself and the user's own files.
LOADERS = {"launch.py", "user_code.py"}
# These serve a written script, in a process that has no partdiff in it.
OF_SCRIPTS = {"catalog/script_parts/stand_ins.py", "worker/emit/script/fresh_run.py"}


def is_foreign(node, names):
    """Whether an expression is a library, or a part of one, rather than a value that it made."""
    if isinstance(node, (ast.Attribute, ast.Subscript)):
        return ast.unparse(node) == "sys.modules" or is_foreign(node.value, names)
    if isinstance(node, ast.Call):
        if ast.unparse(node.func) in ("vars", "getattr"):
            return is_foreign(node.args[0], names)
        return bool(
            re.search(r"(import_module|modules\.full|^full|\.current)$", ast.unparse(node.func))
        )
    if isinstance(node, (ast.Tuple, ast.List)):
        return any(is_foreign(each, names) for each in node.elts)
    return isinstance(node, ast.Name) and node.id in names


def foreign_names(nodes, outer):
    names = set(outer)
    for node in nodes * 2:  # an alias may be met before what it stands for
        pairs = []
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            for alias in node.names:
                if (getattr(node, "module", None) or alias.name).split(".")[0] in LIBRARIES:
                    names.add(alias.asname or alias.name.split(".")[0])
        elif isinstance(node, ast.For):
            pairs = [(node.target, node.iter)]
        elif isinstance(node, ast.Assign):
            pairs = [(target, node.value) for target in node.targets]
        for target, value in pairs:
            both = isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple)
            for name, part in zip(target.elts, value.elts) if both else [(target, value)]:  # noqa: B905
                if isinstance(name, ast.Name) and is_foreign(part, names):
                    names.add(name.id)
    return names


def changed_by(node):
    if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
        return node.value
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("setattr", "delattr"):
        return node.args[0]
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in MUTATORS:
        return node.func.value
    return None


def changes(source):
    body = ast.parse(source).body
    plain = [each for each in body if not isinstance(each, (ast.FunctionDef, ast.ClassDef))]
    outer = foreign_names([node for each in plain for node in ast.walk(each)], ())
    for statement in body:
        nodes = list(ast.walk(statement))
        names = foreign_names(nodes, outer)
        yield from (ast.unparse(node) for node in nodes if is_foreign(changed_by(node), names))


def test_nothing_else_assigns_into_a_library():
    found = [
        f"{file.relative_to(ROOT)}: {change}"
        for file in (ROOT / "partdiff").rglob("*.py")
        if file.relative_to(ROOT / "partdiff").as_posix() not in OF_SCRIPTS
        for change in changes(file.read_text("utf-8"))
        if file.name != "patches.py" and not (file.name in LOADERS and "sys.modules" in change)
    ]
    assert found == []


@pytest.mark.parametrize(
    "source",
    [
        "import tvm.relay\ntvm.ir.Array.__len__ = len",
        "from tvm import relay\ndef f():\n api, n = relay.transform, 1\n n, api.X = 1, 2",
        "def f():\n from tvm.relay.frontend import onnx as o\n o._convert_map['A'] = 1",
        "import onnx\nfor each in (onnx.checker, onnx.helper): setattr(each, 'a', 1)",
        "vars(importlib.import_module('onnx.checker'))['check_model'] = 1",
        "tf = tensorflow_modules.full()\ndel tf.lite",
        "sys.modules['onnx.mapping'] = 1",
        "sys.modules.update(modules)",
        "_CONVERTERS.current().update(more)",
    ],
)
def test_each_other_way_is_seen(source):
    assert list(changes(source))


@pytest.fixture
def undeclared(monkeypatch):
    monkeypatch.setattr(patches, "DECLARED", {})


def test_a_target_must_exist_and_have_one_patch(undeclared):
    patch = patches.Patch("tomllib:no_such_name", "test this")
    assert not patch.exists()
    with pytest.raises(PartdiffError, match=r"tomllib has no no_such_name.*to test this"):
        patch.apply(1)
    with pytest.raises(AssertionError, match="patched twice"):
        patches.Patch("tomllib:no_such_name", "test it again")


def test_an_added_module_leaves_no_trace(undeclared):
    before = set(sys.modules)
    with patches.AddedModule("toml", "test this").applied(*map(ModuleType, ["toml", "toml.inner"])):
        assert set(sys.modules) - before == {"toml", "toml.inner"}
    assert set(sys.modules) == before


def test_onnx_ir_gets_sympy_only_when_it_computes_with_a_named_size():
    code = (
        "import sys\n"
        "from partdiff.worker.frontends.onnx import light_ir\n"
        "light_ir.load()\n"
        "import onnx_ir\n"
        "size = onnx_ir.Shape(['batch', 3])[0]\n"
        "print('sympy' in sys.modules, (size + size).value)\n"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT)
    assert done.stdout == "False 2*batch\n", done.stderr
