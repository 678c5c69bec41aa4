"""Runs partdiff on the cases, and keeps all that scoring needs."""

from __future__ import annotations

import json
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import partdiff
from benchmarks.invariants import violations
from benchmarks.planted.cases import BACKENDS, Case
from benchmarks.planted.kinds import KINDS
from benchmarks.planted.networks import healthy
from partdiff.report.json_report import report_data
from partdiff.runner.pool import keep_workers

Record = dict[str, Any]


def run(cases: list[Case], results: Path, jobs: int) -> None:
    """Write a JSON line for each case, and the models in the same folder."""
    folder = results.parent
    folder.mkdir(parents=True, exist_ok=True)
    planted = {each: each.write(folder) for case in cases for each in (case, *case.alone())}
    with keep_workers(), ThreadPoolExecutor(jobs) as pool, results.open("w") as lines:
        records = pool.map(lambda case: _record(case, planted[case], folder), cases)
        for done, record in enumerate(records, 1):
            print(json.dumps(record), file=lines, flush=True)
            print(f"{done}/{len(cases)}", record["backend"], *record["files"], file=sys.stderr)


def _record(case: Case, planted: list[list[str]], folder: Path) -> Record:
    changes = {KINDS[name].changes for name in case.kinds} - {"nothing"}
    record: Record = {
        "backend": case.backend,
        "files": case.files,
        "kinds": case.kinds,
        "planted": planted,
        "replaced": [healthy(case.network).graph.node[at].name for at, _ in case.faults],
        "changes": min(changes, default="nothing"),
    }
    try:
        report = _diff(case, folder)
        record |= {"report": report_data(report), "worse": bool(report.differences.losses)}
        record["violations"] = violations(record["report"])
        if len(case.faults) > 1:
            alone = (_diff(each, folder, fixes=False) for each in case.alone())
            record["worse_alone"] = [bool(each.differences.losses) for each in alone]
        elif changes:
            left, right = (folder / name for name in case.files)
            verdict = partdiff.verify(left, right, engine=BACKENDS[case.backend].get("engine"))
            where = verdict.first_difference.right if verdict.first_difference else []
            record["verify"] = {"same_outputs": verdict.same_outputs, "nodes": list(where)}
    except Exception:  # a crash is a result, and the other cases still run
        record["error"] = traceback.format_exc()
    return record


def _diff(case: Case, folder: Path, fixes: bool = True) -> partdiff.DiffReport:
    left, right = case.files
    return partdiff.diff(folder / left, folder / right, fixes=fixes, **BACKENDS[case.backend])
