"""A value in a rules file, which knows its key and notes mistakes instead of raising."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from partdiff.errors import did_you_mean


@dataclass
class Problems:
    lines: list[str] = field(default_factory=list)
    certain: bool = False


@dataclass(frozen=True)
class Entry:
    value: Any
    key: str
    problems: Problems

    def mistake(self, text: str) -> None:
        self.problems.certain = True
        self.doubt(text)

    def doubt(self, text: str) -> None:
        """A name that stock TVM lacks. Only the worker knows if a plugin or a build has it."""
        self.problems.lines.append(f"{self.key}: {text}")

    def wrong(self, wanted: str) -> None:
        shown = json.dumps(self.value, ensure_ascii=False, default=str)
        self.mistake(f"{'a table' if isinstance(self.value, dict) else shown} is not {wanted}.")

    def child(self, name: str, value: Any) -> Entry:
        part = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name)
        return Entry(value, f"{self.key}.{part}" if self.key else part, self.problems)

    def table(self, known: Collection[str] | None = None) -> dict[str, Entry]:
        if not isinstance(self.value, dict):
            self.wrong("a table")
            return {}
        found = {}
        for name, value in self.value.items():
            if known is None or name in known:
                found[name] = self.child(name, value)
            else:
                self.child(name, value).mistake(f"unknown key. {did_you_mean(name, known)}")
        return found

    def items(self) -> list[Entry]:
        """A lone value counts as a list of one."""
        if not isinstance(self.value, list):
            return [self]
        return [Entry(v, f"{self.key}[{i}]", self.problems) for i, v in enumerate(self.value)]

    def text(self, pattern: str, wanted: str) -> str:
        if isinstance(self.value, str) and re.fullmatch(pattern, self.value):
            return self.value
        self.wrong(wanted)
        return ""

    def choice(self, *choices: str) -> str:
        if self.value not in choices:
            self.mistake(f"cannot be '{self.value}'. {did_you_mean(str(self.value), choices)}")
        return str(self.value)

    def whole(self, least: int) -> int:
        if type(self.value) is int and self.value >= least:
            return self.value
        self.wrong(f"a whole number of at least {least}")
        return least
