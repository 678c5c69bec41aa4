"""Listens to the checks of every pattern that is given to FuseOpsByPattern."""

from __future__ import annotations

from typing import Any, List, Optional, Tuple

import tvm
from tvm import relax

from partdiff.snapshot import INPUT, Node, Remedy, RuleVerdict, Step
from partdiff.worker.checks.assumptions import Assumptions
from partdiff.worker.checks.verdicts import Verdicts
from partdiff.worker.engines.relax.call_sites import CALL_TIR, RelaxWalk, leaves
from partdiff.worker.engines.relax.pattern_shapes import RelaxPatternShapes
from partdiff.worker.engines.relax.values import address
from partdiff.worker.pipeline.call_sites import GraphReading
from partdiff.worker.process.patches import Patch

_FUSE = Patch("tvm.relax.transform._ffi_api:FuseOpsByPattern", "listen to the checks of patterns")


class RelaxObserver:
    def __init__(self) -> None:
        self.fusing: Optional[RelaxWalk] = None
        """The module as the running FuseOpsByPattern found it."""
        self.assumptions = Assumptions()
        self._verdicts = Verdicts()
        self._patterns: List[Tuple[str, Any]] = []

    def install(self) -> None:
        """Hook the constructor. A user's file may build its passes as soon as it is loaded."""
        fuse = _FUSE.current()
        _FUSE.apply(lambda patterns, *rest: fuse(self._listened_to(patterns), *rest))

    def before_fusing(self, walk: RelaxWalk) -> None:
        self.fusing = walk
        self.assumptions.meet(site.key for site in walk.sites)

    def attach(self, reading: GraphReading) -> None:
        """Explain each host node of the graph that the patterns saw."""
        if self.fusing is None:
            return
        shapes = RelaxPatternShapes()
        patterns = [(name, shapes.of_root(pattern)) for name, pattern in self._patterns]
        self._verdicts.sees_every_rule = not shapes.open_ended
        self.assumptions.mark(reading.graph, reading.keys)
        self._verdicts.attach(reading.graph, reading.keys, patterns)
        for node, site in zip(reading.graph.nodes, reading.sites):
            if node.region is not None or node.op == INPUT:
                continue
            if node.composite:
                reason = "it was fused, but no function around it has the attribute Codegen"
                node.attempts = [RuleVerdict("accepted", "observed", node.composite, reason)]
            elif not site.place.in_dataflow:
                reason = "it is outside any dataflow block, and patterns are tried only inside"
                remedies: List[Remedy] = [Step("ConvertToDataflow")]
                node.attempts = [
                    RuleVerdict("unmatched", "observed", "", reason, "dataflow", remedies=remedies)
                ]
            elif node.op == CALL_TIR:
                _name_the_kernel(node)

    def _listened_to(self, patterns: Any) -> List[Any]:
        watched = list(map(self._watch, patterns))
        if not (watched and self.assumptions.numbers):
            return watched
        name = f"{str(watched[0].name).partition('.')[0]}.assumed"
        anything = relax.dpl.CallPattern(relax.dpl.wildcard(), [], varg_default_wildcard=True)
        return [*watched, relax.transform.FusionPattern(name, anything, {}, self._is_assumed)]

    def _is_assumed(self, context: Any) -> bool:
        primitive = isinstance(context.matched_expr.op, tvm.ir.Op)
        return primitive and self.assumptions.cover(self._key(context))

    def _watch(self, entry: Any) -> Any:
        self._patterns.append((str(entry.name), entry.pattern))
        if entry.check is None:
            return entry
        check = self._verdicts.watched(str(entry.name), entry.check, self._key)
        return relax.transform.FusionPattern(
            entry.name, entry.pattern, entry.annotation_patterns, check, entry.attrs_getter
        )

    def _key(self, context: Any) -> Optional[int]:
        """A call keeps its variable for as long as no pattern has taken it."""
        variable = address(context.value_to_bound_var[context.matched_expr])
        outputs = leaves(self.fusing.bound.get(variable, [])) if self.fusing else []
        return outputs[0].site.key if outputs else None


def _name_the_kernel(node: Node) -> None:
    """Patterns for other kernels may have been tried, but the lowering is what matters."""
    kernel = node.attrs.get("computes") or node.attrs["kernel"]
    maker = "the importer" if "computes" in node.attrs else "a pass"
    reason = f"{maker} lowered {kernel} to a TIR kernel, which no pattern took"
    refusals = [attempt for attempt in node.attempts if attempt.outcome == "refused"]
    node.attempts = [RuleVerdict("no-rule", "observed", "", reason), *refusals]
