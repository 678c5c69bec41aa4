"""Runs partdiff and the baseline, stock.py, by turns, and prints a table of the targets.

From the repository's root: python -m benchmarks.run. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import compileall
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import chains
from benchmarks.measure import Cost, measure
from benchmarks.models import HERE, add_arguments, pair
from benchmarks.same_results import Results, require_in_budget

TARGETS: dict[str, dict[str, float]] = {
    "MobileNetV2:tensorrt": {"fixes": 3, "no-fixes": 5.1, "cached": 25},
    "ResNet50:tensorrt": {"fixes": 3, "no-fixes": 5.9, "cached": 25, "verify": 1},
    "MobileNetV2:arm_compute_lib": {"fixes": 1.5, "cached": 25},
    "DenseNet121:tensorrt": {"cached": 25},
    "TransformerEncoder:tensorrt": {"cached": 25},
}
"""How many times faster than the baseline each run must be."""
TIMED = {"fixes": ("--no-cache",), "no-fixes": ("--no-cache", "--no-fixes"), "cached": ()}
MODEL_ROWS = (*TIMED, "verify", "memory", "stock")
ROWS = (*MODEL_ROWS, "growth", "repeats", "analysis", "help")
CHAINS = {"regions": ((200, 20), (200, 200)), "layers": ((50, 5), (500, 5))}
"""The layers and regions of a small pair, and of one with ten times as many."""
MOST_GROWTH = 15
PARTDIFF = (sys.executable, "-m", "partdiff")
LEVEL = ("--opt-level", "3")


class Row(NamedTuple):
    case: str
    run: str
    measured: str
    target: str = ""
    met: bool = True


def model_rows(case: str, chosen: argparse.Namespace, cache: str) -> Iterator[Row]:
    name, _, backend = case.partition(":")
    files = pair(name, chosen)
    by_hand = [sys.executable, str(HERE / "stock.py"), backend, *files, *LEVEL]
    baselines = [measure(by_hand, {})]
    results = Results(case, baselines[0].output)

    def diff(*flags: str, memory: bool = False) -> Cost:
        command = _diff(files, backend, *flags)
        cost = measure(command, {"PARTDIFF_CACHE": cache}, memory=memory)
        results.check(cost.output, flags)
        return cost

    def timed(run: str) -> Cost:
        if run in TIMED:
            return diff(*TIMED[run])
        cost = measure([*PARTDIFF, "verify", *files, "--no-cache", "--format", "json"], {})
        if not json.loads(cost.output)["same_outputs"]:
            raise SystemExit(f"{case}: verify does not find the two files equal")
        return cost

    if "cached" in chosen.rows:
        diff()
    costs: dict[str, list[Cost]] = {run: [] for run in (*TIMED, "verify") if run in chosen.rows}
    for turn in range(chosen.rounds):  # a shared machine's speed drifts
        baselines += [measure(by_hand, {})] if turn else []
        for run, each in costs.items():
            each.append(timed(run))
    yield Row(case, "baseline", _spent(baselines))
    for run, each in costs.items():
        ratios = [slow.wall / fast.wall for slow, fast in zip(baselines, each, strict=True)]
        ratio, least = statistics.median(ratios), TARGETS.get(case, {}).get(run, 0)
        measured = f"{ratio:.1f}x, at worst {min(ratios):.1f}x: {_spent(each)}"
        yield Row(case, run, measured, f"{least}x" if least else "", ratio >= least)
    if "memory" in chosen.rows:
        ours = diff("--no-cache", memory=True).peak_megabytes
        theirs = measure(by_hand, {}, memory=True).peak_megabytes
        measured = f"{ours:.0f} MB against {theirs:.0f}"
        yield Row(case, "peak memory", measured, "the baseline's", ours <= theirs)
    if "stock" in chosen.rows:
        diff("--no-cache")
        slow = diff("--no-cache", "--stock", "--fix-budget", "3600", "--timeout", "3600")
        yield Row(case, "--stock", f"the same placement, causes and fixes: {_spent([slow])}")


def growth_rows(folder: Path) -> Iterator[Row]:
    def cost(layers: int, regions: int) -> Cost:
        command = _diff(chains.pair(folder, layers, regions), "tensorrt", "--no-cache")
        timed, run = measure(command, {}), f"{layers} layers in {regions} regions"
        report = json.loads(timed.output)
        require_in_budget(report, run)
        repaired = any(f["status"] == "confirmed" and f["closes_gap"] for f in report["fixes"])
        if len(report["right"]["regions"]) != regions or not repaired:
            raise SystemExit(f"{run}: it has other regions, or was not repaired")
        timed.peak_megabytes = measure(command, {}, memory=True).peak_megabytes
        return timed

    for what, sizes in CHAINS.items():
        small, large = (cost(*size) for size in sizes)
        case = f"ten times the {what}"
        yield _growth(case, "time", "s", small.wall, large.wall)
        yield _growth(case, "memory", "MB", small.peak_megabytes, large.peak_megabytes)


def repeats_rows(folder: Path, rounds: int) -> Iterator[Row]:
    """The search's time is what a diagnosis takes beyond `--no-fixes`, confirming included."""

    def search(blocks: int, backend: str) -> float:
        command = [*PARTDIFF, "show", chains.transformer(folder, blocks), "--backend", backend]
        command += ["--no-cache", "--format", "json"]
        extra = []
        for _ in range(rounds):
            plain, full = measure([*command, "--no-fixes"], {}), measure(command, {})
            require_in_budget(json.loads(full.output), f"{blocks} blocks")
            extra.append(full.wall - plain.wall)
        return statistics.median(extra)

    for backend in ("tensorrt", "dnnl", str(HERE / "pretrained" / "npu.toml")):
        two, twelve = search(2, backend), search(12, backend)
        measured = f"{twelve / two:.1f}x: {twelve:.1f} s against {two:.1f}"
        case = f"12 blocks against 2, {Path(backend).name}"
        yield Row(case, "search time", measured, "2x or less", twelve <= 2 * two)


