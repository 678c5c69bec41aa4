"""Run partdiff on the models that this package's make_* modules wrote, and print the tables.

It exits with 1 if a model gets no report or is misread, if a report breaks an invariant, or if
over 5% need --stand-in.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from benchmarks.exports import tables
from benchmarks.exports.run import run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", type=Path, help="the folder of models")
    add("results", type=Path, help="gains a JSON line for each case; a case's last line counts")
    add("--only", nargs="*", default=["*"], metavar="PATTERN", help="such as 'yolo.*' or '*+*'")
    chosen = parser.parse_args()
    run(chosen.models, chosen.results, chosen.only)
    lines = map(json.loads, chosen.results.read_text().splitlines())
    records = {record["case"]: record for record in lines}
    models = [record for case, record in records.items() if "+" not in case]
    pairs = [record for case, record in records.items() if "+" in case]
    print(tables.models_table(models), tables.pairs_table(pairs), sep="\n\n")
    for record in models:
        if not tables.agrees(record):
            print("Not verified:", record["case"], file=sys.stderr)
    broken = [(case, each) for case, r in records.items() for each in r.get("violations", ())]
    for case, violation in broken:
        print(f"Broken invariant: {case}: {violation}", file=sys.stderr)
    sound = all(tables.has_report(each) and not tables.is_misread(each) for each in models)
    sound = sound and not broken
    return int(not sound or sum(map(tables.is_direct, models)) < 0.95 * len(models))


if __name__ == "__main__":
    sys.exit(main())
