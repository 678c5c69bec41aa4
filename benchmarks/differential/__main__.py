"""Generate single-operator models, import each on both engines, and compare it with its runtime.

FOLDER gets the models and a line of JSON for each result, so a run that was stopped can be resumed.
The exit status is 1 if a value is silently wrong, or on a crash or a raw error.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections import Counter
from pathlib import Path

from benchmarks.differential.generate import convert_for_relax, generate, names_of
from benchmarks.differential.records import SUFFIXES, Record, append_record, read_records
from benchmarks.differential.sweep import BAD, GOOD, judged

_SHARES = {"onnx": 0.48, "onnxruntime": 0.08, "tensorflow": 0.2, "tflite": 0.24}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks.differential", description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--count", type=int, default=5300, help="models, of all families together")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--family", nargs="+", choices=list(_SHARES), default=list(_SHARES))
    parser.add_argument(
        "--engine", nargs="+", choices=["relay", "relax"], default=["relay", "relax"]
    )
    parser.add_argument(
        "--compile-every",
        type=int,
        default=4,
        metavar="N",
        help="have TVM compile one model in N, which takes most of the time; 0 for none",
    )
    parser.add_argument("--only", default="", help="a pattern for the models' names")
    parser.add_argument(
        "--again",
        nargs="*",
        choices=[*GOOD, *BAD],
        metavar="VERDICT",
        help="judge those with these verdicts again; by default, the failures",
    )
    return parser.parse_args()


def _sweep(options: argparse.Namespace, family: str, engine: str, names: list[str]) -> list[Record]:
    folder, suffix = options.folder, SUFFIXES[family]
    again = () if options.again is None else options.again or BAD
    results = folder / f"{family}.{engine}.jsonl"
    known = read_records(results)
    pending = [name for name in names if name not in known or known[name]["verdict"] in again]
    conversions: dict[str, Record] = {}
    if (family, engine) == ("tensorflow", "relax"):
        conversions, suffix = convert_for_relax(folder, pending), ".tflite"
        for name in [n for n in pending if conversions[n]["verdict"] != "converted"]:
            append_record(results, conversions[name])
            pending.remove(name)
    paths = [folder / family / f"{name}{suffix}" for name in pending]
    known = judged(paths, engine, results, options.compile_every)
    for name, record in known.items():
        if record["verdict"] == "right" and conversions.get(name, {}).get("faults"):
            record["verdict"] = "fault"
    return [known[name] for name in names]


def main() -> int:
    options, failures = _options(), 0
    rows: list[list[object]] = []
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
    for family in options.family:
        names = names_of(family, round(options.count * _SHARES[family]), options.seed)
        models = generate(options.folder, family, [n for n in names if re.search(options.only, n)])
        for engine in options.engine:
            records = _sweep(options, family, engine, list(models))
            for record in (each for each in records if each["verdict"] in BAD):
                failures += 1
                print(f"{engine} {record['name']}, {record['verdict']}: {record['detail']}")
                print(f"  {models[record['name']]['description']}", flush=True)
            counts = Counter(record["verdict"] for record in records)
            rows.append([family, engine, len(records), *(counts[each] for each in (*GOOD, *BAD))])
    heading: list[object] = ["family", "engine", "models", *GOOD, *BAD]
    rule: list[object] = ["---"] * len(heading)
    for row in (heading, rule, *rows):
        print(f"| {' | '.join(map(str, row))} |")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
