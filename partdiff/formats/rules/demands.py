"""Reads what a rules file demands of one operator into a flat list of checks."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from partdiff.errors import did_you_mean
from partdiff.formats.rules.entry import Entry
from partdiff.formats.rules.vocabulary import OPERATORS
from partdiff.snapshot import INPUT

Check = dict[str, Any]
_DTYPE = r"bool|(u?int|b?float)\d+|e\dm\d_float\d+"
_AXES = ("N", "C", "D", "H", "W")


def operator_name(entry: Entry, name: str) -> str:
    if name not in OPERATORS:
        entry.doubt(f"Relay has no operator '{name}'. {did_you_mean(name, OPERATORS, most=5)}")
    return name


def operator_checks(entry: Entry, op: str, inherited: list[Check]) -> list[Check]:
    """`inherited` is the file's own `dtypes`, which the operator's replaces."""
    table = entry.table(("attrs", "dtypes", "constants", "producers", "input", "output"))
    checks = [dtypes_check(table["dtypes"])] if "dtypes" in table else list(inherited)
    if "attrs" in table:
        known = OPERATORS.get(op)
        for name, limit in table["attrs"].table().items():
            check = _check(limit, "attribute", name=name, limit=_limit(limit))
            if known and name not in known:
                check["doubt"] = f"{op} has no attribute '{name}'. {did_you_mean(name, known)}"
                limit.doubt(check["doubt"])
            checks.append(check)
    for side in ("input", "output"):
        if side in table:
            checks += _tensor_checks(table[side], side)
    if "constants" in table:
        positions = [item.whole(0) for item in table["constants"].items()]
        checks.append(_check(table["constants"], "constants", positions=positions))
    if "producers" in table:
        items = _some(table["producers"])
        names = [item.text(r"[\w.]+", "an operator's name") for item in items]
        for item, name in zip(items, names, strict=True):
            if name not in ("", INPUT):
                operator_name(item, name)
        checks.append(_check(table["producers"], "producers", allowed=names))
    return checks


def dtypes_check(entry: Entry) -> Check:
    return _check(entry, "dtypes", limit=_dtypes(entry))


def _check(entry: Entry, test: str, **details: Any) -> Check:
    return {"key": entry.key, "test": test, **details}


def _tensor_checks(entry: Entry, side: str) -> Iterator[Check]:
    for name, part in entry.table(("dtype", "rank", "elements", "shape", *_AXES)).items():
        if name == "dtype":
            yield _check(part, name, side=side, limit=_dtypes(part))
        elif name != "shape":
            test = "axis" if name in _AXES else name
            yield _check(part, test, side=side, name=name, limit=_limit(part, sizes=True))
        elif isinstance(part.value, list):
            limits = [{} if d.value == "*" else _limit(d, sizes=True) for d in part.items()]
            yield _check(part, name, side=side, limits=limits)
        else:
            part.wrong('a list with a limit or "*" for each dimension')


def _dtypes(entry: Entry) -> dict[str, Any]:
    return {"one_of": [item.text(_DTYPE, 'a dtype such as "float32"') for item in _some(entry)]}


def _limit(entry: Entry, sizes: bool = False) -> dict[str, Any]:
    """A value, a list of values, or a table of bounds."""
    if not isinstance(entry.value, dict):
        return {"one_of": _choices(entry, sizes)}
    table = entry.table(("min", "max", "multiple_of", "one_of"))
    limit: dict[str, Any] = {}
    for name, field in (("min", "least"), ("max", "most")):
        if name in table and _is_number(table[name].value):
            limit[field] = table[name].value
        elif name in table:
            table[name].wrong("a finite number")
    if "multiple_of" in table:
        limit["multiple_of"] = table["multiple_of"].whole(1)
    if "one_of" in table:
        limit["one_of"] = _choices(table["one_of"], sizes)
    if not entry.value:
        entry.mistake("limits nothing. Give min, max, multiple_of or one_of.")
    if limit.get("least", -math.inf) > limit.get("most", math.inf):
        entry.mistake("min is above max, so nothing can pass.")
    return limit


def _choices(entry: Entry, sizes: bool) -> list[Any]:
    for item in _some(entry):
        if sizes:
            item.whole(0)
        elif not _is_plain(item.value):
            item.wrong("a finite number, a string, true, false or a list of those")
    return [item.value for item in entry.items()]


def _some(entry: Entry) -> list[Entry]:
    if entry.value == []:
        entry.mistake("the list is empty, so nothing can pass. Fill it, or leave the key out.")
    return entry.items()


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _is_plain(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_plain, value))
    return _is_number(value) or isinstance(value, (str, bool))
