"""Answers TVM's annotation pass from the model of PyXIR."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, Optional

from tvm import relay

from partdiff.engines.relay.backends import PYXIR
from partdiff.snapshot import Graph
from partdiff.worker.dpu.decision import Decision, decide
from partdiff.worker.dpu.layers import PyxirError
from partdiff.worker.dpu.targets import NEWEST, RECORDED, Target, find_target
from partdiff.worker.engines.relay.backends.vitis_ai.bridge import Bridge
from partdiff.worker.pipeline.call_sites import GraphReading
from partdiff.worker.pipeline.pipeline_run import Run

_UPGRADE = PYXIR.set_to(NEWEST)


class ModelledPyxir(Bridge):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._version: str = run.options["pyxir"]
        label = f"vitis_ai {self.dpu} (PyXIR {self._version}, modelled)"
        run.journal.fill(evidence="modelled", backend_label=label)
        run.journal.applied("a model of PyXIR's choice of operators")
        if self.dpu not in RECORDED[self._version]:
            run.journal.caveat(
                f"The model of PyXIR {self._version} on {self.dpu} follows PyXIR's source, but "
                "was never checked against recorded results."
            )

    def target(self) -> Optional[Target]:
        return find_target(self.dpu, self._version)

    def choose(self, module: Any, reading: GraphReading) -> Any:
        cover = self.run.observer.assumptions.cover
        self._assumed = {number for number, key in enumerate(reading.keys) if cover(key)}
        newer = self._newer_decision(reading.graph)
        try:
            decision = self._decide(reading.graph, self._version)
        except PyxirError as error:
            remedies = error.remedies + ([_UPGRADE] if newer else [])
            self.suspect(str(error), [error.node] if error.node else [], remedies)
            raise error.kind(f"PyXIR {self._version} would raise here (modelled)") from None
        for node, verdict in decision.verdicts.items() if newer else ():
            later = newer.verdicts.get(node) if newer else None
            if verdict.outcome != "accepted" and (later is None or later.outcome == "accepted"):
                verdict.remedies.insert(0, _UPGRADE)
        self.record(reading, decision)
        calls = [reading.sites[node].expr for node in decision.kept]
        tuples = [arg for call in calls for arg in call.args if isinstance(arg, relay.Tuple)]
        layer = SimpleNamespace(target=self.dpu, attrs={"relay_id": [*map(hash, calls + tuples)]})
        return SimpleNamespace(get_layers=lambda: [layer])

    def _decide(self, graph: Graph, version: str) -> Decision:
        target = find_target(self.dpu, version)
        if target is None:
            advice = f"PyXIR {version} does not know {self.dpu}. Use PyXIR {NEWEST}."
            raise PyxirError(ValueError, None, advice)
        return decide(graph, target, self._assumed)

    def _newer_decision(self, graph: Graph) -> Optional[Decision]:
        try:
            return None if self._version == NEWEST else self._decide(graph, NEWEST)
        except PyxirError:
            return None
