"""The keyword arguments that the API's functions share, and their checks."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

from partdiff.errors import PartdiffError

SIDES = ("left", "right")
_SIDED = ("before", "shapes", "outputs")


class Keywords(TypedDict, total=False):
    """Each is a command-line option. `before`, `shapes` and `outputs` take a side's prefix."""

    backend: str | os.PathLike[str] | None
    options: Mapping[str, Any]
    opt_level: int | None
    before: Sequence[str | os.PathLike[str]]
    shapes: Mapping[str, Sequence[int]]
    outputs: Sequence[str]
    symbolic_batch: bool
    stand_in: bool
    fixes: bool
    fix_budget: float
    cache: bool
    stock: bool
    timeout: float
    engine: str | None
    python: str | os.PathLike[str] | None
    plugins: Sequence[str | os.PathLike[str]]
    on_progress: Callable[[str, str], None]
    on_output: Callable[[str, str], None]


def _ignore(side: str, text: str) -> None:
    pass


@dataclass(frozen=True)
class Config:
    backend: Any = None
    options: Mapping[str, Any] = field(default_factory=dict)
    opt_level: int | None = None
    before: Sequence[Any] = ()
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    outputs: Sequence[str] = ()
    symbolic_batch: bool = False
    stand_in: bool = False
    fixes: bool = True
    fix_budget: float = 120
    cache: bool = True
    stock: bool = False
    timeout: float = 600
    engine: str | None = None
    python: str | os.PathLike[str] | None = None
    plugins: Sequence[str | os.PathLike[str]] = ()
    on_progress: Callable[[str, str], None] = _ignore
    """Told a side's name and what it is doing. The name is empty for news about neither side."""
    on_output: Callable[[str, str], None] = _ignore
    """Given a side's name and what TVM and the frameworks printed."""
    notes: Sequence[str] = ()
    """No option: what reports must say about how the options were read."""

    def __post_init__(self) -> None:
        for name in Keywords.__annotations__:
            object.__setattr__(self, name, _without_paths(getattr(self, name)))
        for name in ("before", "outputs", "plugins"):
            if isinstance(getattr(self, name), str):
                raise PartdiffError(f"'{name}' is one string. Give a list of them.")
        for name in ("timeout", "fix_budget"):
            if not 0 < getattr(self, name) < math.inf:
                raise PartdiffError(f"'{name}' is {getattr(self, name)}. Give seconds above 0.")
        if self.opt_level not in (None, 0, 1, 2, 3, 4):
            raise PartdiffError(f"'opt_level' is {self.opt_level}. Give a level from 0 to 4.")
        for name, shape in self.shapes.items():
            if not all(isinstance(size, int) and 0 < size < 2**31 for size in shape):
                raise PartdiffError(f"the shape of '{name}' is {shape}. Give sizes of 1 or more.")

    def on_side(self, side: str) -> Config:
        """Without prefixes, and without the other side's entries."""
        own: dict[str, Any] = {}
        for name in _SIDED:
            given = getattr(self, name)
            if isinstance(given, Mapping):  # an entry for one side overrides one for both
                keys = sorted(given, key=lambda key: for_side(key, "") is None)
                own[name] = {bare: given[key] for key in keys if (bare := for_side(key, side))}
            else:
                own[name] = [bare for each in given if (bare := for_side(each, side))]
        return replace(self, **own)

    def unused_by(self, sides: Sequence[str]) -> str:
        """The entries that apply to none of these sides, quoted; empty if there are none."""
        entries = [entry for name in _SIDED for entry in getattr(self, name)]
        return ", ".join(f"'{e}'" for e in entries if not any(for_side(e, s) for s in sides))


def _without_paths(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_paths(each) for key, each in value.items()}
    if isinstance(value, (list, tuple, set)):
        return list(map(_without_paths, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def for_side(value: str, side: str) -> str | None:
    """The value without its `left:` or `right:`, or None if it is meant for the other side."""
    prefix, _, rest = value.partition(":")
    if prefix not in SIDES or not rest or rest.isdigit():  # `left:0` is a tensor's name
        return value
    return rest if prefix == side else None
