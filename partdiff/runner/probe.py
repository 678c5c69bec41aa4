"""What an interpreter has installed, and whether its TVM or its providers load."""

from __future__ import annotations

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from partdiff import catalog
from partdiff.runner.interpreter import Interpreter

_SCRIPT = Path(__file__).parent.parent / "worker" / "probe.py"
_MARK = "partdiff-probe "
_SECONDS = 120


@dataclass(frozen=True)
class InterpreterFacts:
    python: str = ""
    """Python's version; empty if the program is no usable Python."""
    packages: dict[str, str] = field(default_factory=dict)
    owners: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each folder of packages, the distributions that wrote a `tvm` into it."""
    location: str = ""
    """The folder that `import tvm` finds."""
    tvm: str = ""
    engine: str = ""
    llvm: bool = False
    error: str = ""
    patches: list[tuple[str, str, bool]] = field(default_factory=list)
    """Each target, the reason to change it, and whether it is there."""
    providers: list[str] = field(default_factory=list)

    @property
    def distributions(self) -> dict[str, str]:
        """Those that claim the TVM which gets imported."""
        return self.owners.get(str(Path(self.location).parent), {})


def probe(interpreter: Interpreter, patches: bool = False) -> InterpreterFacts:
    modules = {e.name: e.installation.module for e in catalog.engines() if e.imports_models}
    return _facts(interpreter, [json.dumps(modules), *["--patches"] * patches])


def probe_providers(interpreter: Interpreter, backend: str = "") -> InterpreterFacts:
    return _facts(interpreter, ["--providers", backend])


def _facts(interpreter: Interpreter, arguments: list[str]) -> InterpreterFacts:
    try:
        done = interpreter.run([str(_SCRIPT), *arguments], _SECONDS)
    except subprocess.TimeoutExpired:
        return InterpreterFacts(error=f"it gave no answer in {_SECONDS} s")
    except OSError as error:
        return InterpreterFacts(error=error.strerror or str(error))
    facts: dict[str, Any] = {}
    for line in done.stdout.splitlines():
        if line.startswith(_MARK):
            facts.update(json.loads(line.removeprefix(_MARK)))
    if not facts.keys() & {"tvm", "providers", "error"}:
        said = done.stderr.strip().splitlines() or [f"it exited with status {done.returncode}"]
        facts["error"] = said[-1].strip()[:300]
    return InterpreterFacts(**facts)
