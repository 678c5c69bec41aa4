"""Finds out who is to blame when TVM's importer fails on a node, and what would get past it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Callable

from partdiff.errors import PartdiffError
from partdiff.protocol.requests import ModelRequest
from partdiff.protocol.writing import SLIM
from partdiff.worker.frontends.faults import NodeImportError
from partdiff.worker.numerics.runtimes.invalid_files import check_validity


def explained(
    error: NodeImportError, request: ModelRequest, load: Callable[[ModelRequest], Any]
) -> PartdiffError:
    """`load` imports a model without telling the parent."""
    if invalid := check_validity(request):
        return invalid
    if request.format != "onnx" or request.slim:
        return error
    try:
        load(replace(request, slim=True, stored_import=""))
    except Exception:  # whatever stopped it, this is no remedy
        return error
    return PartdiffError(
        f"{error.trouble} It imports the file after {SLIM}: pass --before {SLIM}, or have "
        "`partdiff fix -o OUT.onnx` write the slimmed file."
    )
