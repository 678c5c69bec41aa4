"""What a backend's pipeline is given, and what is added to its verdicts afterwards."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Dict, Mapping

from partdiff import catalog
from partdiff.codegen.pipeline import pipeline_source
from partdiff.protocol.requests import PipelineRequest
from partdiff.snapshot import Graph
from partdiff.worker.process import user_code
from partdiff.worker.process.journal import Journal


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


def partition(run: Run, set_up: Mapping[str, Callable[[Run], None]]) -> Any:
    """Run a user's function, or a listed backend by the very code that a script holds for it.

    `set_up` has what some backends need first, so that they can be observed.
    """
    if catalog.is_function(run.backend):
        return user_code.call(run.backend, run.module, run.params, run.options)
    if not run.backend:
        return run.module
    if run.backend in set_up:
        set_up[run.backend](run)
    namespace: Dict[str, Any] = {"__name__": "partition"}
    exec(compile(pipeline_source(run.request.settings), "<partition>", "exec"), namespace)
    return namespace["pipeline"](run.module, run.params)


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
