"""Stops the benchmark if a faster path has changed a placement, a cause or a fix."""

from __future__ import annotations

import json
from typing import Any


class Results:
    """Each report of one case is held against the baseline's placement, and against the others."""

    def __init__(self, case: str, baseline: str) -> None:
        self._case = case
        self._placements = [_placement(json.loads(line)) for line in baseline.splitlines()]
        self._first: dict[bool, dict[str, Any]] = {}

    def check(self, output: str, flags: tuple[str, ...]) -> None:
        report, run = json.loads(output), f"{self._case} {' '.join(flags)}"
        if [_placement(report[side]) for side in ("left", "right")] != self._placements:
            raise SystemExit(f"{run}: partdiff and the baseline placed operators differently")
        require_in_budget(report, run)
        first = self._first.setdefault("--no-fixes" in flags, _diagnosis(report))
        for part, value in _diagnosis(report).items():
            if value != first[part]:
                raise SystemExit(f"{run}: its {part} differ from those of the first run")


def require_in_budget(report: dict[str, Any], run: str) -> None:
    if any("--fix-budget" in note for note in report["notes"]):
        raise SystemExit(f"{run}: the experiments reached their time budget")


def _placement(side: dict[str, Any]) -> Any:
    return sorted(sorted(region["ops"].items()) for region in side["regions"]), side["host_ops"]


def _diagnosis(report: dict[str, Any]) -> dict[str, Any]:
    """Without a fix's rounding error, which depends on whose kernels ran."""
    fixes = [{k: v for k, v in fix.items() if k != "numerics"} for fix in report["fixes"]]
    return {"findings": report["findings"], "fixes": fixes}
