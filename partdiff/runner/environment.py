"""The virtual environment of an engine or a backend that cannot be installed beside partdiff's."""

from __future__ import annotations

import fcntl
import hashlib
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from partdiff.catalog.engine import Engine, OwnEnvironment
from partdiff.errors import PartdiffError
from partdiff.files import write_atomically
from partdiff.runner.cache import store

# These would send the packages elsewhere, or make the installer think that they are there.
_DIVERSIONS = ("PYTHONPATH", "PYTHONHOME", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_USER")


@dataclass(frozen=True)
class Environment:
    """A folder named after all that decides its content, so it is never updated in place."""

    parent: Path
    name: str
    title: str
    contents: OwnEnvironment

    @property
    def pins(self) -> list[str]:
        lines = self.contents.requirements.read_text("utf-8").splitlines()
        return [line for line in lines if line and not line.startswith("#")]

    @property
    def folder(self) -> Path:
        content = " ".join([platform.machine(), *self.pins]).encode()
        version = "".join(platform.python_version_tuple()[:2])
        return self.parent / f"{self.name}-py{version}-{hashlib.sha256(content).hexdigest()[:10]}"

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def is_ready(self) -> bool:
        """The mark is written last. The link dangles once the Python behind it is removed."""
        return self._mark.is_file() and self.python.exists()

    def ensure(self, announce: Callable[[str], None]) -> Path:
        """The environment's Python. Touches neither the network nor the disk when it is ready."""
        if self.is_ready:
            return self.python
        try:
            self.parent.mkdir(parents=True, exist_ok=True)
            with self.folder.with_suffix(".lock").open("a") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    announce(f"Waiting for another process to set up {self.folder}.")
                    fcntl.flock(lock, fcntl.LOCK_EX)
                if not self.is_ready:
                    self._set_up(announce, lock.fileno())
        except OSError as error:
            raise PartdiffError(
                f"{self._cannot}: {error.strerror or error}. "
                "Point PARTDIFF_ENVS at a folder that you can write to."
            ) from None
        return self.python

    @property
    def _mark(self) -> Path:
        return self.folder / "partdiff-installed.txt"

    @property
    def _cannot(self) -> str:
        return f"{self.folder}: cannot set up the {self.title} environment"

    def _set_up(self, announce: Callable[[str], None], lock: int) -> None:
        if self.folder.exists():
            announce(f"The {self.title} environment is incomplete, so it is set up again.")
            self._mark.unlink(missing_ok=True)
            shutil.rmtree(self.folder)
        what = f"Installing {', '.join(self.pins)}. {self.contents.licences}".strip()
        announce(
            f"Setting up the {self.title} engine in {self.folder} "
            f"(once, about {self.contents.size}). {what}"
        )
        variables = {name: value for name, value in os.environ.items() if name not in _DIVERSIONS}
        for command in self._commands():
            # An installer that outlives this process goes on holding the lock.
            done = subprocess.run(
                command,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                pass_fds=[lock],
            )
            if done.returncode:
                shutil.rmtree(self.folder, ignore_errors=True)
                raise PartdiffError(
                    f"{self._cannot}: {_complaint(done)}. "
                    "This one step needs your package index. Try again when it can be reached, "
                    f"or give --python a Python that has {self.contents.main_packages}."
                )
        write_atomically(self._mark, "".join(f"{pin}\n" for pin in self.pins))

    def _commands(self) -> list[list[str]]:
        """Use whichever installer is at hand: some Pythons have neither pip nor ensurepip."""
        create, python = [sys.executable, "-I", "-m", "venv", str(self.folder)], str(self.python)
        wanted = ["--only-binary", ":all:", "--no-deps", "-r", str(self.contents.requirements)]
        pip = ["install", "--no-user", "--no-input", "--disable-pip-version-check", *wanted]
        if importlib.util.find_spec("pip"):
            install = [sys.executable, "-P", "-m", "pip", "--python", python, *pip]
        elif uv := shutil.which("uv"):
            install = [uv, "pip", "install", "--python", python, *wanted]
        else:
            return [create, [python, "-P", "-m", "pip", *pip]]
        return [[*create, "--without-pip"], install]


def environment_of(engine: Engine, backend: str = "") -> Environment | None:
    """None if they run in partdiff's own Python."""
    parent = store.chosen_folder("PARTDIFF_ENVS") or store.folder() / "envs"
    if contents := engine.installation.backend_environments.get(backend):
        return Environment(parent, backend, f"{engine.title} ({backend})", contents)
    contents = engine.installation.own_environment
    return Environment(parent, engine.name, engine.title, contents) if contents else None


def _complaint(done: subprocess.CompletedProcess[str]) -> str:
    lines = [line.strip() for line in done.stdout.splitlines() if line.strip()]
    errors = [line[6:].strip() for line in lines if line.lower().startswith("error:")]
    said = (errors or lines or [f"the installer exited with status {done.returncode}"])[-1]
    return said[:300].rstrip(".")
