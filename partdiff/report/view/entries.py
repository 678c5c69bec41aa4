"""A finding, an unexplained difference and a fix, each as one kind of record."""

from __future__ import annotations

import itertools
import shlex
from dataclasses import dataclass, field
from typing import NamedTuple

from partdiff import catalog
from partdiff.analysis.figures import Share
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.plan import confirmed_fixes, curing_step, plan_for
from partdiff.analysis.results import Finding, Fix, Report, SideReport, Unexplained
from partdiff.analysis.wording.english import LARGE, count, listing, size
from partdiff.commands.fix.repair import needs_installing
from partdiff.report.view import costs
from partdiff.report.view.summary import placement
from partdiff.rewrites import step_names
from partdiff.snapshot import Graph

SAVE_IT = "save it"
_MOST_NAMES = 2
_NEEDS_WORKAROUNDS = (
    "this code assumes the workarounds for the importer (see importer-fault); "
    "`partdiff fix` writes both"
)
_PROOFS = {
    "remedy": "in a re-run with its remedy",
    "assumed-support": "in a re-run as if supported",
    "assumed-with-others": "in a re-run as if this and the other causes were supported",
}


class Stretch(NamedTuple):
    """Operators in a row, all on the host or all in one region."""

    start: int
    length: int
    offloaded: bool


@dataclass
class Entry:
    """Read as "title [tag] context", then the text, the remarks and the code."""

    kind: str
    """A finding's role, "unexplained", "fix", or "tried" for a change that did not help."""
    tag: str
    context: str
    text: str
    side: SideReport
    remarks: list[tuple[str, str]]
    node_ids: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    """Those of its nodes in the user's own file, which the remark "at" lists."""
    lever: str = ""
    """For a root cause, in a few words: the step that cures it, or else what it is worth."""
    code: str = ""
    alternative: bool = False
    """A better fix comes first, so the code is shown only on request."""
    fragments: tuple[list[str], list[str]] | None = None
    """This side's operators and the other's, for formats that have room for them."""
    strips: list[tuple[str, list[Stretch]]] = field(default_factory=list)
    """For a fix, the placement along the network before it and after."""
    commands: dict[str, list[str]] = field(default_factory=dict)
    """By label, the words of each remark that is meant to be pasted into a shell."""

    def __post_init__(self) -> None:
        self.remarks = [(label, content) for label, content in self.remarks if content]

    @property
    def title(self) -> str:
        return "root cause" if self.kind == "root" else self.kind

    @property
    def is_fix(self) -> bool:
        return self.kind in ("fix", "tried")


def entries(report: Report, verbose: bool = False, flags: str = "flags") -> list[Entry]:
    """All that follows the plan, in reading order. `flags` labels a fix's flags."""
    findings = [_finding(report, each, verbose) for each in _under_their_roots(report.findings)]
    others = [fix for fix in report.fixes if not _is_told_by_the_plan(report, fix)]
    fixes = [fix_entry(report, each, verbose, flags) for each in others]
    return [
        *(each for each in findings if each.kind != "advice"),
        *(_unexplained(report, each, verbose) for each in report.unexplained),
        *(each for each in fixes if each.kind == "fix"),
        *(each for each in findings if each.kind == "advice"),
        *(each for each in fixes if each.kind == "tried"),
    ]


def _is_told_by_the_plan(report: Report, fix: Fix) -> bool:
    """Whether it is the plan, or only the plan's first steps."""
    plan = plan_for(report, fix.side)
    if plan is None or fix.status != "confirmed":
        return False
    first_steps = plan.steps[: len(fix.steps)]
    return fix is plan or sorted(fix.flags) == sorted(f for s in first_steps for f in s.flags)


def _under_their_roots(findings: list[Finding]) -> list[Finding]:
    """A consequence of several root causes comes after the last of them."""
    places = {finding.id: place for place, finding in enumerate(findings)}

    def place(finding: Finding) -> int:
        return max(places.get(each, 0) for each in finding.caused_by or [finding.id])

    return sorted(findings, key=place)


def _finding(report: Report, finding: Finding, verbose: bool) -> Entry:
    side, role = report.side(finding.side), finding.role
    status = "" if role == "advice" else f", {finding.status}"
    where = f"in {side.label}, " if report.sides[1:] else ""
    context = f"{where}{_blame(finding.introduced_by)} ({finding.evidence}{status})"
    brief = role == "consequence" and not verbose
    if brief:
        roots = dict.fromkeys(f.code for f in report.findings if f.id in finding.caused_by)
        context = f"of {listing(roots)} ({finding.evidence}{status})"
    # The plan has said what a step does and gives, once for all the causes that it cures.
    step = curing_step(report, finding)
    worth = _worth(finding, side) if step is None and role != "advice" else ""
    remarks = [
        ("cured by", "" if step is None or brief else f"step {step + 1}"),
        ("worth", worth and f"{worth}, {_PROOFS[finding.proof]}"),
        ("at", "" if brief else name_list(finding.nodes, verbose)),
        (
            "check",
            "" if brief and finding.check and not finding.check.location else _check(finding),
        ),
        *(("note", note) for note in finding.notes),
        ("help", "" if brief or step is not None else finding.help),
    ]
    node_ids = finding.node_ids or _imported(side, finding.nodes)
    entry = Entry(role, finding.code, context, finding.message, side, remarks, node_ids)
    entry.names, entry.fragments = finding.nodes, finding.fragments
    entry.lever = (worth or "not measured") if step is None else f"cured by step {step + 1}"
    return entry


