"""What a cause is shown: one side under examination, and the operators that need explaining."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar, cast

from partdiff import catalog
from partdiff.analysis.compare import Gap, View
from partdiff.analysis.diagnosis.knowledge import Counterpart, FragmentPlaces, Knowledge
from partdiff.analysis.diagnosis.links import NodeSets
from partdiff.analysis.diagnosis.structures import structures
from partdiff.analysis.placed import PlacedGraph, attempt_of
from partdiff.analysis.results import Finding, Proof, Role
from partdiff.analysis.wording.formula import lines
from partdiff.catalog.spellings import Spelled, spelling_at
from partdiff.snapshot import Node, Remedy, RuleVerdict, ops

T = TypeVar("T")


@dataclass
class Diagnosis:
    """One side under examination, alone or against another."""

    side: PlacedGraph
    view: View | None = None
    known: Knowledge = field(default_factory=Knowledge)
    findings: list[Finding] = field(default_factory=list)
    """What has been found so far."""
    follows_from: dict[str, NodeSets] = field(default_factory=dict)
    """By a finding's id: the nodes whose own findings would make it a consequence."""
    _facts: dict[object, object] = field(default_factory=dict, init=False)

    @property
    def other_label(self) -> str:
        return self.view.other.label if self.view else ""

    @functools.cached_property
    def places(self) -> FragmentPlaces:
        return FragmentPlaces(self.side, self.known)

    @functools.cached_property
    def structures(self) -> dict[int, str]:
        """For each node that is a part of attention, a LayerNorm or a recurrent cell, which."""
        return structures(self.side.outline)

    def side_by_side(self, counterpart: Counterpart) -> tuple[list[str], list[str]]:
        assert self.view is not None
        return lines(self.side.snapshot, counterpart.ours), lines(
            self.view.other.snapshot, counterpart.theirs
        )

    def once(self, fact: Callable[[Diagnosis], T]) -> T:
        """A fact about the whole graph, worked out only when the first blocker needs it."""
        if fact not in self._facts:
            self._facts[fact] = fact(self)
        return cast(T, self._facts[fact])

    def finding(
        self,
        code: str,
        nodes: list[Node],
        introduced_by: str,
        message: str,
        *,
        role: Role = "root",
        check: RuleVerdict | None = None,
        evidence: str = "",
        notes: Iterable[str] = (),
        help: str = "",
        remedies: Iterable[Remedy] = (),
        follows_from: NodeSets = (),
        fragments: tuple[list[str], list[str]] | None = None,
        proof: Proof = "",
        last_resort: str = "",
    ) -> Finding:
        """A finding about these nodes. Its evidence is never stronger than the snapshot's own."""
        if self.side.snapshot.evidence != "observed" and evidence != "inferred":
            evidence = self.side.snapshot.evidence
        evidence = evidence or (check.evidence if check else "observed")
        if self.side.snapshot.evidence == "inferred":  # a dump does not say what the file had
            introduced_by = "unknown"
        ordered = sorted(distinct(nodes), key=lambda node: not ops.is_layer(node))
        name = f"{self.side.name} {len(self.follows_from)}"
        self.follows_from[name] = follows_from
        return Finding(
            code=code,
            role=role,
            side=self.side.name,
            nodes=self.side.names(ordered),
            introduced_by=introduced_by,
            evidence="inferred" if evidence == "unknown" else evidence,
            message=message,
            notes=list(dict.fromkeys([*notes, *_further(ordered, check)])),
            help=check.help if check and check.help else help,
            check=check,
            node_ids=[node.id for node in ordered],
            remedies=list(dict.fromkeys(remedies)),
            id=name,
            proof=proof,
            fragments=fragments,
            last_resort=last_resort,
        )


def _further(nodes: list[Node], check: RuleVerdict | None) -> list[str]:
    """So that the user does not fix one attribute only to meet the next."""
    judged = [node for node in nodes if any(check is each for each in node.attempts)]
    reasons = dict.fromkeys(verdict.reason for node in judged for verdict in node.further)
    return [f"also refused: {reason}" for reason in reasons]


@dataclass
class Blocker:
    """An operator that is on the host, or that starts a region which should have gone on."""

    diagnosis: Diagnosis
    node: Node
    gap: Gap | None = None
    """Set when nothing on the host lies in the gap; `node` is then its lower end."""

    @functools.cached_property
    def partners(self) -> list[Node]:
        return self.diagnosis.view.partners(self.node) if self.diagnosis.view else []

    @property
    def refusals(self) -> list[RuleVerdict]:
        return [attempt for attempt in self.node.attempts if attempt.outcome == "refused"]

    @property
    def attempt(self) -> RuleVerdict | None:
        """The verdict that says most."""
        found = (attempt_of(self.node, o) for o in ("accepted", "refused", "unmatched", "no-rule"))
        return next(filter(None, found), None)

    @property
    def outcome(self) -> str:
        return self.attempt.outcome if self.attempt else ""

    @property
    def neighbour(self) -> Node | None:
        """The operator at which the nearest rule stopped."""
        stop = self.attempt.stopped_at if self.attempt else None
        return None if stop is None or stop == self.node.id else self.diagnosis.side[stop]

    @property
    def refused_neighbours(self) -> set[int]:
        """The neighbour, if the backend does not take that either."""
        other = self.neighbour
        return {other.id} if other and not self.diagnosis.side.supported(other) else set()

    @property
    def suspects(self) -> list[Node]:
        """The operators that may have kept a rule from taking this one.

        Where regions merge, operators that are all offloaded cannot be what parts them.
        """
        if self.gap is None:
            return [node for node in (self.neighbour, self.node) if node]
        if self.diagnosis.side.snapshot.merges_regions:
            return []
        return [*self.gap.between, self.gap.below, self.gap.above]

    @functools.cached_property
    def composite(self) -> Spelled | None:
        """The well-known function of several operators that this one is a part of."""
        side = self.diagnosis.side
        found = spelling_at(side.snapshot.settings.engine, side.graph, self.node)
        return found if found and not self.gap and len(found.fragment.nodes) > 1 else None

    @property
    def unjudged(self) -> bool:
        """A dump says where an operator is, but not why."""
        return self.gap is None and self.diagnosis.side.snapshot.evidence == "inferred"


def remedies_for(blockers: list[Blocker]) -> list[Remedy]:
    """What the worker suggested, and the rewrites that apply where there was none, as in a dump."""
    found = [r for blocker in blockers for tried in blocker.node.attempts for r in tried.remedies]
    for blocker in (each for each in blockers if each.outcome != "accepted"):
        side = blocker.diagnosis.side
        engine = side.snapshot.settings.engine
        found += catalog.steps_against(engine, side.graph, blocker.node, blocker.attempt)
    return found


def nodes_of(blockers: list[Blocker]) -> list[Node]:
    return distinct(blocker.node for blocker in blockers)


def distinct(nodes: Iterable[Node | None]) -> list[Node]:
    """Each node once, in the order in which it first comes."""
    return list({node.id: node for node in nodes if node}.values())
