"""How generated code and workers call a user's Python. Scripts hold copies of these functions."""

from __future__ import annotations

import functools
import inspect
import runpy
import sys
from pathlib import Path
from typing import Any


@functools.lru_cache(maxsize=None)
def load_file(path: str) -> Any:
    """What a Python file defines. It runs once, since TVM registers nothing twice."""
    sys.path.append(str(Path(path).resolve().parent))
    return runpy.run_path(path)


def pipeline_arguments(function: Any, mod: Any, params: Any, options: Any) -> Any:
    """The arguments and keywords for a pipeline. It gets the weights if it takes them."""
    parameters = inspect.signature(function).parameters
    if "params" in parameters and parameters["params"].kind != inspect.Parameter.POSITIONAL_ONLY:
        return [mod], {**options, "params": params}
    if len(parameters) > 1:
        second = list(parameters.values())[1]
        is_free = second.name not in options and second.default in (second.empty, None)
        if is_free and second.kind < second.VAR_POSITIONAL:
            return [mod, params], options
    return [mod], options
