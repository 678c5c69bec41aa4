"""Which Python a worker runs under, and with what environment."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

from partdiff import catalog
from partdiff.errors import PartdiffError
from partdiff.protocol.writing import ONNX_WRITER
from partdiff.runner.environment import environment_of

_FORCED = {
    "TOPHUB_LOCATION": "NONE",  # or TVM tries to download tuning logs
    "ORT_DISABLE_TELEMETRY": "1",  # or onnxruntime reports each model that it loads to its maker
    "PYTHONHASHSEED": "0",
    # Workers fork, and a forked child would wait for ever on its parent's thread pools.
    "TVM_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONUNBUFFERED": "1",
}


@dataclass(frozen=True)
class Interpreter:
    engine: str
    python: str
    isolated: bool = False
    """Ignore PYTHONPATH, which may hold the other engine's TVM."""

    @property
    def compiler(self) -> str:
        """What messages call the package that its worker loads."""
        if self.engine == ONNX_WRITER:
            return "onnx"
        return catalog.find_engine(self.engine).installation.compiler

    def environment(self) -> dict[str, str]:
        variables = {"TF_CPP_MIN_LOG_LEVEL": "2", **os.environ, **_FORCED}
        if self.isolated:
            variables.pop("PYTHONPATH", None)
        # For work that needs partdiff's dependencies and no TVM, such as slimming a model.
        variables["PARTDIFF_OWN_PYTHON"] = sys.executable
        is_ours = self.isolated or self.python == sys.executable
        variables["PARTDIFF_IN_USERS_PYTHON"] = "" if is_ours else "1"
        return variables

    def run(
        self, arguments: list[str], seconds: float, folder: str | None = None
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.python, *arguments],
            cwd=folder,
            env=self.environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
        )


def find_interpreter(
    engine: str,
    python: str | None,
    announce: Callable[[str], None] = lambda _: None,
    backend: str = "",
) -> Interpreter:
    """Sets up an engine's own environment on first need, and tells `announce` what it installs."""
    if python is None and (own := environment_of(catalog.find_engine(engine), backend)):
        return Interpreter(engine, str(own.ensure(announce)), isolated=True)
    if python is None:
        return Interpreter(engine, sys.executable)
    found = shutil.which(os.path.expanduser(python))  # noqa: PTH111
    if found is None:
        compiler = catalog.find_engine(engine).installation.compiler
        raise PartdiffError(
            f"{python}: this is not a program that can be run. "
            f"Give --python the path of a Python that has {compiler}, such as VENV/bin/python."
        )
    # Not resolved: a virtual environment's Python is a link, and must stay one.
    return Interpreter(engine, os.path.abspath(found))  # noqa: PTH100
