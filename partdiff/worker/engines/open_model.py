"""What the server calls: import one model, then partition or run it any number of times."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from partdiff.protocol.requests import ModelRequest, PipelineRequest
from partdiff.protocol.submodels import Cutter, SubmodelPipeline
from partdiff.protocol.writing import SLIM
from partdiff.snapshot import Graph
from partdiff.worker.engines import failed_imports
from partdiff.worker.engines.numeric_tasks import NumericTasks
from partdiff.worker.frontends.faults import NodeImportError
from partdiff.worker.frontends.onnx import slimming
from partdiff.worker.process.journal import Journal
from partdiff.worker.process.second_model import Aside
from partdiff.worker.submodels import as_request, cutter_for_onnx


class OpenModel(NumericTasks):
    """The base of each engine's `Model`, which hooks TVM before this imports."""

    def __init__(self, request: ModelRequest, journal: Journal) -> None:
        self._request, self._journal = request, journal
        if not request.unimported:
            self._open(request, journal)

    def partition(self, request: PipelineRequest, journal: Journal) -> None:
        """Run the pipeline and fill in the Snapshot."""
        if isinstance(request, SubmodelPipeline):
            submodel = self.cutter().cut(request.submodel)
            self._open(as_request(submodel, self._request, journal), journal)
        if SLIM in request.settings.before and not self._request.slim:
            self._open(replace(self._request, slim=True, stored_import=""), journal)
        self._partition(request, journal)

    def cutter(self) -> Cutter:
        return cutter_for_onnx(self._request, self._journal, self.engine.title)

    def _open(self, request: ModelRequest, journal: Journal) -> None:
        def import_aside(other: ModelRequest) -> Any:
            return self._import(other, Aside(journal))

        try:
            self._request, imported = request, self._import(request, journal)
        except NodeImportError as error:
            raise failed_imports.explained(error, request, import_aside) from None
        slimming.offer(request, journal, import_aside)
        journal.fill(imported=self._hold(imported))

    def _import(self, request: ModelRequest, journal: Journal) -> Any:
        raise NotImplementedError

    def _hold(self, imported: Any) -> Graph:
        """Keep what `_import` gave for the runs to come, and read it."""
        raise NotImplementedError

    def _partition(self, request: PipelineRequest, journal: Journal) -> None:
        raise NotImplementedError
