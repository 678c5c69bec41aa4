"""Gathers what a backend's rules said, and hangs it on the nodes that stayed on the host."""

from __future__ import annotations

import dataclasses
from typing import Any, Callable, Dict, Hashable, List, Optional, Sequence, Set, Tuple

from partdiff.snapshot import INPUT, Graph, Node, RuleVerdict
from partdiff.worker.checks.clause import explain_refusal
from partdiff.worker.checks.patterns import PatternIndex, Shape
from partdiff.worker.checks.trace import Activation, run_traced


class Verdicts:
    """Call sites are known by a key that the engine keeps stable while it partitions."""

    def __init__(self) -> None:
        self.sees_every_rule = False
        """Set once the engine knows that a node without a rule has none."""
        self.ops_with_rule: Set[str] = set()
        self._refusals: List[Tuple[Hashable, str, Optional[Activation]]] = []
        self._given: List[Tuple[Hashable, RuleVerdict, Sequence[Hashable]]] = []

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

    def give(self, node: int, attempt: RuleVerdict, keys: Sequence[Hashable]) -> None:
        """Add a verdict that was reached on some graph whose nodes have these keys."""
        self._given.append((keys[node], attempt, keys))

    def attach(
        self,
        graph: Graph,
        keys: Sequence[Hashable],
        patterns: Sequence[Tuple[str, Sequence[Shape]]],
    ) -> None:
        sites: Dict[Hashable, List[Node]] = {}
        for node, key in zip(graph.nodes, keys):
            sites.setdefault(key, []).append(node)
        for key, attempt, source_keys in self._given:
            for node in sites.get(key, ()):
                _add(node, _renumbered(attempt, source_keys, sites))
        index = PatternIndex(graph, patterns)
        for key, rule, activation in self._refusals:
            for root in sites.get(key, ()):
                covers = index.covered(rule, root)
                members = [graph.nodes[member] for member in covers]
                if any(member.region is None for member in members):
                    attempt = dataclasses.replace(explain_refusal(rule, activation), covers=covers)
                    for member in members:
                        _add(member, attempt)
        for node in graph.nodes:
            if node.region is None and node.op != INPUT and not node.attempts:
                if index.mentions(node.op) and not node.composite:
                    node.attempts.append(index.nearest_miss(node))
                elif self._has_no_rule(node):
                    reason = f"no pattern or rule covers {node.op}"
                    node.attempts.append(RuleVerdict("no-rule", "observed", reason=reason))

    def _has_no_rule(self, node: Node) -> bool:
        return self.sees_every_rule and not node.composite and node.op not in self.ops_with_rule


def _add(node: Node, attempt: RuleVerdict) -> None:
    """A refusal of an operator that was offloaded anyway is noise, and so is a repeat."""
    said = {(known.location, known.reason) for known in node.attempts}
    if node.region is None and (attempt.location, attempt.reason) not in said:
        node.attempts.append(attempt)


def _renumbered(
    attempt: RuleVerdict, keys: Sequence[Hashable], sites: Dict[Hashable, List[Node]]
) -> RuleVerdict:
    def number(old: Optional[int]) -> Optional[int]:
        return sites[keys[old]][0].id if old is not None and keys[old] in sites else None

    covers = [new for new in map(number, attempt.covers) if new is not None]
    return dataclasses.replace(attempt, covers=covers, stopped_at=number(attempt.stopped_at))
