"""A finding, an unexplained difference and a fix, each as one kind of record."""

from __future__ import annotations

import itertools
import shlex
from dataclasses import dataclass, field
from typing import NamedTuple

from partdiff import catalog
from partdiff.analysis.figures import Share
from partdiff.analysis.results import Finding, Fix, Report, SideReport, Unexplained
from partdiff.analysis.wording.english import LARGE, count, listing, size
from partdiff.report.view.summary import placement
from partdiff.rewrites import step_names
from partdiff.snapshot import Graph, Settings

_MOST_NAMES = 2
_WIDEST_NAME = 74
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
    code: str = ""
    alternative: bool = False
    """A better fix comes first, so the code is shown only on request."""
    fragments: tuple[list[str], list[str]] | None = None
    """This side's operators and the other's, for formats that have room for them."""
    strips: list[tuple[str, list[Stretch]]] = field(default_factory=list)
    """For a fix, the placement along the network before it and after."""

    def __post_init__(self) -> None:
        self.remarks = [(label, content) for label, content in self.remarks if content]

    @property
    def title(self) -> str:
        return "root cause" if self.kind == "root" else self.kind

    @property
    def is_fix(self) -> bool:
        return self.kind in ("fix", "tried")


def entries(report: Report, verbose: bool = False, flags: str = "flags") -> list[Entry]:
    """In reading order: the causes, the fixes, and then advice. `flags` labels a fix's flags."""
    findings = [_finding(report, each, verbose) for each in _under_their_roots(report.findings)]
    return [
        *(each for each in findings if each.kind != "advice"),
        *(_unexplained(report, each, verbose) for each in report.unexplained),
        *(_fix(report, each, verbose, flags) for each in report.fixes),
        *(each for each in findings if each.kind == "advice"),
    ]


def best_fixes(report: Report) -> list[Fix]:
    """For each side, the first confirmed fix."""
    confirmed = [fix for fix in report.fixes if fix.status == "confirmed"]
    return [fix for fix in confirmed if fix is next(f for f in confirmed if f.side == fix.side)]


def _under_their_roots(findings: list[Finding]) -> list[Finding]:
    """A consequence of several root causes comes after the last of them."""
    places = {finding.id: place for place, finding in enumerate(findings)}

    def place(finding: Finding) -> int:
        return max(places.get(each, 0) for each in finding.caused_by or [finding.id])

    return sorted(findings, key=place)


def _finding(report: Report, finding: Finding, verbose: bool) -> Entry:
    side, role = report.side(finding.side), finding.role
    status = "" if role == "advice" else f", {finding.status}"
    context = f"in {side.label}, {_blame(finding.introduced_by)} ({finding.evidence}{status})"
    brief = role == "consequence" and not verbose
    if brief:
        roots = dict.fromkeys(f.code for f in report.findings if f.id in finding.caused_by)
        context = f"of {listing(roots)} ({finding.evidence}{status})"
    remarks = [
        ("worth", _worth(finding, side)),
        ("at", "" if brief else _names(finding.nodes, verbose)),
        (
            "check",
            "" if brief and finding.check and not finding.check.location else _check(finding),
        ),
        *(("note", note) for note in finding.notes),
        ("help", "" if brief else finding.help),
    ]
    node_ids = finding.node_ids or _imported(side, finding.nodes)
    entry = Entry(role, finding.code, context, finding.message, side, remarks, node_ids)
    entry.fragments = finding.fragments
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
    return f"{listing(parts) or 'only these operators'}, {_PROOFS[finding.proof]}"


def _imported(side: SideReport, names: list[str]) -> list[int]:
    """A failure knows its nodes by name alone."""
    graph = side.snapshot.imported if side.snapshot.status != "ok" else None
    return [n.id for n in graph.nodes if {n.label, *n.names} & set(names)] if graph else []


def _unexplained(report: Report, each: Unexplained, verbose: bool) -> Entry:
    side, remarks = report.side(each.side), [("at", _names(each.nodes, verbose))]
    return Entry("unexplained", "", f"in {side.label}", each.message, side, remarks, each.node_ids)


def _fix(report: Report, fix: Fix, verbose: bool, flags: str) -> Entry:
    side = report.side(fix.side)
    told = fix.status, f"for {side.label}: {fix.summary}", _outcome(fix, side), side
    if fix.status not in ("confirmed", "untested"):
        return Entry("tried", *told, [])
    best = next((each for each in best_fixes(report) if each.side == fix.side), None)
    # After a fix that is only a setting, one that changes the graph is still worth its lines.
    shown = verbose or fix is best or (fix.status == "confirmed" and not (best and best.python))
    remarks = [(flags, " ".join(fix.flags))]
    if fix is best:
        remarks.append(("save it", _command(report, side)))
    if fix.python and side.snapshot.importer_faults:
        remarks.append(("note", _NEEDS_WORKAROUNDS))
    graphs = {"before": side.snapshot.partitioned, "after": fix.placed} if fix.placed else {}
    strips = [(title, _stretches(graph)) for title, graph in graphs.items() if graph]
    return Entry("fix", *told, remarks, code=fix.script, alternative=not shown, strips=strips)


def _stretches(graph: Graph) -> list[Stretch]:
    found, start = [], 0
    for region, nodes in itertools.groupby(n.region for n in graph.nodes if n.producers):
        length = len(list(nodes))
        found.append(Stretch(start, length, region is not None))
        start += length
    return found


def _command(report: Report, side: SideReport) -> str:
    """The command that writes the best fix out."""
    model = side.snapshot.model
    others = [each.snapshot for each in report.sides if each is not side]
    words = ["partdiff", "fix", model.name]
    words += [word for each in others if each.imported for word in ("--reference", each.model.name)]
    settings = side.snapshot.settings
    backend = catalog.backends(settings.engine).get(settings.backend)
    usual = backend.resolve({}) if backend else {}
    words += ["--backend", settings.backend]
    if settings.engine != catalog.DEFAULT_ENGINE:
        words += ["--engine", settings.engine]
    words += [f"--option={k}={v}" for k, v in settings.options.items() if usual.get(k) != v]
    if settings.opt_level != Settings().opt_level:
        words.append(f"--opt-level={settings.opt_level}")
    fixes = [f for f in report.fixes if (f.side, f.status) == (side.name, "confirmed")]
    steps = [catalog.split_step(step)[0] for each in fixes for step in each.before]
    held = model.format == "onnx" and steps and step_names.CONVERT_LAYOUT not in steps
    words += ["-o", "fixed.onnx"] if held else ["--script", "build.py"]
    return "" if model.format == "module" or side.snapshot.rebuilt else shlex.join(words)


def _blame(who: str) -> str:
    if who.startswith("pass:"):
        return f"introduced by the pass {who.removeprefix('pass:')}"
    return "origin unknown" if who == "unknown" else f"introduced by the {who}"


def _names(names: list[str], verbose: bool) -> str:
    if verbose:
        return listing(names, len(names))
    # TFLite joins the names of all that it fused.
    cut = (f"{n.partition(';')[0]};…" if ";" in n and len(n) > _WIDEST_NAME else n for n in names)
    return listing(cut, _MOST_NAMES)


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
