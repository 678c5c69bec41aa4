"""What a backend's pipeline is given, and what is added to its verdicts afterwards."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Dict, Mapping

from partdiff import catalog
from partdiff.catalog.requests import PipelineRequest
from partdiff.snapshot import Graph
from partdiff.worker import user_code
from partdiff.worker.journal import Journal


@dataclass
class Run:
    module: Any
    params: Any
    request: PipelineRequest
    journal: Journal
    observer: Any
    """The engine's observer of checks, to which a backend may add verdicts of its own."""

    @property
    def backend(self) -> str:
        return self.request.settings.backend

    @property
    def options(self) -> Dict[str, Any]:
        return self.request.settings.options


Pipeline = Callable[[Run], Any]


def partition(run: Run, special: Mapping[str, Pipeline], stock: Pipeline) -> Any:
    if catalog.is_function(run.backend):
        return user_code.call(run.backend, run.module, run.params, run.options)
    return special.get(run.backend, stock)(run) if run.backend else run.module


def suggest_remedies(graph: Graph, run: Run) -> None:
    """Only a worker knows the rewrites that plugins have added."""
    settings = run.request.settings
    run.journal.fill(added_rewrites={r.name: r.summary for r in catalog.ADDED_REWRITES.values()})
    backend = catalog.backends(settings.engine).get(settings.backend)
    for node in graph.nodes:
        for verdict in node.attempts:
            found = [*verdict.remedies, *(backend.flips(verdict, settings) if backend else ())]
            if verdict.outcome != "accepted":
                found += catalog.steps_against(settings.engine, graph, node, verdict)
                for later in node.further:
                    found += catalog.steps_against(settings.engine, graph, node, later)
            verdict.remedies = list(dict.fromkeys(found))
