"""Listens to a backend's checks: pattern callbacks and `target.*` operator attributes."""

from __future__ import annotations

from typing import Any, Callable, Dict, List, Optional, Set, Tuple

import tvm
from tvm import relay

from partdiff.snapshot import Aspect, RuleVerdict
from partdiff.worker.checks.advice import advised
from partdiff.worker.checks.assumptions import Assumptions
from partdiff.worker.checks.clause import explain_refusal
from partdiff.worker.checks.quantisation import INTEGER_LAYERS
from partdiff.worker.checks.trace import Activation, run_traced
from partdiff.worker.checks.verdicts import Verdicts
from partdiff.worker.engines.relay import speedups
from partdiff.worker.engines.relay.call_sites import RelayWalk, leaves
from partdiff.worker.engines.relay.pattern_shapes import RelayPatternShapes
from partdiff.worker.engines.relay.reader import RelayReader
from partdiff.worker.pipeline.call_sites import GraphReading
from partdiff.worker.process.patches import Patch

_MERGE = Patch("tvm.relay.transform._ffi_api:MergeComposite", "listen to the checks of patterns")
_ANNOTATE = Patch("tvm.relay.transform._ffi_api:AnnotateTarget", "learn which targets to listen to")
_PARTITION = Patch("tvm.relay.dataflow_pattern:ffi.partition", "listen to a lone pattern's check")

Checks = Callable[[GraphReading], Dict[int, List[RuleVerdict]]]
"""A backend's rules. For any graph: the nodes that it would not take, with the reasons."""


class RelayObserver:
    def __init__(self) -> None:
        self.reader = RelayReader({}, {})
        self.assumptions = Assumptions()
        self.checks: Checks = self._refusals
        """A backend that chooses operators by itself puts its own here."""
        self._pattern_checks: List[Tuple[str, Any, Any]] = []
        self._operator_checks: Dict[str, List[Tuple[str, Any]]] = {}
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

        merge_composite = speedups.merge_composite(merge_composite, partition)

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
                    self._operator_checks.setdefault(name, []).append((key, check))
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
        self._look_past_faulty_patterns(reading)
        if self._pruned and outlined is not None:
            pruned = self._pruned_sites(outlined)
            for node, key in zip(reading.graph.nodes, reading.keys):
                if key in pruned:
                    node.attempts.append(pruned[key])

    def _look_past_faulty_patterns(self, reading: GraphReading) -> None:
        """A pattern with the wrong number of operands never gets to its check, which may refuse."""
        for node, site in zip(reading.graph.nodes, reading.sites):
            faulty = {each.rule for each in node.attempts if each.aspect is Aspect.ARITY}
            for name, _, check in self._pattern_checks if faulty else ():
                if name in faulty:
                    # Only attributes are as the check would have seen them. Operands may not be.
                    said = _said(name, check, site.expr)
                    node.further += [each for each in said if each.subject in node.attrs]

    def _refusals(self, reading: GraphReading) -> Dict[int, List[RuleVerdict]]:
        """What the patterns and attributes that the pipeline has used say of another graph."""
        found = {}
        for node, site in zip(reading.graph.nodes, reading.sites):
            if not node.inputs:
                continue
            rules = [
                (n, check) for n, shape, check in self._pattern_checks if shape.match(site.expr)
            ]
            answers = [_said(*rule, site.expr) for rule in [*rules, *self._attributes(node.op)]]
            if all(answers):
                found[node.id] = answers[0] if answers else [RuleVerdict("no-rule", "observed")]
        return found

    def _attributes(self, name: str) -> List[Tuple[str, Any]]:
        """An operator's `target.*` checks, without the wrappers that listen to them."""
        op, keys = tvm.ir.Op.get(name), [f"target.{target}" for target in self._targets]
        registered = [(key, op.get_attr(key)) for key in keys if op.has_attr(key)]
        return self._operator_checks.get(name) or [each for each in registered if each[1]]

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
        self._pattern_checks.append((str(name), pattern, check))
        return self._verdicts.watched(str(name), check, self._key)

    def _lenient(self, check: Optional[Callable[[Any], Any]]) -> Callable[[Any], Any]:
        return lambda call: self.assumptions.cover(self._key(call)) or bool(check and check(call))

    def _key(self, expr: Any) -> Optional[int]:
        if self._walk is None:
            self._walk = RelayWalk(self.reader.keys)
        outputs = leaves(self._walk.value(expr))
        return outputs[0].site.key if outputs else None


def _said(rule: str, check: Callable[[Any], Any], call: Any) -> List[RuleVerdict]:
    """The refusals of one check. A check that fails on a call has not accepted it."""
    try:
        accepted, activation = run_traced(check, call)
    except Exception:
        return [RuleVerdict("unmatched", "observed", rule)]
    return [] if accepted else list(map(advised, explain_refusal(rule, activation)))
