import functools
import json
import shutil

import pytest
from support import CASES

import partdiff
from partdiff.cli import run


@functools.cache
def _snapshot(file, backend, options):
    return partdiff.take_snapshot(CASES / file, backend=backend, options=dict(options))


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


class Project:
    """A folder with a config, which is not the current folder."""

    def __init__(self, folder, capsys):
        self.folder = folder
        self.config = folder / "partdiff.toml"
        self.baselines = folder / "partdiff-baselines"
        self._capsys = capsys

    def write(self, *checks):
        tables = [{"name": "net", "model": "net", **check} for check in checks or [{}]]
        self.config.write_text(
            "".join(
                "[[check]]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in table.items())
                for table in tables
            ),
            encoding="utf-8",
        )

    def put(self, model, name="net"):
        """A fixture by its file name, or a snapshot, which spares a test the run of TVM."""
        (self.folder / name).parent.mkdir(exist_ok=True)
        if isinstance(model, str):
            shutil.copy(CASES / model, self.folder / name)
        else:
            partdiff.save_snapshot(model, self.folder / name)

    def check(self, **keywords):
        return partdiff.check(self.config, **{"fixes": False, **keywords})

    def one(self, **keywords):
        (result,) = self.check(**keywords).checks
        return result

    def change(self, old, new, **check):
        """The result when `new` replaces the model from which the baseline was made."""
        self.write()
        self.put(old)
        assert self.check(update=True).passed
        self.write(check)
        self.put(new)
        return self.one()

    def cli(self, *arguments):
        self._capsys.readouterr()
        code = run(["check", "--config", str(self.config), *map(str, arguments)])
        self.out, self.err = self._capsys.readouterr()
        self.said = " ".join((self.out + self.err).split())
        return code


@pytest.fixture
def project(tmp_path, capsys):
    folder = tmp_path / "modèle zoo"
    folder.mkdir()
    return Project(folder, capsys)


@pytest.fixture(scope="session")
def snapshot():
    """Each is taken once, so a test that edits one must copy it first."""
    return lambda file, backend="vitis_ai", **options: _snapshot(
        file, backend, tuple(options.items())
    )


@pytest.fixture
def kept(snapshot):
    """All four layers offloaded."""
    return snapshot("mnist_cnn_small_bn_kept.onnx")


@pytest.fixture
def folded(snapshot):
    """The same network with one layer offloaded."""
    return snapshot("mnist_cnn_small.onnx")
