"""Gathers what a backend's rules said, and hangs it on the nodes that stayed on the host."""

from __future__ import annotations

import dataclasses
from typing import Any, Callable, Dict, Hashable, List, Optional, Sequence, Set, Tuple

from partdiff.snapshot import INPUT, Graph, Node, RuleVerdict
from partdiff.worker.checks.advice import advised, name_activations, name_unfolded, news
from partdiff.worker.checks.clause import explain_refusal
from partdiff.worker.checks.patterns import PatternIndex
from partdiff.worker.checks.quantisation import name_the_scheme
from partdiff.worker.checks.shapes import Shape
from partdiff.worker.checks.trace import Activation, run_traced


class Verdicts:
    """Call sites are known by a key that the engine keeps stable while it partitions."""

    def __init__(self) -> None:
        self.sees_every_rule = False
        """Set once the engine knows that a node without a rule has none."""
        self.ops_with_rule: Set[str] = set()
        self._refusals: List[Tuple[Hashable, str, Optional[Activation]]] = []
        self._given: List[Tuple[Hashable, Sequence[RuleVerdict], Sequence[Hashable]]] = []

    def watched(
        self, rule: str, check: Callable[[Any], Any], key_of: Callable[[Any], Hashable]
    ) -> Callable[[Any], Any]:
        """The same check, with its refusals noted against the key of what it was shown."""

        def watch(candidate: Any) -> Any:
            verdict, activation = run_traced(check, candidate)
            if not verdict:
                self._refusals.append((key_of(candidate), rule, activation))
            return verdict

        return watch

    def give(self, node: int, said: Sequence[RuleVerdict], keys: Sequence[Hashable]) -> None:
        """Add a verdict, and any later refusals, from some graph whose nodes have these keys."""
        self._given.append((keys[node], said, keys))

    def attach(
        self,
        graph: Graph,
        keys: Sequence[Hashable],
        patterns: Sequence[Tuple[str, Sequence[Shape]]],
    ) -> None:
        sites: Dict[Hashable, List[Node]] = {}
        for node, key in zip(graph.nodes, keys):
            sites.setdefault(key, []).append(node)
        for key, said, source_keys in self._given:
            for node in sites.get(key, ()):
                _add(node, [advised(_renumbered(each, source_keys, sites)) for each in said])
        index = PatternIndex(graph, patterns)
        self._attach_refusals(graph, sites, index)
        for node in graph.nodes:
            if node.region is None and node.op != INPUT and not node.attempts:
                if index.mentions(node.op) and not node.composite:
                    node.attempts.append(index.nearest_miss(node, self._has_no_rule(node)))
                elif self._has_no_rule(node):
                    reason = f"the backend has no rule for {node.op}"
                    node.attempts.append(RuleVerdict("no-rule", "observed", reason=reason))
        name_unfolded(graph)
        name_activations(graph)
        if self.sees_every_rule and not self._given:
            name_the_scheme(graph, lambda op: op in self.ops_with_rule or index.mentions(op))

    def _attach_refusals(
        self, graph: Graph, sites: Dict[Hashable, List[Node]], index: PatternIndex
    ) -> None:
        explained: Dict[Hashable, List[RuleVerdict]] = {}
        for key, rule, activation in self._refusals:
            for root in sites.get(key, ()):
                covers = index.covered(rule, root)
                members = [graph.nodes[member] for member in covers]
                if all(member.region is not None for member in members):
                    continue
                alike = rule, _path(activation), tuple(_looks(graph, each) for each in members)
                if alike not in explained:
                    explained[alike] = list(map(advised, explain_refusal(rule, activation)))
                for member in members:
                    _add(member, [dataclasses.replace(v, covers=covers) for v in explained[alike]])

    def _has_no_rule(self, node: Node) -> bool:
        return self.sees_every_rule and not node.composite and node.op not in self.ops_with_rule


def _path(activation: Optional[Activation]) -> Hashable:
    return activation and (activation.code, *activation.lines, *map(_path, activation.calls))


def _looks(graph: Graph, node: Node) -> Hashable:
    """What a check can see of an operator, short of its weights."""
    operands = [
        (o.type, o.value, o.unbound, o.node is not None and graph.nodes[o.node].op)
        for o in node.inputs
    ]
    return node.op, repr(node.attrs), node.type, *operands


def _add(node: Node, said: Sequence[RuleVerdict]) -> None:
    """A refusal of an operator that was offloaded anyway is noise, and so is a repeat."""
    if node.region is not None:
        return
    attempt, *later = said
    # The narrowest rule asks least of an operator. A rules file gives its refusals one by one.
    first = min([*node.attempts, attempt], key=lambda known: len(known.covers))
    if first is attempt:
        node.further = news(attempt, later)
    elif not attempt.location and attempt.covers == first.covers:
        node.further = news(first, [*node.further, *said])
    if (attempt.location, attempt.reason) not in {(a.location, a.reason) for a in node.attempts}:
        node.attempts.append(attempt)


def _renumbered(
    attempt: RuleVerdict, keys: Sequence[Hashable], sites: Dict[Hashable, List[Node]]
) -> RuleVerdict:
    def number(old: Optional[int]) -> Optional[int]:
        return sites[keys[old]][0].id if old is not None and keys[old] in sites else None

    covers = [new for new in map(number, attempt.covers) if new is not None]
    return dataclasses.replace(attempt, covers=covers, stopped_at=number(attempt.stopped_at))
