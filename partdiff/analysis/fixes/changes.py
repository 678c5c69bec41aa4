"""A set of remedies: the settings that it leads to, and how to tell a user of it."""

from __future__ import annotations

import dataclasses
import shlex
from collections.abc import Iterable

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

    def settings(self, change: Change) -> Settings:
        """What to run the pipeline with. The change's steps come after the user's own."""
        chosen = {option.name: option.parse(value) for option, value in self._set(change)}
        return dataclasses.replace(
            self.base,
            options={**self.base.options, **chosen},
            opt_level=max(_levels(change), default=self.base.opt_level),
            before=[*self.base.before, *(step.written for step in self.steps(change))],
        )

    def steps(self, change: Change) -> list[Step]:
        """Its rewrites in the order in which they must run, less those that the user gave."""
        steps = [r for r in change if isinstance(r, Step) and r.written not in self.base.before]
        names = list(self._summaries)
        return sorted(steps, key=lambda step: (names.index(step.name), order(step)))

    def fix(self, change: Change, status: FixStatus, prepare: str = "") -> Fix:
        settings = self.settings(change)
        flags = [f"--before={step.written}" for step in self.steps(change)]
        flags += [f"--option={option.name}={value}" for option, value in self._set(change)]
        flags += [f"--opt-level={level}" for level in _levels(change)]
        fix = Fix(self.side, status, self.summary(change), settings.opt_level, settings.options)
        fix.flags = [shlex.quote(flag) for flag in flags]
        fix.python, fix.before = prepare or None, settings.before
        if prepare or not self.steps(change):
            fix.script = snippet(settings, prepare)
        return fix

    def summary(self, change: Change) -> str:
        """Such as "run at optimisation level 3 and fold constants"."""
        phrases = [f"run at optimisation level {level}" for level in _levels(change)]
        for option, value in self._set(change):
            phrases.append(option.action.format(value) or f"use {option.name}={value}")
        for step in self.steps(change):
            rewrite = self._rewrites.get(step.name)
            described = rewrite.describe(step.argument) if rewrite else ""
            phrases.append(described or self._summaries[step.name].replace("{}", step.argument))
        phrases = list(dict.fromkeys(phrases))  # replacements for several shapes read alike
        return listing(phrases, most=len(phrases))

    def _set(self, change: Change) -> list[tuple[BackendOption, str]]:
        return [
            (self._options[r.name], r.value) for r in sorted(change) if isinstance(r, SetOption)
        ]


def _levels(change: Change) -> list[int]:
    return [remedy.level for remedy in change if isinstance(remedy, Level)]
