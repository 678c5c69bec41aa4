"""What `fix` writes: a repaired ONNX file, or a build script."""

from __future__ import annotations

import importlib
from typing import Any, Dict, List, NamedTuple

from partdiff.errors import PartdiffError
from partdiff.snapshot import ImporterFault


class UnwritableError(Exception):
    """Its text is a clause that says why."""


def temporary_file_error(path: object, error: OSError) -> PartdiffError:
    return PartdiffError(
        f"{path}: cannot write this temporary file: {error.strerror}. "
        "Make room there, or set TMPDIR to another folder."
    )


def engine_part(engine: str) -> Any:
    """The module with all that differs between the engines."""
    return importlib.import_module(f"partdiff.worker.engines.{engine}.writing")


class Reimport(NamedTuple):
    module: Any
    params: Dict[str, Any]
    faults: List[ImporterFault]
    handed: Any
    """What TVM's own importer was given: an ONNX graph, or an importer's `Handover`."""
