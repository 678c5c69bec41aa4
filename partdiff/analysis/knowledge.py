"""What experiments have shown about one side. Without any, causes claim less."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from partdiff.snapshot import Step
from partdiff.snapshot.fragments import Fragment, FragmentPair


@dataclass(frozen=True)
class Rival:
    """A fragment of this side's imported graph, and the one that stands in its place."""

    ours: Fragment
    theirs: Fragment
    pair: FragmentPair
    replacement: Step | None = None


@dataclass(frozen=True)
class Knowledge:
    rivals: Sequence[Rival] = ()
    identities: Mapping[Fragment, Step] = field(default_factory=dict)
    """The fragments that change nothing, each with the step that drops it."""
    masked: frozenset[int] = frozenset()
    """Operators that stay in the way once the others are assumed away, by `Node.judged_as`."""
    refuted: frozenset[tuple[str, int]] = frozenset()
    """Each code that does not explain a node of the partitioned graph."""
    missing: tuple[str, ...] = ()
    """The experiments that would have added to the fragments above, but gave no result."""
