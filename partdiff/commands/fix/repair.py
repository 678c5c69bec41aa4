"""Chooses the fix that `partdiff fix` writes, and has it written and checked."""

from __future__ import annotations

import contextlib
import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

from partdiff import catalog
from partdiff.analysis.compare.judge import does_harm
from partdiff.analysis.figures import Figures
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Fix, Report
from partdiff.analysis.wording.english import listing
from partdiff.commands.fix.onnx_repair import OnnxRepair, RepairedFile
from partdiff.commands.fix.script_repair import write_script
from partdiff.config import Config
from partdiff.experiments.models import OpenedModel, Runnable
from partdiff.experiments.numerics import check_steps
from partdiff.protocol.writing import SLIM, PinnedAxis
from partdiff.snapshot import Numerics, Settings, Snapshot


@dataclass
class Repair:
    """What `fix` found, and what it wrote."""

    report: Report
    """Of the model as it was. It is the left side, and the reference is the right."""
    fix: Fix | None = None
    """None if there is none, or if only the importer's workarounds were written."""
    output: str | None = None
    """The ONNX file, if it was written."""
    script: str | None = None
    """The script, if it was written."""
    after: Figures | None = None
    """Of the ONNX file when partitioned with `flags`, or else of the script or the fix."""
    flags: list[str] = field(default_factory=list)
    """The part of the fix that the ONNX file cannot hold. Without such a file, all of it."""
    numerics: Numerics | None = None
    """The ONNX file against the original, in onnxruntime."""
    stand_ins: list[str] = field(default_factory=list)
    """What was stood in for when the script was run."""
    notes: list[str] = field(default_factory=list)
    exit_code: int = 1
    pinned: list[PinnedAxis] = field(default_factory=list)
    """The axes that the original leaves open, and that the ONNX file fixes."""
    script_model: str | None = None
    """The repaired copy that was saved beside the script. None if that loads the original."""


@dataclass
class RepairTarget:
    """The files that the user asked for, and a temporary folder in which to make them."""

    output: Path | None
    script: Path | None
    folder: Path
    finished: dict[Path, Path] = field(default_factory=dict)
    """For each destination, the file that has passed its checks."""


def repair(report: Report, opened: OpenedModel, config: Config, target: RepairTarget) -> Repair:
    """The files that the result names are left in `target.finished`, for the caller to publish."""
    model, side = opened.content, report.sides[0]
    assert isinstance(model, Runnable)
    fixes = [fix for fix in report.fixes if fix.side == side.name and fix.status == "confirmed"]
    fixes.sort(key=lambda fix: needs_installing(fix, side.snapshot.settings))
    choices = [*fixes, *_given_steps(report, model)]
    faults = side.snapshot.importer_faults
    has_workarounds = any(not fault.is_kept for fault in faults) and side.snapshot.status == "ok"
    if choices:
        result = Repair(report, choices[0], after=choices[0].after, flags=choices[0].flags)
    elif has_workarounds:
        result = Repair(report, after=side.figures)
    else:
        return Repair(report)
    output, script = target.output, target.script
    if not (output or script):
        return replace(result, exit_code=0)

    if output:
        files = OnnxRepair(opened, side.snapshot, config, target.folder, output)
        with contextlib.closing(files):
            file = _best_file(choices, files, model, result)
        if file:
            target.finished[output], result.output = file.path, str(output)
        elif script:
            result.notes.append(f"{output} was not written. Use the script.")
    if script:
        path, promised = target.folder / "script.py", _promised(result.fix, model, side.snapshot)
        written = write_script(model, result.fix, promised, path, script, output)
        result.stand_ins = written.stand_ins
        if written.model:
            beside = (script.resolve() if script.is_symlink() else script).with_name(written.model)
            target.finished[beside] = path.with_name(written.model)
            result.script_model = str(beside)
        target.finished[script], result.script = path, str(script)
    others = [fix for fix in report.fixes if fix in fixes and fix is not result.fix]
    if others and result.after and others[0].after and does_harm(result.after, others[0].after):
        result.notes.append(
            f"A fix that does more, but that no file can hold: {others[0].summary}."
        )
    result.exit_code = 0 if target.finished else 1
    return result


def _best_file(
    choices: list[Fix], files: OnnxRepair, model: Runnable, result: Repair
) -> RepairedFile | None:
    """Of the first fix of which a file holds a step. Failing that, of the workarounds alone.

    It fills in the `result` with what was written, or with why nothing was.
    """
    before = result.report.sides[0].snapshot
    refusals: list[str] = []
    for fix in choices:
        file, notes = files.with_steps(_promised(fix, model, before))
        if file:
            result.fix = fix
            break
        refusals += notes
    else:
        file, reasons = files.with_workarounds_only(_promised(result.fix, model, before))
        notes = [*refusals, *reasons]
    if file is None:
        result.notes += dict.fromkeys(
            notes or ["The fix is only a setting, which no file can hold."]
        )
        return None
    result.after, result.numerics, result.pinned = file.figures, file.numerics, file.pinned
    result.flags = _flags(file.settings, before.settings)
    result.notes += dict.fromkeys([*notes, *file.notes])
    return file


def _promised(fix: Fix | None, model: Runnable, before: Snapshot) -> Snapshot:
    """The model as partitioned with the fix."""
    if fix is None:
        return before
    settings = replace(
        before.settings, options=fix.options, opt_level=fix.opt_level, before=fix.before
    )
    return model.session.snapshot(replace(model.pipeline, settings=settings))


def _flags(settings: Settings, base: Settings) -> list[str]:
    """The options and the level count only where the user did not give them."""
    flags = [f"--before={step}" for step in settings.before]
    for name, value in settings.options.items():
        if value != base.options[name]:
            flags.append(
                f"--option={name}={str(value).lower() if isinstance(value, bool) else value}"
            )
    flags += [f"--opt-level={settings.opt_level}"] * (settings.opt_level != base.opt_level)
    return list(map(shlex.quote, flags))


def needs_installing(fix: Fix, base: Settings) -> bool:
    """Neither a model nor a script can hold that."""
    backend = catalog.backends(base.engine).get(base.backend)
    options = backend.options if backend else ()
    return any(o.action and fix.options[o.name] != base.options[o.name] for o in options)


def _given_steps(report: Report, model: Runnable) -> list[Fix]:
    """The user's own steps are a fix, if they do no harm and keep the outputs."""
    side, settings = report.sides[0], model.pipeline.settings
    if not settings.before or side.snapshot.status != "ok":
        return []
    bare = model.session.snapshot(replace(model.pipeline, settings=replace(settings, before=[])))
    if does_harm(side.figures, PlacedGraph(side.name, bare).figures):
        return []
    numerics = None if settings.before == [SLIM] else check_steps(model, [], settings.before)
    if numerics and numerics.status != "equal":
        return []
    summary = f"apply {listing(settings.before, len(settings.before))}"
    fix = Fix(side.name, "confirmed", summary, settings.opt_level, settings.options)
    flags = _flags(settings, settings)
    return [
        replace(fix, after=side.figures, numerics=numerics, before=settings.before, flags=flags)
    ]
