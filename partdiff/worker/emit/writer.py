"""What `partdiff fix` needs of the worker that holds TVM: a script, or a trace for an ONNX file."""

from __future__ import annotations

import importlib
from dataclasses import dataclass, replace
from typing import Any, Callable, Dict, List

from partdiff.protocol.events import Event, Learned
from partdiff.protocol.requests import ModelRequest
from partdiff.protocol.writing import TraceSteps, WriteScript, WrittenScript
from partdiff.snapshot import ImporterFault
from partdiff.worker.emit import Reimport, UnwritableError, engine_part
from partdiff.worker.process.journal import Journal


class _FaultCollector(Journal):
    def __init__(self) -> None:
        super().__init__(-1)
        self.found: List[ImporterFault] = []

    def send(self, event: Event) -> None:
        self.found += event.part.importer_faults if isinstance(event, Learned) else []


@dataclass
class Writer:
    engine: str
    request: ModelRequest
    module: Any
    params: Dict[str, Any]
    importer: Callable[[ModelRequest, Journal], Any]

    def trace(self, task: TraceSteps) -> str:
        from partdiff.worker.emit import tracing  # other formats need no onnx

        return tracing.trace(task, self)

    def script(self, task: WriteScript) -> WrittenScript:
        from partdiff.worker.emit.script import building

        try:
            return building.write(task, self)
        except UnwritableError as error:
            return WrittenScript(str(error))

    def import_onnx(self) -> Reimport:
        """Import the model again, to learn which graph the importer is handed."""
        patch, journal, graphs = engine_part(self.engine).FROM_ONNX, _FaultCollector(), []
        stock = patch.current()

        def from_onnx(importer: Any, graph: Any, *rest: Any, **named: Any) -> Any:
            result = stock(importer, graph, *rest, **named)
            graphs.append(graph)  # only now, so that it comes after the graphs within it
            return result

        with patch.applied(from_onnx):
            imported = self.importer(
                replace(self.request, stored_import="", to_be_saved=True), journal
            )
        return Reimport(imported.module, getattr(imported, "params", {}), journal.found, graphs[-1])

    def handover(self) -> Any:
        """For the other formats."""
        kind = "tflite_model" if self.request.format == "tflite" else "frozen_graph"
        importer = importlib.import_module(
            f"partdiff.worker.engines.{self.engine}.importers.{kind}"
        )
        return importer.handover(self.request, _FaultCollector())
