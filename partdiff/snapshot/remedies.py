"""A change that may improve a placement: a level, a backend's option or a step."""

from __future__ import annotations

import re
from typing import Any, Tuple


class Remedy(str):
    """Its text, such as "step:fold-pads", is what snapshots store and programs have always seen."""

    @property
    def slot(self) -> str:
        """Two remedies for one slot exclude each other."""
        return self.partition("=")[0]

    @staticmethod
    def parse(text: Any) -> Remedy:
        kind, _, rest = str(text).partition(":")
        name, _, value = rest.partition("=")
        if kind == "level" and name.isdigit():
            return Level(int(name))
        if kind in ("option", "step") and name:
            return SetOption(name, value) if kind == "option" else Step(name, value)
        raise ValueError(f"{text!r:.40} is no remedy")

    def __reduce__(self) -> Tuple[Any, ...]:
        return Remedy.parse, (str(self),)


class Level(Remedy):
    level: int

    def __new__(cls, level: int) -> Level:
        made = super().__new__(cls, f"level:{level}")
        made.level = level
        return made

    @property
    def slot(self) -> str:
        return "level"


class SetOption(Remedy):
    name: str
    value: str

    def __new__(cls, name: str, value: str) -> SetOption:
        made = super().__new__(cls, f"option:{name}={value}")
        made.name, made.value = name, value
        return made


class Step(Remedy):
    """Made by `Rewrite.step`, so that it cannot be misspelt."""

    name: str
    argument: str

    def __new__(cls, name: str, argument: str = "") -> Step:
        made = super().__new__(cls, f"step:{name}={argument}" if argument else f"step:{name}")
        made.name, made.argument = name, argument
        return made

    @property
    def slot(self) -> str:
        """A fix may hold one replacement for each spelling. a-as-b would undo b-as-a."""
        if self.name == "replace":
            return re.sub(" -> .*?(?= if |$)", "", self)
        # A step may begin with the kind of operator that it is for, or with ONNX's name for one.
        kind = re.match(r"[a-z]+(?=,)|[A-Z]+[a-z]\w*", self.argument)
        name = "-as-".join(sorted(self.name.split("-as-")))
        return f"step:{name}={kind[0]}" if kind else f"step:{name}"

    @property
    def written(self) -> str:
        """As `--before` takes it."""
        return self.partition(":")[2]
