"""What a backend allows for one value."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Iterable, Optional, Tuple


@dataclass(frozen=True)
class Limit:
    least: Optional[float] = None
    most: Optional[float] = None
    one_of: Tuple[Any, ...] = ()
    multiple_of: Optional[int] = None

    def admits(self, value: Any) -> bool:
        """A list passes if it is one of the choices, or if each of its elements passes."""
        if isinstance(value, (list, tuple)):
            return list(value) in self.one_of or (bool(value) and all(map(self.admits, value)))
        if self.one_of and value not in self.one_of:
            return False
        if not isinstance(value, (int, float)):
            return self.least is None and self.most is None and self.multiple_of is None
        return (
            (self.least is None or value >= self.least)
            and (self.most is None or value <= self.most)
            and (self.multiple_of is None or value % self.multiple_of == 0)
        )

    def __str__(self) -> str:
        parts = [either(map(show, self.one_of))] if self.one_of else []
        if self.least is not None and self.most is not None:
            parts.append(f"{show(self.least)} to {show(self.most)}")
        elif self.least is not None:
            parts.append(f"at least {show(self.least)}")
        elif self.most is not None:
            parts.append(f"at most {show(self.most)}")
        if self.multiple_of is not None:
            parts.append(f"a multiple of {self.multiple_of}")
        return " and ".join(parts)


def show(value: Any) -> str:
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(show, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.7g}"
    return "unset" if value is None else str(value) or '""'


def either(choices: Iterable[str]) -> str:
    *rest, last = dict.fromkeys(choices)
    return f"{', '.join(rest)} or {last}" if rest else last
