"""Which finding follows from which."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding
from partdiff.snapshot import INPUT

NodeSets = Sequence[set[int]]
"""A finding is a consequence if other findings blame a node of each of these sets."""


def linked(findings: Sequence[Finding], follows_from: Mapping[str, NodeSets]) -> list[Finding]:
    """The findings, with each that follows from others made their consequence.

    This goes by the graph alone. Experiments then confirm these links, or correct them.
    """
    blaming: dict[int, list[str]] = {}  # for each node, the findings that blame it
    for finding in findings:
        if finding.role != "advice":
            for node in finding.node_ids:
                blaming.setdefault(node, []).append(finding.id)

    causes: dict[str, list[str]] = {}

    def roots_at(nodes: set[int]) -> set[str]:
        blamers = (each for node in nodes for each in blaming.get(node, ()))
        return {root for each in blamers for root in _roots(each, causes)}

    for finding in findings:
        found = [roots_at(nodes) - {finding.id} for nodes in follows_from.get(finding.id, ())]
        if found and all(found):
            causes[finding.id] = sorted(set().union(*found))

    result = []
    for finding in findings:
        if finding.id in causes:
            finding = replace(finding, role="consequence", caused_by=_roots(finding.id, causes))
        result.append(finding)
    return result


def _roots(finding: str, causes: Mapping[str, list[str]]) -> list[str]:
    if finding not in causes:
        return [finding]
    return list(dict.fromkeys(root for cause in causes[finding] for root in _roots(cause, causes)))


def host_stretch(side: PlacedGraph, start: Iterable[int], *, dropped: bool = True) -> set[int]:
    """The host operators that these nodes reach without passing through a region.

    Without `dropped`, operators that the backend accepted count as a region.
    """
    reached = set(start)
    pending = list(reached)
    while pending:
        number = pending.pop()
        for other in {*side[number].producers, *side.consumers[number]} - reached:
            node = side[other]
            if node.region is None and node.op != INPUT and (dropped or not side.supported(node)):
                reached.add(other)
                pending.append(other)
    return reached


def clusters(
    findings: Sequence[Finding], touch: Callable[[Finding, Finding], bool]
) -> list[list[Finding]]:
    """The groups of two or more that touch each other, directly or not."""
    groups: list[list[Finding]] = []
    for finding in findings:
        touching = [group for group in groups if any(touch(finding, each) for each in group)]
        groups = [group for group in groups if group not in touching]
        groups.append([*(each for group in touching for each in group), finding])
    return [group for group in groups if len(group) > 1]


def joined(first: Finding, rest: list[Finding], remark: str) -> Finding:
    """One finding with the code of `first`, and the sentences, nodes and remedies of all."""
    parts = [first, *rest]
    return replace(
        first,
        message=" ".join([*(part.message for part in parts), remark]).strip(),
        nodes=list(dict.fromkeys(name for part in parts for name in part.nodes)),
        node_ids=list(dict.fromkeys(node for part in parts for node in part.node_ids)),
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        remedies=list(dict.fromkeys(remedy for part in parts for remedy in part.remedies)),
    )


def with_true_roots(findings: list[Finding]) -> list[Finding]:
    """A root that turned out to be a consequence passes its own on."""
    causes = {finding.id: finding.caused_by for finding in findings}

    def roots(finding: str, seen: frozenset[str]) -> list[str]:
        above = [cause for cause in causes[finding] if cause not in seen]
        return [r for cause in above for r in roots(cause, seen | {finding})] or [finding]

    found = {each.id: [*dict.fromkeys(roots(each.id, frozenset()))] for each in findings}
    return [
        replace(each, caused_by=found[each.id]) if each.caused_by else each for each in findings
    ]
