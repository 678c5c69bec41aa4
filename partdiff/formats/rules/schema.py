"""The tables of a rules file: operators, patterns, passes and regions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from partdiff import catalog
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.formats.rules.demands import Check, dtypes_check, operator_checks, operator_name
from partdiff.formats.rules.entry import Entry
from partdiff.formats.rules.vocabulary import NAMESPACES, PASSES

_KEYS = ("name", "passes", "layout", "kernel_layout", "dtypes", "ops", "patterns", "regions")
_NAME = r"[A-Za-z][A-Za-z0-9_]*", "a name of letters, digits and underscores"
_LINK = r"\s*[\w.]+(\s*\|\s*[\w.]+)*\s*\??\s*"
_MOST_OPTIONAL = 4  # each one doubles the patterns that TVM must try


def read_rules(root: Entry, default_name: str) -> dict[str, Any]:
    table = root.table(_KEYS)
    name = table["name"].text(*_NAME) if "name" in table else default_name
    steps = [_step(item) for item in table["passes"].items()] if "passes" in table else []
    steps += _layout_steps(table)
    shared = [dtypes_check(table["dtypes"])] if "dtypes" in table else []
    ops = _operators(table["ops"], shared) if "ops" in table else {}
    listed = table["patterns"].table() if "patterns" in table else {}
    patterns = [_pattern(key, entry, ops, shared) for key, entry in listed.items()]
    regions = _regions(table.get("regions", root.child("regions", {})))
    if not ops and not patterns and not root.problems.certain:
        root.child("ops", None).mistake('nothing is supported. Add a table like [ops."nn.conv2d"].')
    return {"name": name, "steps": steps, "ops": ops, "patterns": patterns, "regions": regions}


def _step(entry: Entry) -> dict[str, str]:
    step = entry.text(r"[\w-]+(=[\w,]+)?", "the name of a rewrite or of a Relay pass")
    name, argument = catalog.split_step(step)
    rewrites = catalog.rewrites("relay")
    if name in rewrites:
        try:
            rewrites[name].call(argument)
        except PartdiffError as error:
            entry.mistake(str(error))
    elif name == "ConvertLayout":
        if not argument:
            entry.mistake('ConvertLayout needs a layout. Set layout = "NHWC" instead.')
    elif step and step not in PASSES:
        note = entry.doubt if step[0].isupper() else entry.mistake
        note(f"unknown step '{step}'. {did_you_mean(step, [*rewrites, *PASSES], most=5)}")
    return {"key": entry.key, "step": step}


def _layout_steps(table: dict[str, Entry]) -> list[dict[str, str]]:
    layouts = [table["layout"].choice("NCHW", "NHWC")] if "layout" in table else []
    if "kernel_layout" in table:
        order = r"(?!.*(.).*\1)[OIHW]{4}"
        if not layouts:
            table["kernel_layout"].mistake("needs the key layout as well.")
        layouts.append(table["kernel_layout"].text(order, "an order of the letters OIHW"))
    return [{"key": "layout", "step": f"convert-layout={','.join(layouts)}"}] if layouts else []


def _operators(entry: Entry, shared: list[Check]) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for op, value in _dotted({name: part.value for name, part in entry.table().items()}):
        part = entry.child(op, value)
        if op in found:
            part.mistake("is given twice. Merge the two tables.")
        operator_name(part, op)
        found[op] = {"key": part.key, "checks": operator_checks(part, op, shared)}
    return found


def _dotted(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads [ops.nn.relu] as nested tables. It means the same as [ops."nn.relu"]."""
    for name, value in table.items():
        if prefix + name in NAMESPACES and isinstance(value, dict) and value:
            yield from _dotted(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _pattern(name: str, entry: Entry, ops: dict[str, Any], shared: list[Check]) -> dict[str, Any]:
    if not re.fullmatch(_NAME[0], name):
        entry.mistake(f"a pattern needs {_NAME[1]}.")
    table = entry.table(("chain", "ops"))
    links = [_link(item) for item in table["chain"].items()] if "chain" in table else []
    if not links and isinstance(entry.value, dict):
        entry.mistake('needs a chain, such as chain = ["nn.conv2d", "nn.relu"].')
    elif links and all(link["optional"] for link in links):
        table["chain"].mistake("needs one operator that is not optional.")
    elif sum(link["optional"] for link in links) > _MOST_OPTIONAL:
        table["chain"].mistake(f"has more than {_MOST_OPTIONAL} optional operators. Split it.")
    members = [op for link in links for op in link["ops"]]
    own = _operators(table["ops"], shared) if "ops" in table else {}
    for op in own:
        if links and op not in members:
            table["ops"].child(op, None).mistake(
                f"is not in the chain. {did_you_mean(op, members)}"
            )
    rules = {op: own.get(op) or ops.get(op) or {"checks": shared} for op in members}
    checks = {op: rule["checks"] for op, rule in rules.items()}
    return {"name": name, "key": entry.key, "links": links, "checks": checks}


def _link(entry: Entry) -> dict[str, Any]:
    text = entry.text(_LINK, 'an operator, as in "nn.relu", "nn.relu|clip" or "nn.relu?"')
    names = [operator_name(entry, name) for name in re.findall(r"[\w.]+", text)]
    return {"key": entry.key, "ops": names, "optional": "?" in text}


def _regions(entry: Entry) -> dict[str, Any]:
    table = entry.table(("keep", "size", "min_size"))
    return {
        "keep": table["keep"].choice("all", "largest") if "keep" in table else "all",
        "size": table["size"].choice("ops", "layers", "macs") if "size" in table else "ops",
        "min_size": table["min_size"].whole(0) if "min_size" in table else 0,
    }
