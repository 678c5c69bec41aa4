"""Change one thing in random networks, and count what `verify` and `fix` make of it.

From the repository's root: python -m benchmarks.mutations FOLDER. It exits with 1 if a mutant is
called equal, or if a fix makes its change.
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.mutations.blocks import BLOCKS
from benchmarks.mutations.trial import Trial, run
from partdiff.runner.pool import keep_workers


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="for the models")
    add("--blocks", nargs="+", choices=BLOCKS, default=BLOCKS, metavar="BLOCK")
    add("--seeds", type=int, default=8, help="networks for each block")
    add("--first-seed", type=int, default=0)
    add("--fixes", type=int, default=2, help="of those, how many `fix` is run on")
    add("--jobs", type=int, default=1)
    chosen = parser.parse_args()
    chosen.folder.mkdir(parents=True, exist_ok=True)

    def one(case: tuple[int, str]) -> Trial:
        number, block = case
        seed, with_fix = chosen.first_seed + number, number < chosen.fixes
        trial = run(block, seed, chosen.folder, with_fix=with_fix)
        print(trial, file=sys.stderr)
        return trial

    cases = [(number, block) for number in range(chosen.seeds) for block in chosen.blocks]
    with keep_workers(), ThreadPoolExecutor(chosen.jobs) as pool:
        trials = list(pool.map(one, cases))
    print("| Changed | Mutants | Shown by onnxruntime | `verify` on those | Respelled | `fix` |")
    print("|---|---|---|---|---|---|")
    for kind in dict.fromkeys(kind for kind, _ in BLOCKS.values()):
        print(_row(kind, [each for each in trials if BLOCKS[each.block][0] == kind]))
    print(_row("all", trials))
    return int(any((t.is_shown and t.mutant == "equal") or t.fix == "changed" for t in trials))


def _row(kind: str, trials: list[Trial]) -> str:
    shown = [each for each in trials if each.is_shown]
    tallies = (
        Counter(each.mutant for each in shown),
        Counter(each.respelled for each in trials),
        Counter(each.fix for each in trials if each.fix != "not tried"),
    )
    cells = [", ".join(f"{n} {word}" for word, n in tally.most_common()) for tally in tallies]
    return f"| {' | '.join([kind, str(len(trials)), str(len(shown)), *cells])} |"


if __name__ == "__main__":
    sys.exit(main())
