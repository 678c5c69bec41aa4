"""Has a worker write a fix as a script, and holds the script to what the fix promised."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from partdiff.analysis.figures import Figures, totals
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Fix
from partdiff.catalog.writing import WriteScript
from partdiff.errors import PartdiffError
from partdiff.experiments.models import Runnable
from partdiff.snapshot import Failure, Snapshot


def write_script(
    model: Runnable, fix: Fix | None, promised: Snapshot, path: Path, destination: Path
) -> list[str]:
    """Writes it to `path`, for use at `destination`. Returns what was stood in for in its check.

    `promised` is the model as partitioned with the fix.
    """
    wanted = PlacedGraph("left", promised)
    heading = [
        f"Model: {promised.model.name}. Backend: {Path(promised.settings.backend).name}.",
        f"Fix: {fix.summary if fix else 'work around the faults of the importer'}.",
        f"Result: {totals(wanted.figures)}.",
    ]
    pipeline = replace(model.pipeline, settings=promised.settings)
    faults = promised.importer_faults
    task = WriteScript(str(path), str(destination), pipeline, wanted.graph, heading, faults)
    answer = model.session.ask(task, "writing the script, and running it without partdiff")
    if isinstance(answer, Failure):
        problem = f"writing it failed ({answer.cause})"
    elif answer.problem:
        problem = answer.problem
    else:
        got = PlacedGraph("left", replace(promised, partitioned=answer.partitioned))
        if _operators(got.figures) == _operators(wanted.figures):
            return answer.stand_ins
        problem = f"it gives another placement ({totals(got.figures)})"
    advice = f"The fix's flags are {' '.join(fix.flags)}." if fix else ""
    raise PartdiffError(
        f"{destination}: the script failed its check, so nothing was written: {problem}. "
        f"Run with --verbose to see more. {advice}".strip()
    )


def _operators(figures: Figures) -> object:
    return sorted(list(region.ops.items()) for region in figures.regions), figures.host_ops
