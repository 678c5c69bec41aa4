"""The two calls that TVM's annotation pass makes of PyXIR, and what is recorded around them."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, Dict, List, Optional, Sequence

from partdiff.snapshot import Node, Remedy, RuleVerdict
from partdiff.worker.dpu.cycles import foresee_crash
from partdiff.worker.dpu.decision import Decision, decide
from partdiff.worker.dpu.layers import PyxirError
from partdiff.worker.dpu.targets import Target
from partdiff.worker.pipeline.call_sites import GraphReading
from partdiff.worker.pipeline.pipeline_run import Run


class Bridge:
    """Stands where TVM expects the `pyxir` package."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.dpu: str = run.options["dpu"]
        run.observer.checks = self.refusals
        self.frontend = SimpleNamespace(tvm=SimpleNamespace(from_relay=self._from_relay))

    def choose(self, module: Any, reading: GraphReading) -> Any:
        """An object like PyXIR's partitioned graph. It must call `record`."""
        raise NotImplementedError

    def target(self) -> Optional[Target]:
        """The model's limits for the DPU and the release of PyXIR in use, if it has any."""
        raise NotImplementedError

    def refusals(self, reading: GraphReading) -> Dict[int, List[RuleVerdict]]:
        """What the model says of another graph. Losing out to a larger island is no refusal."""
        target = self.target()
        try:
            decision = decide(reading.graph, target) if target else None
        except PyxirError:
            decision = None
        if decision is None:
            operators = (node for node in reading.graph.nodes if node.inputs)
            return {node.id: [RuleVerdict("no-rule", "modelled")] for node in operators}
        return {
            node: [verdict, *decision.further[node]]
            for node, verdict in decision.verdicts.items()
            if verdict.outcome != "accepted"
        }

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
