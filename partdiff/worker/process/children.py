"""Starts another Python on one of the worker's modules."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Dict, List


def command(python: str, module: str) -> List[str]:
    """Calls the module's `main`. That Python need not have partdiff installed."""
    code = (
        f"import sys; sys.path[0] = {str(Path(__file__).parents[1])!r}; "
        f"import launch; launch.expose_partdiff(); from {module} import main; main()"
    )
    return [python, "-c", code]


def environment(python: str) -> Dict[str, str]:
    """The packages on this Python's path are not for another one."""
    return {**os.environ, **({} if python == sys.executable else {"PYTHONPATH": ""})}