def analysis_rows() -> Iterator[Row]:
    from benchmarks.large_snapshots import megabytes, seconds

    case = "10,000 nodes against 1,000"
    yield _growth(case, "analysis time", "s", *seconds(1_000, 10_000))
    yield _growth(case, "analysis memory", "MB", megabytes(1_000), megabytes(10_000))


def help_row() -> Row:
    command = [sys.executable, "-X", "importtime", "-m", "partdiff", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    heavy = sorted(set(re.findall(r"\| +(tvm|tensorflow)\b", imported)))
    wall = measure([*PARTDIFF, "--help"], {}).wall
    measured = f"{wall:.2f} s, imports {' and '.join(heavy) or 'neither'}"
    return Row("", "--help", measured, "neither TVM nor TensorFlow", not heavy)


def all_rows(chosen: argparse.Namespace, folder: str) -> Iterator[Row]:
    for case in chosen.cases if set(MODEL_ROWS).intersection(chosen.rows) else ():
        yield from model_rows(case if ":" in case else f"{case}:tensorrt", chosen, folder)
    if "growth" in chosen.rows:
        yield from growth_rows(Path(folder))
    if "repeats" in chosen.rows:
        yield from repeats_rows(Path(folder), chosen.rounds)
    if "analysis" in chosen.rows:
        yield from analysis_rows()
    if "help" in chosen.rows:
        yield help_row()


def _diff(files: list[str], backend: str, *flags: str) -> list[str]:
    return [*PARTDIFF, "diff", *files, "--backend", backend, *LEVEL, "--format", "json", *flags]


def _growth(case: str, run: str, unit: str, small: float, large: float) -> Row:
    measured = f"{large / small:.1f}x: {large:.4g} {unit} against {small:.4g}"
    return Row(case, run, measured, f"{MOST_GROWTH}x or less", large <= MOST_GROWTH * small)


def _spent(costs: list[Cost]) -> str:
    wall, cpu = statistics.median(c.wall for c in costs), statistics.median(c.cpu for c in costs)
    return f"{wall:.1f} s, {cpu:.1f} CPU s"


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
    add("--cases", nargs="+", default=list(TARGETS), metavar="MODEL[:BACKEND]")
    add("--rows", nargs="+", default=ROWS, choices=ROWS)
    add("--rounds", type=int, default=3, help="of each timed run, whose median counts")
    chosen = parser.parse_args()
    print(f"{_machine()}\n\n| Case | Run | Measured | Target |\n|---|---|---|---|", flush=True)
    # As pip does when it installs. Under PYTHONDONTWRITEBYTECODE, each run would compile anew.
    compileall.compile_dir(HERE.parent / "partdiff", quiet=1)
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        for row in all_rows(chosen, folder):
            verdict = f"{row.target}: {'met' if row.met else 'MISSED'}" if row.target else ""
            print(f"| {row.case} | {row.run} | {row.measured} | {verdict} |", flush=True)
            missed |= not row.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
