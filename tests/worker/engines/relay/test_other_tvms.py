"""A TVM that is older than the worker supports, or that has other backends."""

import sys
from pathlib import Path

import pytest
import tvm
from support import MNIST_ONNX

import partdiff
from partdiff.engines.relay import unlisted, versions
from partdiff.errors import PartdiffError
from partdiff.runner.doctor import examine

VENDOR = """\
from tvm.relay.op.contrib.bnns import partition_for_bnns


def partition_for_vendor(mod, params=None, enabled=True, **opts):
    return partition_for_bnns(mod, params) if enabled else mod
"""


def python_with(folder, version):
    """The installed TVM, linked file by file, under another version and with one more backend."""
    source, target = Path(tvm.__file__).parent, folder / "tvm"
    for part in ("relay", "op", "contrib", ""):
        target.mkdir()
        for entry in source.iterdir():
            if entry.name not in (part, "__init__.py", "__pycache__"):
                (target / entry.name).symlink_to(entry)
        (target / "__init__.py").write_text((source / "__init__.py").read_text())
        source, target = source / part, target / part
    (target / "vendor.py").write_text(VENDOR)
    with (folder / "tvm" / "__init__.py").open("a") as file:
        file.write(f"\n__version__ = {version!r}\n")
    python = folder / "python"
    python.write_text(
        f'#!/bin/sh\nPYTHONPATH="{folder}:$PYTHONPATH" exec "{sys.executable}" "$@"\n'
    )
    python.chmod(0o755)
    return python


def test_a_vendors_older_tvm(tmp_path):
    keywords = {"python": python_with(tmp_path, "0.14.dev0"), "fixes": False}
    for enabled in (True, False):
        report = partdiff.show(
            MNIST_ONNX, backend="vendor", options={"enabled": enabled}, **keywords
        )
        assert bool(report.sides[0].figures.regions) is enabled
        assert any("0.14.dev0 is older than 0.16" in n and "dump" in n for n in report.notes)
    with pytest.raises(PartdiffError, match="Did you mean 'vendor'"):
        partdiff.show(MNIST_ONNX, backend="vendr", **keywords)


def test_a_tvm_that_cannot_work_points_to_dumps(tmp_path):
    python = python_with(tmp_path, "0.8.0")
    with pytest.raises(PartdiffError, match=r"0\.8\.0 is older than 0\.16.*dump"):
        partdiff.show(MNIST_ONNX, backend="bnns", python=python)
    (problem,) = (each for each in examine(python).observations if each.status == "problem")
    assert "older than 0.16" in problem.detail and "dump" in problem.next_step


def test_versions_are_compared_as_numbers():
    found = [versions.is_older(v) for v in ("0.9.0", "0.15.1", "0.16.dev0", "0.19.0", "1.0", "?")]
    assert found == [True, True, False, False, False, False]


@pytest.mark.parametrize("backend", ["cmsisnn", "ethosu", "ethosn", "ethos-u"])
def test_a_removed_backend_names_its_versions(backend):
    with pytest.raises(PartdiffError, match=r"is in TVM 0\.[89] to 0\.18"):
        partdiff.show(MNIST_ONNX, backend=backend)


def test_a_pipeline_is_found_in_any_module(tmp_path):
    folder = tmp_path / "relay" / "op" / "contrib"
    folder.mkdir(parents=True)
    (folder / "ethosn.py").write_text("def partition_for_ethosn78(mod): ...\n")
    assert unlisted.module_of("ethosn78", tmp_path) == "tvm.relay.op.contrib.ethosn"
