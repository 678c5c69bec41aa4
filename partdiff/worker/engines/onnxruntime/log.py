"""Reads a provider's verdicts from the verbose log. Of the listed ones, only QNN gives any."""

from __future__ import annotations

import re
from typing import Dict, List, NamedTuple

_VERDICT = re.compile(r"Validation (PASSED|FAILED) for \d+ nodes in \S+ \((\S+)\) :\n((?:\t.*\n)+)")
_MEMBER = re.compile(r"^\tOperator type: (\S+) Node name: (.*) Node index: \d+$", re.MULTILINE)
_REASON = re.compile(r"^\tREASON : (.*)$", re.MULTILINE)
_CODE = re.compile(r"with error code (\d+)")
_LINE = re.compile(r"\[[WEF]:onnxruntime[^\]]*\] (.*?)(?:\x1b\[m)?$", re.MULTILINE)


class LoggedVerdict(NamedTuple):
    """On a node unit: one operator, with the quantise and dequantise nodes around it."""

    passed: bool
    target: str
    """The name of that operator."""
    reason: str


def verdicts_in(log: str) -> Dict[str, LoggedVerdict]:
    """By the name of each node. A provider is asked again after a change of layout."""
    found: Dict[str, LoggedVerdict] = {}
    start = 0
    for entry in _VERDICT.finditer(log):
        outcome, op, lines = entry.groups()
        members = _MEMBER.findall(lines)
        reason = " ".join(_REASON.findall(lines)).strip().rstrip(".")
        if code := _CODE.search(log, start, entry.start()):
            reason += f" (error {code[1]})"
        target = next((name for kind, name in members if kind == op), "")
        found.update(
            (name, LoggedVerdict(outcome == "PASSED", target, reason)) for _, name in members
        )
        start = entry.end()
    return found


def complaints_in(log: str) -> List[str]:
    """Its warnings and errors, each once."""
    return list(dict.fromkeys(_LINE.findall(log)))
