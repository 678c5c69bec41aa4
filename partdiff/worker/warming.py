"""Work that every run would repeat in its own fork, done once before forking.

Nothing here changes a result, or runs a user's code. What fails is left for the run to report.
"""

from __future__ import annotations

import contextlib
import importlib
import sys

from partdiff import catalog
from partdiff.catalog import spellings
from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot import Settings
from partdiff.worker.checks import source
from partdiff.worker.frontends.onnx import light_ir
from partdiff.worker.pipeline.prepare import prepare_source
from partdiff.worker.process import own_python


def for_model(engine: str, request: ModelRequest) -> None:
    with contextlib.suppress(Exception):
        catalog.rewrites(engine)
        spellings.by_root(engine)
        if request.format == "onnx":
            importlib.import_module("onnx")
            if not own_python.is_another():
                light_ir.load()
                importlib.import_module("partdiff.worker.frontends.onnx.workarounds.importing")


def for_run(settings: Settings) -> None:
    rewrites = catalog.rewrites(settings.engine)
    ours = [step for step in settings.before if catalog.split_step(step)[0] in rewrites]
    with contextlib.suppress(Exception):
        prepare_source(settings.engine, ours)
        package = catalog.find_engine(settings.engine).backends_package
        source.parse(sys.modules[f"{package}.{settings.backend}"].__file__)
