"""Chooses the fix that `partdiff fix` writes, and writes it once its drafts have been checked."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

from partdiff import catalog
from partdiff.analysis.english import listing
from partdiff.analysis.figures import Figures
from partdiff.analysis.judge import does_harm
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Fix, Report
from partdiff.catalog.writing import SLIM
from partdiff.experiments.drafts import Drafts, ModelDraft
from partdiff.experiments.models import Runnable
from partdiff.experiments.numerics import check_steps
from partdiff.snapshot import Numerics, Settings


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


def repair(report: Report, drafts: Drafts, output: Path | None, script: Path | None) -> Repair:
    """The files that it names are left ready in `drafts`."""
    side = report.sides[0]
    fixes = [fix for fix in report.fixes if fix.side == side.name and fix.status == "confirmed"]
    fixes.sort(key=lambda fix: _needs_installing(fix, side.snapshot.settings))
    choices: list[Fix | None] = [*fixes, *_given_steps(report, drafts.original)]
    choices += [None] * bool(side.snapshot.importer_faults and side.snapshot.status == "ok")
    if not choices:
        return Repair(report)
    best = choices[0]
    result = Repair(report, best, after=best.after if best else side.figures)
    result.flags = best.flags if best else []
    if not (output or script):
        return replace(result, exit_code=0)
    if output and (draft := _best_model(choices, drafts, output, result)):
        drafts.accept(draft.path, output)
        result.output = str(output)
    elif output and script:
        result.notes.append(f"{output} was not written. Use the script.")
    if script:
        result.stand_ins, result.script = drafts.script(result.fix, script), str(script)
    others = [fix for fix in report.fixes if fix in fixes and fix is not result.fix]
    if others and result.after and others[0].after and does_harm(result.after, others[0].after):
        result.notes.append(
            f"A fix that does more, but that no file can hold: {others[0].summary}."
        )
    result.exit_code = int(not (result.output or result.script))
    return result


def _best_model(
    choices: list[Fix | None], drafts: Drafts, output: Path, result: Repair
) -> ModelDraft | None:
    """Of the first fix of which a file holds a step. Failing that, of the workarounds alone."""
    refusals: list[str] = []
    for hollow in (False, True):
        for fix in choices[:1] if hollow else filter(None, choices):
            draft, reasons = drafts.model(fix, output.name, hollow)
            if draft:
                result.fix, result.after, result.numerics = fix, draft.figures, draft.numerics
                result.flags = _flags(draft.settings, drafts.base)
                result.notes += dict.fromkeys([*(refusals if hollow else reasons), *draft.notes])
                return draft
            refusals += reasons
    result.notes += dict.fromkeys(
        refusals or ["The fix is only a setting, which no file can hold."]
    )
    return None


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


def _needs_installing(fix: Fix, base: Settings) -> bool:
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
    return [replace(fix, after=side.figures, numerics=numerics, steps=settings.before, flags=flags)]
