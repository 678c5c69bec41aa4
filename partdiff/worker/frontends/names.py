"""Finds the tensors that a user names, and keeps names fit for TVM."""

from __future__ import annotations

from typing import Container, Iterable, Mapping, Sequence, Union

from partdiff.errors import PartdiffError, did_you_mean


def find(path: str, option: str, name: str, tables: Sequence[Mapping[str, str]]) -> str:
    """Look `name` up in each table in turn. `x` and `x:0` are one name."""
    other = name[:-2] if name.endswith(":0") else f"{name}:0"
    for table in tables:
        for spelling in (name, other):
            if spelling in table:
                return table[spelling]
    known = [key for table in tables for key in table]
    raise PartdiffError(
        f"{path}: {option} names '{name}', which this model does not have. "
        f"{did_you_mean(name, known)} If it is meant for one side of a diff, "
        "put left: or right: before it."
    )


def as_text(name: Union[str, bytes]) -> str:
    """TVM ends a name at a NUL, and takes only UTF-8."""
    text = name.decode(errors="backslashreplace") if isinstance(name, bytes) else name
    return text.replace("\0", "\\x00")


def unused(name: str, taken: Container[str]) -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}#{number}"
    return candidate


def listed(names: Iterable[str], most: int = 5) -> str:
    ordered = sorted(set(names))
    rest = f" and {len(ordered) - most} more" if len(ordered) > most else ""
    return ", ".join(f"'{name}'" for name in ordered[:most]) + rest
