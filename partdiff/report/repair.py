"""What `partdiff fix` prints."""

from __future__ import annotations

import dataclasses

from rich.console import Console

from partdiff.analysis.wording.english import listing
from partdiff.commands.fix.repair import Repair
from partdiff.protocol.writing import PinnedAxis
from partdiff.report import json_report
from partdiff.report.console import paragraph, print_line, remark, text
from partdiff.report.view import costs
from partdiff.report.view.summary import placement

_KEPT = "The backend takes only that form, and partdiff cannot tell what it computes there."


def draw(console: Console, repair: Repair) -> None:
    side, fix = repair.report.sides[0], repair.fix
    faults = side.snapshot.importer_faults
    if repair.after is None:
        paragraph(
            console, ("No confirmed fix", "bold"), f" for {side.label}, so nothing was written."
        )
        remark(console, "now", placement(side.figures))
        command = "diff" if repair.report.sides[1:] else "show"
        remark(console, "help", f"`partdiff {command}` gives the causes, and what was tried.")
    else:
        summary = fix.summary if fix else "work around the faults of TVM's importer"
        paragraph(console, (f"Fix for {side.label}: ", "bold"), f"{summary}.")
        if repair.pinned:
            remark(console, "pinned", _pinning(repair.pinned))
        modelled = " (on the model of the backend)" * (side.snapshot.evidence == "modelled")
        remark(console, "before", placement(side.figures))
        remark(console, "after", placement(repair.after) + modelled)
        if added := costs.addition(side, side.figures, repair.after, fix.flags if fix else []):
            remark(console, "cost", f"it {added}")
        for label, figures in (("time before", side.figures), ("time after", repair.after)):
            if time := costs.estimated(figures):
                remark(console, label, time)
        if estimate := side.figures.estimate:
            remark(console, "host alone", f"an estimated {costs.time_of(estimate, 'host_alone')}")
        if fix and fix.closes_gap is not None:
            rest = "no longer ahead anywhere" if fix.closes_gap else "still ahead in places"
            remark(console, "reference", f"{repair.report.sides[1].label} is {rest}")
        for fault in faults:
            where = f"{fault.operator} {listing(fault.names)}"
            if not fault.is_kept:
                remark(
                    console, "workaround", f"at {where}, TVM {fault.stock}. So {fault.workaround}."
                )
        _draw_files(console, repair)
    for fault in (each for each in faults if each.is_kept):
        where = f"{fault.operator} {listing(fault.names)}"
        remark(console, "not cured", f"at {where}, TVM {fault.stock}. {_KEPT}")
    for note in dict.fromkeys([*repair.notes, *repair.report.notes, *side.snapshot.caveats]):
        remark(console, "note", note, indent=0)


def _pinning(pinned: list[PinnedAxis]) -> str:
    sizes = [
        f"{axis.name} = {axis.size}"
        if axis.name
        else f"axis {axis.axis} of '{axis.input}' = {axis.size}"
        for axis in pinned
    ]
    return (
        f"the new file takes only {listing(dict.fromkeys(sizes), len(sizes))}, where the original "
        "takes other sizes too. Use --shape for another size."
    )


def _draw_files(console: Console, repair: Repair) -> None:
    console.print()
    if repair.output and repair.numerics:
        paragraph(console, ("Wrote ", "bold green"), repair.output)
        error = f"largest error {repair.numerics.max_error:.2g}"
        remark(console, "checked", f"same outputs in onnxruntime ({error}); partitioned again")
        remark(console, "rests on", f"whole runs, and {repair.numerics.basis}")
        _draw_flags(console, "a file cannot hold these, so your build needs them", repair.flags)
    if repair.script:
        paragraph(console, ("Wrote ", "bold green"), repair.script)
        if repair.script_model:
            remark(console, "beside it", f"{repair.script_model}, the repaired model that it loads")
        remark(console, "checked", "run in a fresh interpreter, without partdiff")
        for stand_in in repair.stand_ins:
            remark(console, "stood in for", stand_in)
    if not (repair.output or repair.script):
        how = "--script OUT.py" if repair.exit_code else "-o OUT.onnx or --script OUT.py"
        paragraph(console, ("Nothing was written. ", "bold"), f"{how} writes this fix.")
        _draw_flags(console, "flags", repair.flags)


def _draw_flags(console: Console, label: str, flags: list[str]) -> None:
    if flags:  # never wrapped, so that they can be pasted
        print_line(console, text("  ", (f"{label}: ", "bold"), " ".join(flags)))


def render_json(repair: Repair) -> str:
    report = json_report.report_data(repair.report)
    return json_report.dumps(
        {
            "schema": json_report.SCHEMA,
            "output": repair.output,
            "script": repair.script,
            "script_model": repair.script_model,
            "fix": repair.fix and json_report.fix_data(repair.fix, repair.report),
            "after": repair.after and json_report.figures_data(repair.after),
            "flags": repair.flags,
            "numerics": repair.numerics and dataclasses.asdict(repair.numerics),
            "pinned": [dataclasses.asdict(axis) for axis in repair.pinned],
            "stand_ins": repair.stand_ins,
            "notes": repair.notes,
            "report": report,
        }
    )
