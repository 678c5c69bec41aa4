"""The top of a report: its verdict and its figures."""

from __future__ import annotations

from partdiff import catalog
from partdiff.analysis.figures import Figures, heavy_tally
from partdiff.analysis.placed import built_without_backend
from partdiff.analysis.results import DiffReport, Report, SideReport
from partdiff.analysis.wording.english import count, listing, size
from partdiff.report.view import costs
from partdiff.snapshot import EXTERNAL

NO_MERGING = "This pipeline does not merge regions: each pattern or operator gets its own."
_ENDINGS = {"failed": "failed", "crashed": "crashed", "timeout": "timed out"}


def verdict(report: Report) -> tuple[str, str]:
    """A heading of a few words, and a sentence."""
    broken = [side for side in report.sides if side.snapshot.status != "ok"]
    if broken:
        endings = listing(f"{side.label} {_ENDINGS[side.snapshot.status]}" for side in broken)
        return "No result", f"{endings}."
    if not isinstance(report, DiffReport):
        if built_without_backend(report.sides[0].snapshot):
            return "No backend was used", f"{report.sides[0].label} holds only fused CPU kernels."
        return (
            "Partitioned",
            f"{report.sides[0].label} offloads {placement(report.sides[0].figures)}.",
        )
    left, right = report.left, report.right
    if report.same_placement and placement(left.figures) == placement(right.figures):
        return "Same placement", f"both offload {placement(left.figures)}."
    told = f"{left.label} offloads {placement(left.figures)}, "
    told += f"{right.label} {placement(right.figures)}."
    if {finding.code for finding in report.root_causes} == {"different-models"}:
        return "The graphs differ", told
    if any(side.snapshot.partial for side in report.sides) and not report.root_causes:
        return "Partial dump", told
    return "Same placement" if report.same_placement else "Placement differs", told


def placement(figures: Figures) -> str:
    """What follows "offloads", such as "3 of 4 layers in 2 regions"."""
    if figures.status != "ok":
        return f"the pipeline {_ENDINGS[figures.status]}"
    layers = "an unknown number of" if _is_opaque(figures) else figures.layers
    told = f"{layers} layers in {count(len(figures.regions), 'region')}"
    others = figures.other_heavy_on_host
    return f"{told} (and leaves {heavy_tally(others)} on the host)" if others else told


def _is_opaque(figures: Figures) -> bool:
    """Whether a dump calls a function that it does not show."""
    return any(EXTERNAL in region.ops for region in figures.regions)


def backend(report: Report) -> str:
    return " / ".join(dict.fromkeys(map(_backend, report.sides)))


def _backend(side: SideReport) -> str:
    snapshot = side.snapshot
    name = snapshot.backend_label or snapshot.settings.backend or "as given"
    if snapshot.evidence == "inferred":
        return f"{name} (from a dump)"
    level = f"level {snapshot.settings.opt_level}"
    engine = snapshot.settings.engine
    is_known = engine in catalog.ENGINES  # a stored snapshot may name any
    detail = level if is_known and catalog.find_engine(engine).depends_on_level else engine
    return f"{name} ({detail})" if name == snapshot.settings.backend else name


def figure_rows(report: Report) -> list[tuple[str, list[str]]]:
    moved = {side.figures.boundary_bytes for side in report.sides}
    exact = len(set(map(size, moved))) < len(moved)  # rounding must not hide a difference
    cells = [_figure_cells(side.figures, exact) for side in report.sides]
    titles = ("layers offloaded", "MACs offloaded", "regions", "host operators", "boundary bytes")
    rows = [(title, [side[row] for side in cells]) for row, title in enumerate(titles)]
    return [rows[0], *_precision_rows(report), *rows[1:], *costs.estimate_rows(report)]


def _precision_rows(report: Report) -> list[tuple[str, list[str]]]:
    """Under the count of offloaded layers: how many of those run in another precision."""
    counts = [
        {f"of them in {p.runs_in}, not {p.in_file}": p.layers for p in side.figures.other_precision}
        for side in report.sides
    ]
    titles = dict.fromkeys(title for side in counts for title in side)
    return [(title, [str(side.get(title, 0)) for side in counts]) for title in titles]


def precision_remark(figures: Figures) -> str:
    """To follow a count of offloaded layers in a table that has no row for this. Often empty."""
    parts = [f"{p.layers} in {p.runs_in}, not {p.in_file}" for p in figures.other_precision]
    return f" ({'; '.join(parts)})" if parts else ""


def _figure_cells(figures: Figures, exact_bytes: bool) -> list[str]:
    if figures.status != "ok":
        return [_ENDINGS[figures.status], "-", "-", "-", "-"]
    return [
        "unknown" if _is_opaque(figures) else str(figures.layers),
        figures.macs.percent,
        str(len(figures.regions)),
        str(sum(figures.host_ops.values())),
        f"{figures.boundary_bytes:,}" if exact_bytes else size(figures.boundary_bytes, ""),
    ]


def region_header(side: SideReport) -> list[str]:
    titles = ["region", "operators", "layers", "boundary bytes"]
    return [*titles, "estimate"] if costs.region_balances(side) else titles


def region_rows(side: SideReport) -> list[list[str]]:
    balances = costs.region_balances(side)
    return [
        [
            str(number),
            tally(region.ops) or "none: it only passes a tensor through",
            str(region.layers),
            size(region.boundary_bytes, ""),
            *balances[number - 1 : number],
        ]
        for number, region in enumerate(side.figures.regions, 1)
    ]


def tally(ops: dict[str, int]) -> str:
    return ", ".join(f"{number} {op}" for op, number in ops.items())


def captions(report: Report) -> list[str]:
    """The sentences under the figures."""
    matched = [_alignment(report)] if isinstance(report, DiffReport) and not report.failed else []
    unmerged = [NO_MERGING] if any(map(_has_unmerged_regions, report.sides)) else []
    passing = [line for side in report.sides for line in pass_through(side)]
    return [*matched, *unmerged, *passing, *costs.estimate_captions(report)]


def _has_unmerged_regions(side: SideReport) -> bool:
    """Whether one region feeds another directly, only because the pipeline never merges any."""
    graph = side.snapshot.partitioned
    if graph is None or side.snapshot.merges_regions:
        return False
    edges = ((graph.nodes[p].region, node.region) for node in graph.nodes for p in node.producers)
    return any(None not in edge and edge[0] != edge[1] for edge in edges)


def pass_through(side: SideReport) -> list[str]:
    empty = [str(n) for n, region in enumerate(side.figures.regions, 1) if not region.ops]
    told = "regions {} only pass" if empty[1:] else "region {} only passes"
    return [f"In {side.label}, {told.format(listing(empty, 8))} a tensor through."] if empty else []


def _alignment(report: DiffReport) -> str:
    found = report.alignment
    lone = [
        f"{number} only in {side.label}"
        for number, side in (
            (found.unmatched_left, report.left),
            (found.unmatched_right, report.right),
        )
        if number
    ]
    how = f" ({found.matched_by_weights} by their weights)" if found.matched_by_weights else ""
    return "; ".join([f"{count(found.matched_layers, 'layer')} matched{how}", *lone]) + "."
