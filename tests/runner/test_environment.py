"""The managed environment, set up for real from a folder of wheels."""

import subprocess
import sys
import threading
import zipfile

import pytest
from support import MNIST_ONNX
from worker.engines.relax.kit import snapshot

import partdiff
from partdiff.engines.relax.declaration import ENGINE
from partdiff.runner.environment import Environment, environment_of
from partdiff.runner.interpreter import find_interpreter


@pytest.fixture
def environment(tmp_path, monkeypatch):
    (tmp_path / "wheels").mkdir()
    with zipfile.ZipFile(tmp_path / "wheels" / "tiny-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "")
        wheel.writestr(
            "tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0"
        )
        wheel.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.0.dist-info/RECORD", "")
    for installer in ("PIP", "UV"):
        monkeypatch.setenv(f"{installer}_FIND_LINKS", str(tmp_path / "wheels"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("UV_OFFLINE", "1")
    (tmp_path / "requirements.txt").write_text("# a comment\ntiny==1.0\n")
    contents = ENGINE.installation.own_environment._replace(
        requirements=tmp_path / "requirements.txt"
    )
    return Environment(tmp_path / "envs", ENGINE.name, ENGINE.title, contents)


def test_it_is_set_up_once_and_then_reused_without_an_index(environment, tmp_path):
    said = []
    threads = [threading.Thread(target=environment.ensure, args=[said.append]) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sum("Installing tiny==1.0." in line for line in said) == 1
    next((tmp_path / "wheels").iterdir()).unlink()
    subprocess.run([environment.ensure(pytest.fail), "-c", "import tiny"], check=True)


def test_an_interrupted_set_up_is_redone(environment):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment.folder], check=True)
    (environment.folder / "half-written").touch()
    said = []
    subprocess.run([environment.ensure(said.append), "-c", "import tiny"], check=True)
    assert "incomplete" in said[0]
    assert not (environment.folder / "half-written").exists()


def test_a_failed_set_up_says_why_and_leaves_nothing(environment):
    first = environment.folder
    environment.contents.requirements.write_text("tiny==2.0\n")
    assert environment.folder != first
    with pytest.raises(partdiff.PartdiffError, match=r"cannot set up.*tiny.*--python"):
        environment.ensure(lambda _: None)
    assert not environment.folder.exists()


def test_a_folder_that_cannot_be_made_is_an_error(environment):
    environment.parent.touch()
    with pytest.raises(partdiff.PartdiffError, match="PARTDIFF_ENVS"):
        environment.ensure(lambda _: None)


def test_it_lives_in_the_cache_and_pins_everything(monkeypatch, tmp_path):
    monkeypatch.delenv("PARTDIFF_ENVS")
    monkeypatch.setenv("PARTDIFF_CACHE", str(tmp_path))
    assert environment_of(ENGINE).folder.parent == tmp_path / "envs"
    assert all("==" in pin for pin in environment_of(ENGINE).pins)
    assert find_interpreter("relax", sys.executable).python == sys.executable
    assert not (tmp_path / "envs").exists()


def test_it_ignores_a_pythonpath_that_may_hold_the_other_tvm(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "/somewhere/tvm/python")
    assert "PYTHONPATH" not in find_interpreter("relax", None).environment()
    assert "PYTHONPATH" in find_interpreter("relax", sys.executable).environment()


def test_a_python_with_relays_tvm_is_turned_away():
    with pytest.raises(partdiff.PartdiffError, match=r"has TVM 0\.19.*--engine relay"):
        snapshot(MNIST_ONNX, python=sys.executable)
