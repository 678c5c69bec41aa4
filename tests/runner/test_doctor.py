import subprocess
import sys

import pytest
from click.testing import CliRunner

import partdiff
from partdiff.cli.doctor import doctor
from partdiff.runner.interpreter import find_interpreter


@pytest.fixture
def bare(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    return tmp_path / "env"


def find(examination, section, subject):
    return next(o for o in examination.observations if (o.section, o.subject) == (section, subject))


def test_both_engines_are_shown():
    find_interpreter("relax", None)
    examination = partdiff.doctor(verbose=True)
    assert examination.healthy
    assert find(examination, "relay", "TVM").detail.startswith("0.19")
    assert find(examination, "relax", "TVM").detail.startswith("0.27")
    assert "converts frozen graphs" in find(examination, "relax", "tensorflow").detail
    assert find(examination, "tools", "Graphviz").status == "ok"
    patches = [each for each in examination.observations if each.subject == "patch"]
    assert [each for each in patches if each.status != "ok" or not each.next_step] == []
    assert {(each.section, each.detail) for each in patches} >= {
        ("relay", "tvm.relay.transform._ffi_api:FoldConstant"),
        ("relay", "tvm.relay.op.contrib.vitis_ai:pyxir"),
        ("relax", "tvm.ir.transform:Pass.__call__"),
    }


def test_two_tvms_over_each_other_are_recognised_and_nothing_is_installed(bare, monkeypatch):
    """Only the installers' records are laid out here, as they are what `doctor` goes by."""
    packages = next(bare.glob("lib/*/site-packages"))
    (packages / "tvm").mkdir()
    (packages / "tvm" / "__init__.py").write_text("import os; os.abort()")
    for name, version in (("apache-tvm", "0.27.0"), ("xtc-tvm-python-bindings", "0.19.0.12")):
        record = packages / f"{name.replace('-', '_')}-{version}.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        (record / "RECORD").write_text("tvm/__init__.py,,\n")
    monkeypatch.setenv("PARTDIFF_ENVS", str(bare / "envs"))
    result = CliRunner().invoke(doctor, ["--python", str(bare / "bin" / "python")])
    assert result.exit_code == 2
    assert "two TVMs are installed over each other" in result.output
    assert "pip uninstall apache-tvm xtc-tvm-python-bindings" in result.output
    assert "not set up yet" in result.output
    assert not (bare / "envs").exists()


def test_each_problem_has_a_next_step(bare, monkeypatch):
    (bare / "file").touch()
    monkeypatch.setenv("PARTDIFF_CACHE", str(bare / "file" / "cache"))
    monkeypatch.delenv("PARTDIFF_ENVS")
    found = partdiff.doctor(bare / "bin" / "python").observations
    problems = [(each.section, each.subject) for each in found if each.status == "problem"]
    assert problems == [("python", "TVM"), ("tools", "cache")]
    assert all(each.next_step for each in found if each.status != "ok")
