"""A set of remedies: the settings that it leads to, and how to tell a user of it."""

from __future__ import annotations

import dataclasses
import shlex
from collections.abc import Iterable, Sequence

from partdiff import catalog
from partdiff.analysis.results import Fix, FixStatus
from partdiff.analysis.wording.english import listing
from partdiff.catalog.backend import BackendOption
from partdiff.catalog.step import order
from partdiff.codegen.script import snippet
from partdiff.snapshot import Level, Remedy, SetOption, Settings, Snapshot, Step

Change = frozenset[Remedy]


def is_rewrite(remedy: Remedy) -> bool:
    return isinstance(remedy, Step)


def merged(change: Change, remedies: Iterable[Remedy]) -> Change:
    """Among the new remedies the first for a slot wins, and it displaces an old one."""
    by_slot = {remedy.slot: remedy for remedy in change}
    for remedy in reversed(list(remedies)):
        by_slot[remedy.slot] = remedy
    return frozenset(by_slot.values())


class Changes:
    """Applies changes to the settings that a side was run with."""

    def __init__(self, side: str, snapshot: Snapshot) -> None:
        self.side, self.base = side, snapshot.settings
        self._backend = catalog.backends(self.base.engine).get(self.base.backend)
        self._options = {o.name: o for o in self._backend.options} if self._backend else {}
        self._rewrites = catalog.rewrites(self.base.engine)
        self._summaries = {name: rewrite.summary for name, rewrite in self._rewrites.items()}
        self._summaries.update(snapshot.added_rewrites)

    def possible(self, remedy: Remedy) -> bool:
        """Whether this engine and backend can do it, and it is not already done."""
        if isinstance(remedy, Step) and remedy.name not in self._summaries:
            return False
        if isinstance(remedy, SetOption) and remedy.name not in self._options:
            return False
        return self.settings(frozenset([remedy])) != self.base

    def describes_target(self, remedy: Remedy) -> bool:
        """Whether it is an option that a user may be unable to change, such as a version."""
        return isinstance(remedy, SetOption) and not self._options[remedy.name].decides

    def settings(self, *changes: Change) -> Settings:
        """What to run the pipeline with. Rewrites come after the user's own, change by change."""
        whole = frozenset().union(*changes)
        chosen = {option.name: option.parse(value) for option, value in self._set(whole)}
        added = [step.written for change in changes for step in self.steps(change)]
        return dataclasses.replace(
            self.base,
            options={**self.base.options, **chosen},
            opt_level=max(_levels(whole), default=self.base.opt_level),
            before=[*self.base.before, *added],
        )

    def steps(self, change: Change) -> list[Step]:
        """Its rewrites in the order in which they run best, less those that the user gave."""
        steps = [r for r in change if isinstance(r, Step) and r.written not in self.base.before]
        names = list(self._summaries)
        return sorted(steps, key=lambda step: (names.index(step.name), order(step)))

    def parts(self, change: Change) -> list[Change]:
        """One for each thing that a user is told to do. Replacements for several shapes are one."""
        alike: dict[str, set[Remedy]] = {}
        for remedy in [*sorted(r for r in change if not is_rewrite(r)), *self.steps(change)]:
            alike.setdefault(self._phrase(remedy), set()).add(remedy)
        return list(map(frozenset, alike.values()))

    def flags(self, change: Change) -> list[str]:
        flags = [f"--before={step.written}" for step in self.steps(change)]
        flags += [f"--option={option.name}={value}" for option, value in self._set(change)]
        flags += [f"--opt-level={level}" for level in _levels(change)]
        return list(map(shlex.quote, flags))

    def fix(self, changes: Sequence[Change], status: FixStatus, prepare: str = "") -> Fix:
        settings = self.settings(*changes)
        fix = Fix(self.side, status, self.summary(*changes), settings.opt_level, settings.options)
        fix.flags = [flag for change in changes for flag in self.flags(change)]
        fix.python, fix.before = prepare or None, settings.before
        if prepare or settings.before == self.base.before:
            fix.script = snippet(settings, prepare)
        return fix

    def summary(self, *changes: Change) -> str:
        """Such as "run at optimisation level 3 and fold constants"."""
        parts = [part for change in changes for part in self.parts(change)]
        phrases = list(dict.fromkeys(self._phrase(min(part)) for part in parts))
        return listing(phrases, most=len(phrases))

    def _phrase(self, remedy: Remedy) -> str:
        if isinstance(remedy, Level):
            return f"run at optimisation level {remedy.level}"
        if isinstance(remedy, SetOption):
            return self._options[remedy.name].phrase(remedy.value)
        assert isinstance(remedy, Step)
        rewrite = self._rewrites.get(remedy.name)
        described = rewrite.describe(remedy.argument) if rewrite else ""
        return described or self._summaries[remedy.name].replace("{}", remedy.argument)

    def _set(self, change: Change) -> list[tuple[BackendOption, str]]:
        return [
            (self._options[r.name], r.value) for r in sorted(change) if isinstance(r, SetOption)
        ]


def _levels(change: Change) -> list[int]:
    return [remedy.level for remedy in change if isinstance(remedy, Level)]
