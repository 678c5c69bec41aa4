"""Runs partdiff and the baseline, stock.py, side by side, and prints a table of the targets.

From the repository's root: python -m benchmarks.run. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measure import Cost, measure
from benchmarks.models import HERE, add_arguments, pair

TARGETED = ("MobileNetV2:tensorrt", "ResNet50:tensorrt")
REPORTED = ("DenseNet121:tensorrt", "TransformerEncoder:tensorrt", "MobileNetV2:arm_compute_lib")
ROWS = ("cold", "cached", "fixes", "scaling", "help")
PARTDIFF = (sys.executable, "-m", "partdiff")


class Row(NamedTuple):
    case: str
    run: str
    measured: str
    target: str = ""
    met: bool = True


def model_rows(case: str, chosen: argparse.Namespace) -> Iterator[Row]:
    name, _, backend = case.partition(":")
    files = pair(name, chosen)
    level = ["--opt-level", "3"]
    stock = measure([sys.executable, str(HERE / "stock.py"), backend, *files, *level], {}, [0])
    yield Row(case, "baseline", _spent(stock))

    def against(run: str, cost: Cost, least: int) -> Row:
        ratio = stock.wall / cost.wall
        target = f"{least}x" if case in TARGETED else ""
        return Row(case, run, f"{ratio:.1f}x: {_spent(cost)}", target, not target or ratio >= least)

    with tempfile.TemporaryDirectory() as cache:

        def diff(*flags: str) -> Cost:
            command = [*PARTDIFF, "diff", *files, "--backend", backend, *level, "--format", "json"]
            cost = measure([*command, *flags], {"PARTDIFF_CACHE": cache}, [0, 1])
            if _placements(json.loads(cost.output)) != _parsed(stock.output):
                raise SystemExit(f"{case}: partdiff and the baseline placed operators differently")
            return cost

        if "cold" in chosen.rows:
            cold = diff("--no-fixes", "--no-cache")
            yield against("--no-fixes --no-cache", cold, 4)
            share = cold.peak_megabytes / stock.peak_megabytes
            target = "100% or less" if case in TARGETED else ""
            measured = f"{share:.0%} of the baseline's"
            yield Row(case, "its peak memory", measured, target, not target or share <= 1)
        if "cached" in chosen.rows:
            diff("--no-fixes")
            yield against("--no-fixes, from the cache", diff("--no-fixes"), 25)
        if "fixes" in chosen.rows:
            cost = diff("--no-cache")
            statuses = [fix["status"] for fix in json.loads(cost.output)["fixes"]]
            run = f"--no-cache, {statuses.count('confirmed')} of {len(statuses)} fixes confirmed"
            yield against(run, cost, 1)


def scaling_rows() -> Iterator[Row]:
    from benchmarks import scaling

    for what, unit, small, large in (
        ("time", "s", *scaling.seconds(1_000, 10_000)),
        ("memory", "MB", scaling.megabytes(1_000), scaling.megabytes(10_000)),
    ):
        measured = f"{large / small:.1f}x: {large:.2f} {unit} against {small:.2f} {unit}"
        run = f"analysis {what}"
        yield Row("10,000 nodes against 1,000", run, measured, "15x or less", large <= 15 * small)


def help_row() -> Row:
    command = [sys.executable, "-X", "importtime", "-m", "partdiff", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    heavy = sorted(set(re.findall(r"\| +(tvm|tensorflow)\b", imported)))
    wall = measure([*PARTDIFF, "--help"], {}, [0]).wall
    measured = f"{wall:.2f} s, imports {' and '.join(heavy) or 'neither'}"
    return Row("", "--help", measured, "neither TVM nor TensorFlow", not heavy)


def all_rows(chosen: argparse.Namespace) -> Iterator[Row]:
    if {"cold", "cached", "fixes"}.intersection(chosen.rows):
        for case in chosen.cases:
            yield from model_rows(case if ":" in case else f"{case}:tensorrt", chosen)
    if "help" in chosen.rows:
        yield help_row()
    if "scaling" in chosen.rows:  # last, since a child's peak memory starts from this process's
        yield from scaling_rows()


def _spent(cost: Cost) -> str:
    return f"{cost.wall:.1f} s, {cost.cpu:.1f} CPU s, {cost.peak_megabytes:.0f} MB"


def _placements(report: dict[str, Any]) -> list[Any]:
    return [_placement(report[side]) for side in ("left", "right")]


def _parsed(lines: str) -> list[Any]:
    return [_placement(json.loads(line)) for line in lines.splitlines()]


def _placement(side: dict[str, Any]) -> Any:
    return sorted(sorted(region["ops"].items()) for region in side["regions"]), side["host_ops"]


def _machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{processor[1] if processor else platform.machine()}, {os.cpu_count()} cores, "
        f"load {os.getloadavg()[0]:.1f}, Python {platform.python_version()}"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add_arguments(parser)
    add("--cases", nargs="+", default=[*TARGETED, *REPORTED], metavar="MODEL[:BACKEND]")
    add("--rows", nargs="+", default=ROWS, choices=ROWS)
    chosen = parser.parse_args()
    print(f"{_machine()}\n\n| Case | Run | Measured | Target |\n|---|---|---|---|", flush=True)
    missed = False
    for row in all_rows(chosen):
        verdict = f"{row.target}: {'met' if row.met else 'MISSED'}" if row.target else ""
        print(f"| {row.case} | {row.run} | {row.measured} | {verdict} |", flush=True)
        missed |= not row.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
