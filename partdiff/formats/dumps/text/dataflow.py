"""The opened dataflow: what is left of a module without its tuples and functions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from partdiff.formats.dumps.size_caps import Budget, DumpError
from partdiff.formats.dumps.text.syntax import UNKNOWN, Expr, Missing, Type, tensors
from partdiff.snapshot import Tensor


class DumpPlacement(NamedTuple):
    region: int | None = None
    composite: str = ""
    composite_id: int | None = None


@dataclass(eq=False, repr=False)
class DumpSite:
    """A primitive call, an input, a constant or a piece of control flow."""

    op: str
    expr: Expr
    name: str = ""
    operands: list[DumpOutput] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    place: DumpPlacement = field(default_factory=DumpPlacement)
    types: list[Tensor] = field(init=False)

    def __post_init__(self) -> None:
        self.types = tensors(self.expr.type) or [UNKNOWN]


class DumpOutput(NamedTuple):
    site: DumpSite
    position: int = 0

    @property
    def type(self) -> Tensor:
        return self.site.types[self.position]


class DumpResults(DumpOutput):
    """All of a site's results. How many they are may show only once its type is inferred."""


Value: TypeAlias = "DumpOutput | list[Value]"


def leaves(value: Value, budget: Budget) -> list[DumpOutput]:
    found, pending = [], [value]
    while pending:
        part = pending.pop()
        if isinstance(part, DumpOutput):
            found.append(part)
        else:
            budget.spend(len(part))
            pending += reversed(part)
    return found


def opened(outputs: list[DumpOutput], budget: Budget) -> list[DumpOutput]:
    found = []
    for each in outputs:
        positions = (
            range(len(each.site.types)) if isinstance(each, DumpResults) else [each.position]
        )
        budget.spend(len(positions) - 1)
        found += [DumpOutput(each.site, position) for position in positions]
    return found


def field_of(whole: Value, index: int, budget: Budget) -> Value:
    if isinstance(whole, DumpOutput):
        site = whole.site
        if site.expr.type == UNKNOWN:
            _widen(site, index + 1, budget)
        if index < len(site.types):
            return DumpOutput(site, index)
    elif index < len(whole):
        return whole[index]
    raise DumpError(f"it reads field {index} of a value that has no such field")


def learn(value: Value, kind: Type, budget: Budget) -> None:
    """Takes types from a signature or a comment, for outputs that have none of their own."""
    budget.spend()
    if isinstance(value, list):
        if isinstance(kind, tuple):
            for part, part_kind in zip(value, kind, strict=False):
                learn(part, part_kind, budget)
    elif isinstance(kind, Tensor):
        if value.type == UNKNOWN and not isinstance(value.site.expr, Missing):
            value.site.types[value.position] = kind
    elif value.site.expr.type == UNKNOWN:
        fields = tensors(kind)
        _widen(value.site, len(fields), budget)
        for position, part_kind in enumerate(fields):
            learn(DumpOutput(value.site, position), part_kind, budget)


def _widen(site: DumpSite, outputs: int, budget: Budget) -> None:
    missing = max(0, outputs - len(site.types))
    budget.spend(missing)
    site.types += [UNKNOWN] * missing
