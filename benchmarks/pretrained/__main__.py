"""Diagnose the models that benchmarks.pretrained.export wrote, and print the table.

It exits with 1 if a target is missed. A case that is already in the results is not run again.
"""

from __future__ import annotations

import argparse
import fnmatch
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.pretrained import cases, release
from benchmarks.pretrained.cases import Record

MOST_TIMES_THE_PLAIN_RUN, MOST_LINES, LEAST_TIMES_THE_SCRIPT = 3, 60, 2
AGAINST_THE_SCRIPT = "minilm"


def misses(record: Record) -> Iterator[str]:
    yield from record["violations"]
    if record["before"]["status"] != "ok":
        yield f"the pipeline's status is {record['before']['status']}"
    if record["over_budget"]:
        yield "the budget ran out"
    if len(record["text"].splitlines()) > MOST_LINES:
        yield f"the report has more than {MOST_LINES} lines"
    if record["fix"] and record["full"][0] > MOST_TIMES_THE_PLAIN_RUN * record["plain"][0]:
        yield f"it took more than {MOST_TIMES_THE_PLAIN_RUN} times the run with --no-fixes"
    if "release" in record and release.is_ahead(record["release"], record):
        yield f"the release does better, with: {record['release']['fix']}"
    if "by_hand" in record:
        (slow, _, much), (quick, _, little) = record["by_hand"], record["diagnosis"]
        if slow < LEAST_TIMES_THE_SCRIPT * quick or little > much:
            yield "it is not twice as fast as the script, in no more memory"


def table(records: list[Record]) -> str:
    def placement(outcome: Record) -> str:
        return "{offloaded}/{total}".format(**outcome["layers"]) + f" in {outcome['regions']}"

    def cell(record: Record) -> str:
        after = f" → {placement(record['after'])}" if record["after"] else ""
        seconds, ratio = record["full"][0], record["full"][0] / record["plain"][0]
        return f"{placement(record['before'])}{after}; {seconds:.0f} s, {ratio:.1f}×"  # noqa: RUF001

    cells = {(each["model"], each["backend"]): cell(each) for each in records}
    rows = [["Model", *cases.BACKENDS], ["---"] * (1 + len(cases.BACKENDS))]
    for model in sorted({each["model"] for each in records}):
        rows.append([model, *(cells.get((model, backend), "") for backend in cases.BACKENDS)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def new_records(chosen: argparse.Namespace, done: set[str]) -> Iterator[Record]:
    for model in sorted(chosen.models.glob("*.onnx")):
        names = {backend: f"{model.stem}:{backend}" for backend in cases.BACKENDS}
        wanted = [
            backend
            for backend, name in names.items()
            if name not in done and any(fnmatch.fnmatch(name, each) for each in chosen.only)
        ]
        keywords = cases.keywords_for(model) if wanted else {}
        for backend in wanted:
            record = cases.run(model, keywords, backend)
            reached = record["after"] or record["before"]
            # Nothing beats one region with all the work.
            if chosen.release and (reached["share"], reached["regions"]) != (1, 1):
                record["release"] = release.compare(model, record, chosen.release)
            if (model.stem, backend) == (AGAINST_THE_SCRIPT, "tensorrt"):
                record.update(cases.against_the_script(model, keywords))
            yield record


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", type=Path, help="the folder of models")
    add("results", type=Path, help="gains a JSON line for each case")
    add("--only", nargs="*", default=["*"], metavar="PATTERN", help="such as 'minilm*:dnnl'")
    add("--release", type=Path, metavar="FOLDER", help="an earlier checkout, whose fixes to beat")
    chosen = parser.parse_args()
    chosen.results.touch()
    records = list(map(json.loads, chosen.results.read_text().splitlines()))
    for record in new_records(chosen, {"{model}:{backend}".format(**each) for each in records}):
        records.append(record)
        with chosen.results.open("a") as results:
            print(json.dumps(record), file=results)
    print(table(records))
    missed = [(each, miss) for each in records for miss in misses(each)]
    for record, miss in missed:
        print(f"{record['model']}, {record['backend']}: {miss}", file=sys.stderr)
    for record in (each for each in records if "by_hand" in each):
        for name in ("by_hand", "diagnosis"):
            print(
                "{}, {}: {:.1f} s, {:.1f} CPU s, {:.0f} MB".format(
                    record["model"], name, *record[name]
                )
            )
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
