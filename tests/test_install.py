"""The demo runs from an installed copy, outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest
from support import ROOT


def run(*command, **keywords):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of the working tree, so that uncommitted work is what gets tested."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "partdiff", folder / "partdiff")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "Copy"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_demo_runs(repository, tmp_path, source, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)  # it may lead to the checkout
    pip = [sys.executable, "-m", "pip"]
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", tmp_path, repository)
        requirement = next(tmp_path.glob("*.whl"))
    environment = tmp_path / "env"
    venv.create(environment)
    python = environment / "bin" / "python"
    # The dependencies are borrowed. The checkout is not, since .pth files are not read there.
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_paths()["purelib"]
    )
    run(python, "-m", "pip", "install", *offline, "--ignore-installed", requirement)
    location = run(python, "-c", "import partdiff; print(partdiff.__file__)", cwd=tmp_path)
    assert location.startswith(str(environment))
    output = run(environment / "bin" / "partdiff", "demo", "--html", "page.html", cwd=tmp_path)
    assert "root cause [batch-norm-folded]" in output
    assert "batch-norm-folded" in (tmp_path / "page.html").read_text()
