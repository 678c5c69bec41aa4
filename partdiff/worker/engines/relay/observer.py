"""Listens to a backend's checks: pattern callbacks and `target.*` operator attributes."""

from __future__ import annotations

from typing import Any, Callable, Dict, List, Optional, Set, Tuple

import tvm
from tvm import relay

from partdiff.snapshot import RuleVerdict
from partdiff.worker.checks.advice import advised
from partdiff.worker.checks.assumptions import Assumptions
from partdiff.worker.checks.clause import explain_refusal
from partdiff.worker.checks.quantisation import INTEGER_LAYERS
from partdiff.worker.checks.trace import Activation, run_traced
from partdiff.worker.checks.verdicts import Verdicts
from partdiff.worker.engines.relay.call_sites import RelayWalk, leaves
from partdiff.worker.engines.relay.pattern_shapes import RelayPatternShapes
from partdiff.worker.engines.relay.reader import RelayReader
from partdiff.worker.pipeline.call_sites import GraphReading
from partdiff.worker.process.patches import Patch

_MERGE = Patch("tvm.relay.transform._ffi_api:MergeComposite", "listen to the checks of patterns")
_ANNOTATE = Patch("tvm.relay.transform._ffi_api:AnnotateTarget", "learn which targets to listen to")
_PARTITION = Patch("tvm.relay.dataflow_pattern:ffi.partition", "listen to a lone pattern's check")


class RelayObserver:
    def __init__(self) -> None:
        self.reader = RelayReader({}, {})
        self.assumptions = Assumptions()
        self._verdicts = Verdicts()
        self._walk: Optional[RelayWalk] = None
        self._patterns: List[Tuple[str, Any]] = []
        self._targets: List[str] = []
        self._watched: Set[Tuple[str, str]] = set()
        self._pruned: Dict[str, Tuple[str, Optional[Activation]]] = {}

    def install(self) -> None:
        """Hook the constructors. A user's file may build its passes as soon as it is loaded."""
        merge_composite, annotate_target = _MERGE.current(), _ANNOTATE.current()
        partition = _PARTITION.current()

        def merge(names: List[str], patterns: List[Any], *checks: Any) -> Any:
            watched = [self._watch_pattern(*row) for row in zip(names, patterns, checks)]
            return merge_composite(names, patterns, *watched)

        def annotate(targets: List[str], *rest: Any) -> Any:
            self._targets += [str(target) for target in targets]
            return annotate_target(targets, *rest)

        def partition_one(pattern: Any, expr: Any, attrs: Any, check: Any) -> Any:
            name = str((attrs or {}).get("Composite", "a pattern"))
            return partition(pattern, expr, attrs, self._watch_pattern(name, pattern, check))

        _MERGE.apply(merge)
        _ANNOTATE.apply(annotate)
        _PARTITION.apply(partition_one)

    def before_annotation(self, module: Any, present: List[str]) -> None:
        """Operator attributes are looked up when AnnotateTarget runs, so they are wrapped then."""
        self._verdicts.sees_every_rule = True
        walk = RelayWalk(self.reader.keys, module)
        self.assumptions.meet(site.key for site in walk.sites)
        assumed = {site.op for site in walk.sites if self.assumptions.cover(site.key)}
        for name in dict.fromkeys([*present, *INTEGER_LAYERS]):
            op = tvm.ir.Op.get(name)
            for key in (f"target.{target}" for target in self._targets):
                check = op.get_attr(key) if op.has_attr(key) else None
                if (check is None and name not in assumed) or (name, key) in self._watched:
                    continue
                self._watched.add((name, key))
                if check is not None:
                    self._verdicts.ops_with_rule.add(name)
                    op.reset_attr(key)
                    check = self._verdicts.watched(key, check, self._key)
                tvm.ir.register_op_attr(name, key, self._lenient(check) if assumed else check)

    def read(self, module: Any) -> GraphReading:
        """The typed module as a Graph, for a backend that chooses operators by itself."""
        return self.reader.read(module)

    def give(self, reading: GraphReading, node: int, *said: RuleVerdict) -> None:
        """Add such a backend's verdict on one node of `reading`, and any later refusals."""
        self._verdicts.give(node, said, reading.keys)

    def watch_pruning(self, check: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a function that decides on a region, given its body as the last argument."""

        def watch(*arguments: Any) -> Any:
            verdict, activation = run_traced(check, *arguments)
            # Later passes rebuild the body, but a region's parameters keep their unique names.
            for parameter in relay.analysis.free_vars(arguments[-1]) if not verdict else ():
                self._pruned[str(parameter.name_hint)] = check.__name__, activation
            return verdict

        return watch

    def judged(self, annotated: Optional[Any], final: GraphReading) -> GraphReading:
        """The graph that the rules saw: the final one, unless it was changed after they ran.

        PartitionGraph itself may change it, since it calls each compiler's `optimize` hook.
        """
        if annotated is None:
            return final
        walk = RelayWalk(self.reader.keys, annotated)
        then = {(s.key, s.place.region is None) for s in walk.sites if s.operands}
        now = {(k, n.region is None) for k, n in zip(final.keys, final.graph.nodes) if n.inputs}
        return final if then == now else self.read(relay.transform.InferType()(annotated))

    def attach(self, reading: GraphReading, outlined: Optional[Any]) -> None:
        """Explain each host node of the judged graph, and each node of a pruned region."""
        shapes = RelayPatternShapes()
        patterns = [(name, shapes.of(pattern)) for name, pattern in self._patterns]
        if shapes.open_ended:
            self._verdicts.sees_every_rule = False
        self.assumptions.mark(reading.graph, reading.keys)
        self._verdicts.attach(reading.graph, reading.keys, patterns)
        if self._pruned and outlined is not None:
            pruned = self._pruned_sites(outlined)
            for node, key in zip(reading.graph.nodes, reading.keys):
                if key in pruned:
                    node.attempts.append(pruned[key])

    def _pruned_sites(self, outlined: Any) -> Dict[int, RuleVerdict]:
        reasons = {}
        for variable, function in outlined.functions.items():
            parameters = [str(parameter.name_hint) for parameter in function.params]
            if parameters and parameters[0] in self._pruned:
                attempt = advised(explain_refusal(*self._pruned[parameters[0]])[0])
                attempt.outcome = "accepted"
                attempt.reason = f"the backend gives up the region, since {attempt.reason}"
                reasons[str(variable.name_hint)] = attempt
        walk = RelayWalk(self.reader.keys, outlined)
        regions = [(s.key, s.place.region) for s in walk.sites]
        names = {key: walk.regions[region].name for key, region in regions if region is not None}
        return {key: reasons[name] for key, name in names.items() if name in reasons}

    def _watch_pattern(self, name: str, pattern: Any, check: Any) -> Any:
        self._patterns.append((str(name), pattern))
        return self._verdicts.watched(str(name), check, self._key)

    def _lenient(self, check: Optional[Callable[[Any], Any]]) -> Callable[[Any], Any]:
        return lambda call: self.assumptions.cover(self._key(call)) or bool(check and check(call))

    def _key(self, expr: Any) -> Optional[int]:
        if self._walk is None:
            self._walk = RelayWalk(self.reader.keys)
        outputs = leaves(self._walk.value(expr))
        return outputs[0].site.key if outputs else None
