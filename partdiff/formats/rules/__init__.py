"""Reads a rules file, which describes an accelerator, into plain data for a worker.

Each demand becomes a check that carries its key, so that a refusal can cite it.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from partdiff.errors import PartdiffError
from partdiff.formats.rules.schema import OPERATOR, Reading, Rules, dotted
from partdiff.formats.rules.vocabulary import attribute_doubt
from partdiff.formats.toml_files import child, read_toml, validate

__all__ = ["load_rules"]

Data = dict[str, Any]


def load_rules(path: Path) -> Data:
    """Raises one PartdiffError that lists every mistake by its key."""
    file = read_toml(path)
    try:
        try:
            rules = validate(Rules, file, Reading(lists_doubts=False))
        except PartdiffError:
            rules = validate(Rules, file, Reading(lists_doubts=True))
    except PartdiffError as error:
        raise PartdiffError("\n  ".join([f"{path}: fix these rules:", *error.args])) from None
    steps = [{"key": key, "step": step} for key, step in _keyed("passes", file.get("passes", []))]
    if layouts := ",".join(filter(None, (rules.layout, rules.kernel_layout))):
        steps.append({"key": "layout", "step": f"convert-layout={layouts}"})
    shared = list(_checks("", "", {"dtypes": rules.dtypes})) if rules.dtypes else []
    ops = _operators("", file, shared)
    return {
        "name": rules.name or re.sub(r"[^A-Za-z0-9_]", "_", path.stem),
        "steps": steps,
        "ops": ops,
        "patterns": [_pattern(k, v, ops, shared) for k, v in file.get("patterns", {}).items()],
        "regions": dataclasses.asdict(rules.regions),
    }


def _pattern(name: str, table: Data, ops: Data, shared: list[Data]) -> Data:
    key = child("patterns", name)
    links: list[Data] = [
        {"key": at, "ops": re.findall(OPERATOR, link), "optional": "?" in link}
        for at, link in _keyed(child(key, "chain"), table["chain"])
    ]
    rules = ops | _operators(key, table, shared)
    members = [op for link in links for op in link["ops"]]
    checks = {op: rules[op]["checks"] if op in rules else shared for op in members}
    return {"name": name, "key": key, "links": links, "checks": checks}


def _operators(outer: str, table: Data, shared: list[Data]) -> Data:
    """`shared` is the file's own `dtypes`, which an operator's replaces."""
    found = {}
    for op, demands in dotted(table.get("ops", {})):
        key = child(child(outer, "ops"), op)
        inherited = [] if "dtypes" in demands else shared
        found[op] = {"key": key, "checks": [*inherited, *_checks(key, op, demands)]}
    return found


def _checks(key: str, op: str, demands: Data) -> Iterator[Data]:
    if "dtypes" in demands:
        yield {"key": child(key, "dtypes"), "test": "dtypes", "limit": _limit(demands["dtypes"])}
    for name, value in demands.get("attrs", {}).items():
        doubt = attribute_doubt(op, name)
        check = {"key": child(f"{key}.attrs", name), "test": "attribute", "name": name}
        yield check | {"limit": _limit(value)} | ({"doubt": doubt} if doubt else {})
    for side in ("input", "output"):
        for name, value in demands.get(side, {}).items():
            check = {"key": f"{key}.{side}.{name}", "test": name, "side": side}
            if name == "shape":
                yield check | {"limits": [{} if each == "*" else _limit(each) for each in value]}
            else:
                test = "axis" if name.isupper() else name
                yield check | {"test": test, "name": name, "limit": _limit(value)}
    for test, detail in (("constants", "positions"), ("producers", "allowed")):
        if test in demands:
            yield {"key": f"{key}.{test}", "test": test, detail: _list(demands[test])}


def _limit(value: Any) -> Data:
    bounds = value if isinstance(value, dict) else {"one_of": value}
    names = {"min": "least", "max": "most"}
    return {names.get(k, k): _list(v) if k == "one_of" else v for k, v in bounds.items()}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _keyed(key: str, value: Any) -> list[tuple[str, Any]]:
    return [
        (child(key, i) if each is not value else key, each) for i, each in enumerate(_list(value))
    ]
