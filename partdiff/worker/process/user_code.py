"""Loads the Python that a user names: plugins, backends and steps."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import inspect
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, Callable, Dict, List, Mapping, Tuple

from partdiff.codegen.user_files import pipeline_arguments
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.worker.process import files_read
from partdiff.worker.process.failures import describe
from partdiff.worker.process.journal import Journal

# One file may be both plugin and backend, and TVM refuses to register anything twice.
_loaded: Dict[Path, ModuleType] = {}


def load_module(name: str) -> ModuleType:
    _enter_user_code()
    try:
        if name.endswith(".py"):
            return _load_file(Path(name).resolve())
        sys.path.append(str(Path.cwd()))
        return importlib.import_module(name)
    except Exception as error:
        cause, location = describe(error)
        where = f" at {location}" if location else ""
        raise PartdiffError(
            f"{name}: cannot be loaded: {cause}{where}. "
            "Check that it imports under the worker's Python (--python)."
        ) from None


def load_function(reference: str) -> Callable[..., Any]:
    """The function that `FILE.py:function` or `module:function` names."""
    source, _, name = reference.rpartition(":")
    module = load_module(source)
    function = getattr(module, name, None)
    if not callable(function):
        known = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        raise PartdiffError(f"{source}: has no function '{name}'. {did_you_mean(name, known)}")
    return function


def as_step(reference: str, module: str) -> Tuple[List[str], str]:
    """Imports, and the source of a call to a `--before` function on the expression `module`."""
    source, _, name = reference.rpartition(":")
    takes_weights = len(inspect.signature(load_function(reference)).parameters) > 1
    arguments = f"{module}, params" if takes_weights else module
    if not source.endswith(".py"):
        return ["import importlib"], f"importlib.import_module({source!r}).{name}({arguments})"
    return ["import runpy"], f"runpy.run_path({source!r})[{name!r}]({arguments})"


def run_path(source: str) -> Dict[str, Any]:
    """`runpy.run_path`, but once for each file."""
    return vars(load_module(source))


def call(reference: str, module: Any, params: Any, options: Mapping[str, Any]) -> Any:
    """Call `function(mod)` or `function(mod, params)`, with the options as keywords."""
    function = load_function(reference)
    arguments, keywords = pipeline_arguments(function, module, params, options)
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        raise PartdiffError(
            f"{reference}: cannot be called: {error}. It must take (mod) or (mod, params), "
            "and each --option as a keyword."
        ) from None
    result = function(*arguments, **keywords)
    if not isinstance(result, type(module)):
        raise PartdiffError(
            f"{reference}: returned {type(result).__name__}. It must return the IRModule."
        )
    return result


@functools.lru_cache(maxsize=None)
def _enter_user_code() -> None:
    files_read.watch_user_code(Journal.current)
    importlib.invalidate_caches()
    stock = SourceFileLoader.path_stats

    def path_stats(loader: SourceFileLoader, path: str) -> Mapping[str, Any]:
        """Bytecode passes for current by its source's size and time. Without those it is unused."""
        if files_read.is_users(path):
            raise OSError
        return stock(loader, path)

    SourceFileLoader.path_stats = path_stats  # type: ignore[method-assign,assignment]


def _load_file(path: Path) -> ModuleType:
    if path not in _loaded:
        sys.path.append(str(path.parent))
        already = sys.modules.get(path.stem)
        if already is not None and Path(getattr(already, "__file__", "") or "") == path:
            return already
        # Its own name lets a sibling import it without running it again, unless that is taken.
        found = None if already or "." in path.stem else importlib.util.find_spec(path.stem)
        free = found is not None and found.origin == str(path)
        name = path.stem if free else f"_user_{len(_loaded)}"
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        _loaded[path] = module
    return _loaded[path]
