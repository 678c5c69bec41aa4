"""Plant known changes in small networks, and score what partdiff says about them.

From the repository's root: python -m benchmarks.planted RESULTS. It exits with 1 after any miss.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from benchmarks.planted.cases import BACKENDS, all_cases, with_controls
from benchmarks.planted.kinds import KINDS
from benchmarks.planted.outputs import check_fixes
from benchmarks.planted.run import run
from benchmarks.planted.score import summary


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("results", type=Path, help="a JSON line for each case; the models go beside it")
    add("--score", action="store_true", help="score these results, and run no diff")
    add("--kinds", nargs="+", metavar="KIND", help="only these, alone or in pairs with each other")
    add("--backends", nargs="+", choices=BACKENDS, default=BACKENDS)
    add("--held-back", action="store_true", help="run the held-back kinds instead of the others")
    add("--check-fixes", action="store_true", help="run fixes on stock TVM, against onnxruntime")
    add("--jobs", type=int, default=1, help="diffs to run at once")
    chosen = parser.parse_args()
    offered = [name for name, kind in KINDS.items() if kind.held_back == chosen.held_back]
    kinds = set(chosen.kinds or offered)
    if not kinds <= set(offered):
        parser.error(f"--kinds takes {', '.join(offered)}")
    if not chosen.score:
        cases = [c for c in all_cases() if c.backend in chosen.backends and kinds >= set(c.kinds)]
        run(with_controls(cases), chosen.results, chosen.jobs)
    records = [json.loads(line) for line in chosen.results.read_text().splitlines()]
    if chosen.check_fixes:
        check_fixes(records, chosen.results.parent)
    text, complete = summary(records)
    print(text)
    return int(not complete)


if __name__ == "__main__":
    sys.exit(main())