def _worth(finding: Finding, side: SideReport) -> str:
    gain = finding.gain
    if gain is None:
        return ""
    parts = [count(gain.layers, "layer")] if gain.layers > 0 else []
    if gain.macs > 0:
        macs = side.figures.macs
        counted = "" if macs.complete else " that can be counted"
        parts.append(f"{Share(gain.macs, macs.total).percent} of the MACs{counted}")
    if gain.regions > 0:
        parts.append(f"{count(gain.regions, 'region')} fewer")
    if gain.boundary_bytes > 0 and gain.layers <= 0:
        parts.append(f"{size(gain.boundary_bytes)} less at boundaries")
    return listing(parts) or "only these operators"


def _imported(side: SideReport, names: list[str]) -> list[int]:
    """A failure knows its nodes by name alone."""
    if side.snapshot.status == "ok":
        return []
    failed = PlacedGraph(side.name, side.snapshot)
    return [
        n.id for n in failed.graph.nodes if set(map(failed.short, (n.label, *n.names))) & set(names)
    ]


def _unexplained(report: Report, each: Unexplained, verbose: bool) -> Entry:
    side, remarks = report.side(each.side), [("at", name_list(each.nodes, verbose))]
    return Entry(
        "unexplained",
        "",
        f"in {side.label}",
        each.message,
        side,
        remarks,
        each.node_ids,
        each.nodes,
    )


def fix_entry(report: Report, fix: Fix, verbose: bool = False, flags: str = "flags") -> Entry:
    side = report.side(fix.side)
    whose = f"for {side.label}: " if report.sides[1:] else ""
    told = fix.status, f"{whose}{fix.summary}", _outcome(fix, side), side
    if fix.status not in ("confirmed", "untested"):
        return Entry("tried", *told, [])
    best = plan_for(report, fix.side)
    # After a fix that is only a setting, one that changes the graph is still worth its lines.
    shown = verbose or fix is best or (fix.status == "confirmed" and not (best and best.python))
    commands = {flags: fix.flags, SAVE_IT: _command_to_save(report, fix)}
    remarks = [(label, " ".join(words)) for label, words in commands.items()]
    if fix.python and side.snapshot.importer_faults:
        remarks.append(("note", _NEEDS_WORKAROUNDS))
    graphs = {"before": side.snapshot.partitioned, "after": fix.placed} if fix.placed else {}
    strips = [(title, _stretches(graph)) for title, graph in graphs.items() if graph]
    return Entry(
        "fix",
        *told,
        remarks,
        code=fix.script,
        alternative=not shown,
        strips=strips,
        commands=commands,
    )


def _stretches(graph: Graph) -> list[Stretch]:
    found, start = [], 0
    for region, nodes in itertools.groupby(n.region for n in graph.nodes if n.producers):
        length = len(list(nodes))
        found.append(Stretch(start, length, region is not None))
        start += length
    return found


def _command_to_save(report: Report, fix: Fix) -> list[str]:
    """The command that writes this very fix out. Empty if `partdiff fix` would write another."""
    side = report.side(fix.side)
    settings = side.snapshot.settings

    def fits_in_a_file(each: Fix) -> bool:
        steps = [catalog.split_step(step)[0] for step in each.before]
        is_onnx = side.snapshot.model.format == "onnx"
        return is_onnx and bool(steps) and step_names.CONVERT_LAYOUT not in steps

    choices = sorted(confirmed_fixes(report, fix.side), key=lambda f: needs_installing(f, settings))
    if fix is next(filter(fits_in_a_file, choices), None):
        output = ["-o", "fixed.onnx"]
    elif choices and fix is choices[0] and catalog.find_engine(settings.engine).generated_code:
        output = ["--script", "build.py"]
    else:
        return []
    if not side.fix_arguments:
        return []
    words = ["partdiff fix"]
    for word in map(shlex.quote, [*side.fix_arguments, *output]):
        if words[-1].startswith("-") and " " not in words[-1] and not word.startswith("-"):
            words[-1] += f" {word}"  # so that no line ends between a flag and its value
        else:
            words.append(word)
    return words


def _blame(who: str) -> str:
    if who.startswith("pass:"):
        return f"introduced by the pass {who.removeprefix('pass:')}"
    return "origin unknown" if who == "unknown" else f"introduced by the {who}"


def name_list(names: list[str], verbose: bool = False) -> str:
    return listing(names, len(names) if verbose else _MOST_NAMES)


def _check(finding: Finding) -> str:
    """Where the rule is written, if it is known."""
    rule = finding.check
    if rule is None or rule.outcome == "unmatched" or not rule.rule:
        return ""
    place = f"{rule.rule} at {rule.location}" if rule.location else rule.rule
    return f"{place}: {rule.condition}" if rule.condition else place


def _outcome(fix: Fix, side: SideReport) -> str:
    """What running the fix showed."""
    if fix.after is None:
        return "Not run: there is no model, only its result."
    where = " on the model of the backend" if side.snapshot.evidence == "modelled" else ""
    parts = [f"Re-run{where}: {placement(fix.after)}"]
    if fix.after.status == "ok":
        moved = fix.after.boundary_bytes
        parts[0] += f", {size(moved, 'boundary bytes')}"
        if moved >= LARGE:  # it is then in MB, without that unit
            parts[0] += " at boundaries"
    if fix.after.estimate:
        parts[0] += f", in an estimated {costs.time_of(fix.after.estimate, 'total')}"
    if fix.closes_gap is False:
        parts.append("Some of the difference remains")
    numerics = fix.numerics
    if numerics and numerics.status == "not-run":
        parts.append(f"The numbers could not be checked: {numerics.reason}")
    elif numerics:
        same = "Same" if numerics.status == "equal" else "DIFFERENT"
        error = numerics.reason or f"largest error {numerics.max_error:.2g}"
        basis = f"{numerics.basis}; " if numerics.basis else ""
        parts.append(f"{same} outputs on the CPU ({basis}{error})")
    return ". ".join(parts) + "."
