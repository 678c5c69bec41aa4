"""The two calls that TVM's annotation pass makes of PyXIR, and what is recorded around them."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, List, Sequence

from partdiff.snapshot import Node, Remedy
from partdiff.worker.dpu.cycles import foresee_crash
from partdiff.worker.dpu.decision import Decision
from partdiff.worker.pipeline.call_sites import GraphReading
from partdiff.worker.pipeline.pipeline_run import Run


class Bridge:
    """Stands where TVM expects the `pyxir` package."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.dpu: str = run.options["dpu"]
        self.frontend = SimpleNamespace(tvm=SimpleNamespace(from_relay=self._from_relay))

    def choose(self, module: Any, reading: GraphReading) -> Any:
        """An object like PyXIR's partitioned graph. It must call `record`."""
        raise NotImplementedError

    def partition(self, module: Any, targets: List[str]) -> Any:
        reading = self.run.observer.read(module)
        self.run.observer.assumptions.meet(reading.keys)
        return self.choose(module, reading)

    def record(self, reading: GraphReading, decision: Decision) -> None:
        for node, verdict in decision.verdicts.items():
            self.run.observer.give(reading, node, verdict, *decision.further.get(node, ()))
        crash = foresee_crash(reading.graph, decision)
        if crash:
            self.suspect(crash.trigger, crash.nodes, crash.remedies)

    def suspect(self, trigger: str, nodes: Sequence[Node], remedies: Sequence[Remedy]) -> None:
        names = [node.names[0] for node in nodes if node.names]
        self.run.journal.suspect(trigger, list(dict.fromkeys(names)), remedies)

    def _from_relay(self, module: Any, *_: Any, **__: Any) -> Any:
        return module
