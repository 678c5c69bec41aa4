"""Has a worker write a fix as a script, and holds the script to what the fix promised."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
from dataclasses import replace
from pathlib import Path

from partdiff.analysis.figures import Figures, totals
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Fix
from partdiff.errors import PartdiffError
from partdiff.experiments.models import Runnable
from partdiff.files import is_stream
from partdiff.protocol.writing import SAVED_WITH_SCRIPT, WriteScript, WrittenScript, data_name
from partdiff.runner.overwrites import require_unread
from partdiff.snapshot import Failure, Snapshot

_MODEL_SUFFIXES = (".onnx", data_name(".onnx"), ".pb", ".tflite")


def write_script(
    model: Runnable,
    fix: Fix | None,
    promised: Snapshot,
    path: Path,
    destination: Path,
    output: Path | None,
) -> WrittenScript:
    """Writes it to `path`, for use at `destination`. A copy of the model goes beside `path`.

    `promised` is the model as partitioned with the fix. `output` is another file of this run.
    """
    wanted = PlacedGraph("left", promised)
    backend = Path(promised.settings.backend).name
    summary = fix.summary if fix else "work around the faults of the importer"
    heading = [
        f"Result: {totals(wanted.figures)}.",
        f"Fix for {promised.model.name} under {backend}: {summary}.",
    ]
    pipeline = replace(model.pipeline, settings=promised.settings)
    faults = promised.importer_faults
    stem = _free_stem(destination, output)
    task = WriteScript(str(path), str(destination), pipeline, wanted.graph, heading, faults, stem)
    answer = model.session.ask(task, "writing the script, and running it without partdiff")
    if isinstance(answer, Failure):
        problem = f"writing it failed ({answer.cause})"
    elif answer.problem:
        problem = answer.problem
    elif answer.model and is_stream(destination):
        raise PartdiffError(
            f"{destination}: this script loads a repaired model, which must be saved beside it. "
            "Give --script a file."
        )
    else:
        got = PlacedGraph("left", replace(promised, partitioned=answer.partitioned))
        if _operators(got.figures) == _operators(wanted.figures):
            return answer
        problem = f"it gives another placement ({totals(got.figures)})"
    advice = f"The fix's flags are {' '.join(fix.flags)}." if fix else ""
    raise PartdiffError(
        f"{destination}: the script failed its check, so nothing was written: {problem}. "
        f"Run with --verbose to see more. {advice}".strip()
    )


def _free_stem(script: Path, output: Path | None) -> str:
    """A name for the script's model that overwrites nothing of the user's: build.model, or else
    build.model2 and so on."""
    numbered = (f"{script.stem}.model{number}" for number in itertools.count(2))
    for stem in itertools.chain([f"{script.stem}.model"], numbered):
        paths = [script.resolve().with_name(stem + suffix) for suffix in _MODEL_SUFFIXES]
        if output and output.resolve() in paths:
            continue
        if all(_was_saved_with(script, path) for path in paths if os.path.lexists(path)):
            break
    return stem


def _was_saved_with(script: Path, path: Path) -> bool:
    """Whether an earlier run wrote this very file with the script, and it is no input now."""
    with contextlib.suppress(OSError, PartdiffError):
        if script.is_file() and path.is_file() and not (path.is_symlink() or is_stream(script)):
            require_unread(path)
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            return f"\n# {SAVED_WITH_SCRIPT}{digest}\n".encode() in script.read_bytes()
    return False


def _operators(figures: Figures) -> object:
    return sorted(list(region.ops.items()) for region in figures.regions), figures.host_ops
