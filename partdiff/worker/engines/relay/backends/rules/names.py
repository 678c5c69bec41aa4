"""Checks the names in a rules file against the TVM that runs, with its plugins loaded."""

from __future__ import annotations

from typing import Any, Dict, Iterable, Iterator, List, Tuple

import tvm

from partdiff.errors import PartdiffError, did_you_mean
from partdiff.snapshot import INPUT, Graph
from partdiff.worker.pipeline.prepare import prepare_source

_LAYOUT_ATTRIBUTES = {"layout", "data_layout"}


def require_known_names(path: str, rules: Dict[str, Any], graph: Graph) -> None:
    met = {node.op: list(node.attrs) for node in graph.nodes}
    lines = dict.fromkeys([*unknown_steps(rules), *_operators(rules), *_attributes(rules, met)])
    if lines:
        raise PartdiffError(f"{path}: fix these rules:\n  " + "\n  ".join(lines))


def relay_operators() -> List[str]:
    names = map(str, tvm.ir.Op.list_op_names())
    return sorted(name for name in names if not name.startswith(("tir.", "relax.")))


def unknown_steps(rules: Dict[str, Any]) -> Iterator[str]:
    for step in rules["steps"]:
        try:
            prepare_source("relay", [step["step"]])
        except PartdiffError as error:
            yield f"{step['key']}: {str(error).partition(' A step is')[0]}"


def _checks(rules: Dict[str, Any]) -> Iterable[Tuple[str, Dict[str, Any]]]:
    tables = [{op: rule["checks"] for op, rule in rules["ops"].items()}]
    tables += [pattern["checks"] for pattern in rules["patterns"]]
    return [(op, check) for table in tables for op, checks in table.items() for check in checks]


def _operators(rules: Dict[str, Any]) -> Iterator[str]:
    named = [(rule["key"], op) for op, rule in rules["ops"].items()]
    for pattern in rules["patterns"]:
        named += [(link["key"], op) for link in pattern["links"] for op in link["ops"]]
    for _, check in _checks(rules):
        named += [(check["key"], op) for op in check.get("allowed", ()) if op != INPUT]
    known = relay_operators()
    for key, op in named:
        if op not in known:
            yield f"{key}: Relay has no operator '{op}'. {did_you_mean(op, known, most=5)}"


def _attributes(rules: Dict[str, Any], met: Dict[str, List[str]]) -> Iterator[str]:
    known = relay_operators()
    for op, check in _checks(rules):
        if op not in known or check["test"] not in ("attribute", "axis"):
            continue
        key, name, present = check["key"], check["name"], met.get(op)
        if present is None:  # TVM lists the attributes of a call, but not of an operator
            yield from [f"{key}: {check['doubt']}"] if check.get("doubt") else []
        elif check["test"] == "attribute" and name not in present:
            yield f"{key}: {op} has no attribute '{name}'. {did_you_mean(name, present)}"
        elif check["test"] == "axis" and not _LAYOUT_ATTRIBUTES.intersection(present):
            yield f"{key}: {op} has no layout that names its axes. Limit its shape instead."
