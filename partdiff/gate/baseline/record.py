"""The part of a snapshot that is structure: no names, no weights and no paths."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from partdiff.analysis.placed import PlacedGraph
from partdiff.gate.baseline.listing import Listing, to_graph, to_listing
from partdiff.gate.paths import portable
from partdiff.gate.spec import Check
from partdiff.snapshot import Graph, ModelInfo, PassRecord, Settings, Snapshot, work
from partdiff.snapshot.graph import Evidence


@dataclass
class Baseline:
    summary: dict[str, Any]
    """For people to read. The gate measures the graph again."""
    settings: Settings
    versions: dict[str, str]
    evidence: Evidence
    graph: Listing
    import_settings: dict[str, Any] = field(default_factory=dict)
    merges_regions: bool = True
    passes: list[PassRecord] = field(default_factory=list)
    """Those that changed something or were skipped, by which a finding finds whom to blame."""


def record(snapshot: Snapshot, check: Check) -> Baseline:
    side = PlacedGraph("left", snapshot)
    figures = side.figures
    summary = {
        "boundary_bytes": figures.boundary_bytes,
        "layers_offloaded": str(figures.layers),
        "macs_offloaded": str(figures.macs) if figures.macs.complete else "unknown",
        "regions": len(figures.regions),
    }
    imports = {
        "outputs": sorted(check.outputs),
        "plugins": list(map(portable, check.plugins)),
        "shapes": check.shapes,
        "stand_in": check.stand_in,
        "symbolic_batch": check.symbolic_batch,
    }
    return Baseline(
        summary,
        _portable(snapshot.settings),
        snapshot.versions,
        snapshot.evidence,
        to_listing(side.graph),
        {key: value for key, value in imports.items() if value},
        snapshot.merges_regions,
        [
            dataclasses.replace(each, converts={})
            for each in snapshot.passes
            if each.added or each.removed or each.relaid or each.skipped
        ],
    )


def has_same_graph(old: Baseline, model: Snapshot) -> bool:
    """Older baselines do not list what control flow holds, so for them that is left out."""
    graph = model.partitioned or Graph()
    if omits_contents(old):
        listed = (work.HEAVY_ON_HOST, work.HEAVY_OFFLOADED)
        nodes = [
            dataclasses.replace(
                node, attrs={k: v for k, v in node.attrs.items() if k not in listed}
            )
            for node in graph.nodes
        ]
        graph = dataclasses.replace(graph, nodes=nodes)
    return old.graph == to_listing(graph)


def omits_contents(baseline: Baseline) -> bool:
    """Whether it has branches or loops, and does not say what any of them holds."""
    flow = list(filter(work.is_control_flow, to_graph(baseline.graph).nodes))
    return bool(flow) and all(work.heavy_inside(node) is None for node in flow)


def as_snapshot(baseline: Baseline, current: Snapshot) -> Snapshot:
    """The left side of a diff with `current`. Settings that only lack their folders get them."""
    local = {portable(each): each for each in (current.settings.backend, *current.settings.before)}
    settings = dataclasses.replace(
        baseline.settings,
        backend=local.get(baseline.settings.backend, baseline.settings.backend),
        before=[local.get(step, step) for step in baseline.settings.before],
    )
    alike = settings == current.settings and baseline.evidence == current.evidence
    return Snapshot(
        ModelInfo("the baseline", "baseline"),
        settings,
        evidence=baseline.evidence,
        backend_label=current.backend_label if alike else "",
        versions=baseline.versions,
        partitioned=to_graph(baseline.graph),
        passes=baseline.passes,
        merges_regions=baseline.merges_regions,
        device=current.device,
    )


def _portable(settings: Settings) -> Settings:
    return dataclasses.replace(
        settings, backend=portable(settings.backend), before=list(map(portable, settings.before))
    )
