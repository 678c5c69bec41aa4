"""The step `onnxslim`, by which an ONNX file is slimmed and then imported in its own place."""

from __future__ import annotations

import copy
import importlib.util
import tempfile
from dataclasses import replace
from typing import Any, Callable, Optional, Sequence, Tuple, TypeVar

from partdiff.catalog.requests import ModelRequest
from partdiff.catalog.writing import SLIM
from partdiff.errors import PartdiffError
from partdiff.worker.journal import Journal

T = TypeVar("T")
_PACKAGES = (SLIM, "onnxruntime")
_import_slimmed: Optional[Callable[[], Any]] = None


def slim(model: Any) -> Any:
    import onnxslim

    return onnxslim.slim(copy.deepcopy(model))


def imported(
    load: Callable[[ModelRequest, Journal], T], request: ModelRequest, journal: Journal
) -> T:
    """`load` of the file, or of its slimmed form if the request asks for that."""
    if not request.slim:
        return load(request, journal)
    if obstacle := _obstacle(request):
        raise PartdiffError(f"{request.path}: {obstacle}, or leave out --before {SLIM}.")
    from partdiff.worker.model_files import onnx_runs

    original = onnx_runs.read_whole(request.path)
    slimmed = slim(original)
    sizes = onnx_runs.input_sizes(original, request.shapes)
    numerics = onnx_runs.compare(original, slimmed, sizes, {})
    if numerics.status == "different":
        raise RuntimeError(f"{SLIM} changed what the model computes in onnxruntime")
    if numerics.status == "not-run":
        journal.caveat(f"The result of {SLIM} was not checked in onnxruntime: {numerics.reason}.")
    journal.applied(f"slimmed the file with {SLIM}")
    with tempfile.TemporaryFile() as file:  # it has no name, so nothing is left behind
        file.write(slimmed.SerializeToString())
        file.seek(0)
        path = f"/dev/fd/{file.fileno()}"
        try:
            return load(replace(request, path=path), journal)
        except PartdiffError as error:
            raise PartdiffError(str(error).replace(path, f"{request.path} (slimmed)")) from None


def offer(request: ModelRequest, journal: Journal, load: Callable[[ModelRequest], Any]) -> None:
    """For a model that has just been opened: make the step available to its tasks."""
    global _import_slimmed
    slimmed = replace(request, slim=True, stored_import="")
    _import_slimmed = None if request.slim else lambda: load(slimmed)
    if not _obstacle(request):
        journal.fill(added_rewrites={SLIM: f"slim the ONNX file with {SLIM}"})


def starting_point(steps: Sequence[str], module: Any, params: Any) -> Tuple[Any, Any]:
    """What the other steps apply to."""
    if SLIM not in steps or _import_slimmed is None:
        return module, params
    slimmed = _import_slimmed()
    return slimmed.module, getattr(slimmed, "params", {})


def _obstacle(request: ModelRequest) -> str:
    if request.format != "onnx":
        return f"{SLIM} takes only ONNX files. Limit the step to one side with left: or right:"
    lacking = " and ".join(name for name in _PACKAGES if not importlib.util.find_spec(name))
    return lacking and f"this step needs {lacking} in the worker's Python. Install that"
