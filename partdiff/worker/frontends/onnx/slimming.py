"""The step `onnxslim`, by which an ONNX file is slimmed and then imported in its own place."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from typing import Any, Callable, Optional, Sequence, Tuple, TypeVar

from partdiff.errors import PartdiffError
from partdiff.protocol.requests import ModelRequest
from partdiff.protocol.writing import SLIM
from partdiff.snapshot import Numerics
from partdiff.snapshot.codec import decode
from partdiff.worker.process import own_python
from partdiff.worker.process.journal import Journal

T = TypeVar("T")
_import_slimmed: Optional[Callable[[], Any]] = None


def imported(
    load: Callable[[ModelRequest, Journal], T], request: ModelRequest, journal: Journal
) -> T:
    """`load` of the file, or of its slimmed form if the request asks for that."""
    if not request.slim:
        return load(request, journal)
    if request.format != "onnx":
        raise PartdiffError(
            f"{request.path}: {SLIM} takes only ONNX files. Limit the step to one side with "
            f"left: or right:, or leave out --before {SLIM}."
        )
    with tempfile.TemporaryFile() as file:  # it has no name, so nothing is left behind
        answer = own_python.ask(
            "partdiff.worker.emit.onnx.slim", own_python.shareable(request), file, journal
        )
        numerics = decode(Numerics, answer)
        if numerics.status == "different":
            raise RuntimeError(f"{SLIM} changed what the model computes in onnxruntime")
        if numerics.status == "not-run":
            why = numerics.reason
            journal.caveat(f"The result of {SLIM} was not checked in onnxruntime: {why}.")
        journal.applied(f"slimmed the file with {SLIM}")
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
    if request.format == "onnx":
        journal.fill(added_rewrites={SLIM: f"slim the ONNX file with {SLIM}"})


def starting_point(steps: Sequence[str], module: Any, params: Any) -> Tuple[Any, Any]:
    """What the other steps apply to."""
    if SLIM not in steps or _import_slimmed is None:
        return module, params
    slimmed = _import_slimmed()
    return slimmed.module, getattr(slimmed, "params", {})
