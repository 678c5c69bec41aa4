"""Runs real PyXIR, and reads each layer's verdict from the graph that it returns.

PyXIR's checks say only yes or no. Where the model agrees, it gives the reason, as modelled.
"""

from __future__ import annotations

import importlib
import importlib.util
import re
from dataclasses import replace
from typing import Any, Dict, Optional, Set, Union

from partdiff.snapshot import INPUT, Graph, Node, RuleVerdict
from partdiff.worker.dpu.decision import Decision, decide
from partdiff.worker.dpu.layers import PyxirError
from partdiff.worker.dpu.targets import NEWEST, OLDEST, Target, find_target
from partdiff.worker.engines.relay.backends.vitis_ai.bridge import Bridge
from partdiff.worker.pipeline.call_sites import GraphReading
from partdiff.worker.pipeline.pipeline_run import Run
from partdiff.worker.process.failures import describe
from partdiff.worker.process.journal import Journal


def load(journal: Journal) -> Optional[Any]:
    if importlib.util.find_spec("pyxir") is None:
        return None
    try:
        importlib.import_module("pyxir.frontend.tvm")
    except Exception as error:
        journal.caveat(f"PyXIR is installed but does not load ({describe(error)[0]}).")
        return None
    return importlib.import_module("pyxir")


class RealPyxir(Bridge):
    def __init__(self, run: Run, pyxir: Any) -> None:
        super().__init__(run)
        self._pyxir, self._version = pyxir, str(pyxir.__version__)
        run.journal.version("pyxir", self._version)
        run.journal.fill(backend_label=f"vitis_ai {self.dpu} (PyXIR {self._version})")
        if self._version != run.options["pyxir"]:
            run.journal.caveat(
                f"The installed PyXIR {self._version} was run. The option "
                f"pyxir={run.options['pyxir']} applies only where PyXIR is absent."
            )

    def choose(self, module: Any, reading: GraphReading) -> Any:
        if self.run.request.assumed:
            raise NotImplementedError("real PyXIR cannot be made to take an operator")
        expected = self._expected(reading.graph)
        try:
            layers = self._pyxir.frontend.tvm.from_relay(module, self.run.params)
            chosen = self._pyxir.partition(layers, targets=[self.dpu])
        except Exception as error:
            if isinstance(expected, PyxirError) and isinstance(error, expected.kind):
                nodes = [expected.node] if expected.node else []
                self.suspect(str(expected), nodes, expected.remedies)
            raise
        model = expected if isinstance(expected, Decision) else Decision()
        self.record(reading, self._observed(reading, chosen, model))
        return chosen

    def target(self) -> Optional[Target]:
        numbers = [int(number) for number in re.findall(r"\d+", self._version)[:3]]
        return find_target(self.dpu, OLDEST if numbers <= [0, 3, 1] else NEWEST)

    def _expected(self, graph: Graph) -> Union[Decision, PyxirError, None]:
        target = self.target()
        if target is None:
            return None
        try:
            return decide(graph, replace(target, release=f"PyXIR {self._version}"))
        except PyxirError as error:
            return error

    def _observed(self, reading: GraphReading, chosen: Any, model: Decision) -> Decision:
        own: Dict[int, Any] = {}
        marked: Set[int] = set()
        for layer in chosen.get_layers():
            ids = layer.attrs["relay_id"] if "relay_id" in layer.attrs else []  # noqa: SIM401
            ids = [ids] if isinstance(ids, int) else list(ids)
            own.update(dict.fromkeys(ids, layer))
            marked.update(ids if layer.target == self.dpu else ())
        decision = Decision()
        for node, site in zip(reading.graph.nodes, reading.sites):
            if hash(site.expr) in marked:
                decision.kept.add(node.id)
            elif node.op != INPUT:
                verdict = self._verdict(node, own.get(hash(site.expr)))
                modelled = model.verdicts.get(node.id)
                if modelled and (modelled.outcome == "accepted") == (verdict.outcome == "accepted"):
                    verdict, decision.further[node.id] = modelled, model.further[node.id]
                decision.verdicts[node.id] = verdict
        return decision

    def _verdict(self, node: Node, layer: Any) -> RuleVerdict:
        checked = self._pyxir.TargetRegistry().get_supported_op_check_names(self.dpu)
        if layer is None or node.op == "transpose" or layer.type[0] not in checked:
            reason = f"PyXIR {self._version} has no rule for {node.op} on {self.dpu}"
            return RuleVerdict("no-rule", "observed", reason=reason)
        if self.dpu in layer.targets:
            reason = "PyXIR keeps only its largest island"
            return RuleVerdict("accepted", "observed", "PyXIR largest island", reason)
        reason = f"the {layer.type[0]} check of PyXIR {self._version} said no"
        return RuleVerdict("refused", "observed", f"PyXIR {layer.type[0]}", reason)
