"""A set of remedies: the settings that it leads to, and how to tell a user of it."""

from __future__ import annotations

import dataclasses
import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from partdiff import catalog
from partdiff.analysis.english import listing
from partdiff.analysis.results import Fix, FixStatus
from partdiff.errors import PartdiffError
from partdiff.snapshot import Settings

Change = frozenset[str]
"""Remedies such as "level:3", "option:pyxir=0.3.5" and "step:fold-pads"."""


def slot(remedy: str) -> str:
    """Two remedies for one slot exclude each other."""
    return "level" if remedy.startswith("level:") else remedy.partition("=")[0]


def is_rewrite(remedy: str) -> bool:
    return remedy.startswith("step:")


def merged(change: Change, remedies: Iterable[str]) -> Change:
    """Among the new remedies the first for a slot wins, and it displaces an old one."""
    new = {slot(remedy): remedy for remedy in reversed(list(remedies))}
    return frozenset({**{slot(remedy): remedy for remedy in change}, **new}.values())


@dataclass
class Changes:
    """Applies changes to the settings that a side was run with."""

    side: str
    base: Settings

    def possible(self, remedy: str) -> bool:
        """Whether this engine and backend can do it, and it is not already done."""
        try:
            return self.settings(frozenset([remedy])) != self.base
        except (PartdiffError, ValueError):
            return False

    def settings(self, change: Change) -> Settings:
        result = dataclasses.replace(self.base)
        options = dict(self._parts(change, "option"))
        if options:
            backend = catalog.find_backend(self.base.engine, self.base.backend)
            result.options = backend.resolve({**self.base.options, **options})
        for level, _ in self._parts(change, "level"):
            result.opt_level = int(level)
        result.before = [*self.base.before, *self.steps(change)]
        return result

    def steps(self, change: Change) -> list[str]:
        rewrites = catalog.rewrites(self.base.engine)
        steps = self._parts(change, "step")
        for name, argument in steps:
            if name not in rewrites:
                raise PartdiffError(f"no rewrite '{name}'")
            rewrites[name].call(argument)
        steps.sort(key=lambda step: list(rewrites).index(step[0]))
        spelt = ["=".join(filter(None, step)) for step in steps]
        return [step for step in spelt if step not in self.base.before]

    def fix(self, change: Change, status: FixStatus, prepare: str = "") -> Fix:
        settings = self.settings(change)
        flags = [f"--before={step}" for step in self.steps(change)]
        flags += [f"--option={name}={value}" for name, value in self._parts(change, "option")]
        flags += [f"--opt-level={level}" for level, _ in self._parts(change, "level")]
        fix = Fix(self.side, status, self.summary(change), settings.opt_level, settings.options)
        fix.flags = [shlex.quote(flag) for flag in flags]
        fix.python = prepare or None
        if prepare or not self.steps(change):
            fix.script = "\n".join(
                [*filter(None, [prepare and prepare + "\n"]), *self._use(change)]
            )
        return fix

    def summary(self, change: Change) -> str:
        rewrites = catalog.rewrites(self.base.engine)
        phrases = [f"run at optimisation level {n}" for n, _ in self._parts(change, "level")]
        for option, value in self._options(change):
            phrases.append(option.action.format(value) or f"use {option.name}={value}")
        for name, argument in map(catalog.split_step, self.steps(change)):
            phrases.append(
                rewrites[name].summary.format(argument.replace(",", " with kernels in "))
            )
        return listing(phrases, most=len(phrases))

    def _use(self, change: Change) -> list[str]:
        settings = self.settings(change)
        backend = catalog.backends(settings.engine).get(settings.backend)
        call = backend.call if backend and backend.call else "your_pipeline(mod, params)"
        if catalog.is_function(settings.backend):
            call = f"{settings.backend.rpartition(':')[2]}(mod, params)"
        lines = [
            f"# First {option.action.format(value) or f'set {option.name}={value}: {option.help}'}."
            for option, value in self._options(change)
        ]
        lines += ["mod = prepare(mod, params)"] if settings.before else []
        if settings.opt_level == Settings().opt_level:
            return [*lines, f"mod = {call}"]
        context = f"with tvm.transform.PassContext(opt_level={settings.opt_level}):"
        return [*lines, context, f"    mod = {call}"]

    def _options(self, change: Change) -> list[tuple[catalog.Option, str]]:
        return [
            (option, value)
            for name, value in self._parts(change, "option")
            for option in catalog.find_backend(self.base.engine, self.base.backend).options
            if option.name == name
        ]

    @staticmethod
    def _parts(change: Change, kind: str) -> list[tuple[str, str]]:
        chosen = sorted(remedy for remedy in change if remedy.startswith(f"{kind}:"))
        return [catalog.split_step(remedy.partition(":")[2]) for remedy in chosen]
