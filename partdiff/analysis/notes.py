"""The notes under a report: what the reader should know, although no finding says it."""

from __future__ import annotations

from collections import Counter

from partdiff.analysis.align import is_resized
from partdiff.analysis.compare import Comparison, View
from partdiff.analysis.figures import uncounted_note
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.wording.english import count, listing, operators
from partdiff.snapshot import INPUT, Snapshot, ops


def caveats(side: PlacedGraph) -> list[str]:
    """What limits one side's result, such as an assumed batch size."""
    return [*side.snapshot.caveats, *uncounted_note(side.figures), *_precision(side)]


def _precision(side: PlacedGraph) -> list[str]:
    return [
        f"The file has {count(each.layers, 'offloaded layer')} in {each.in_file}, which the "
        f"backend gets in {each.runs_in}. Expect the speed and the memory use of {each.runs_in}."
        for each in side.figures.other_precision
    ]


def work_on_weights(side: PlacedGraph) -> list[str]:
    """The figures count these host operators, and no finding blames them."""
    static = [side[number] for number in sorted(side.outline.static)]
    on_host = [node for node in static if node.region is None]
    if not (on_host and side.ok) or side.snapshot.model.format == "graph-json":
        return []
    if "tvm" not in side.snapshot.versions and side.snapshot.evidence != "inferred":
        return []  # no build follows, so these run each time
    verbs = ("works", "folds") if len(on_host) == 1 else ("work", "fold")
    return [
        f"Of the host operators, {operators(on_host)} {verbs[0]} on constants alone, such as "
        f"weights and biases, and {verbs[1]} away when the model is built with its weights."
    ]


def caveats_of_both(left: PlacedGraph, right: PlacedGraph) -> list[str]:
    """A caveat that only one side has is given that side's label."""
    said = Counter([*caveats(left), *caveats(right)])
    notes = []
    for side in (left, right):
        for caveat in caveats(side):
            notes.append(caveat if said[caveat] > 1 else f"{side.label}: {caveat}")
    if changes := _setting_changes(left.snapshot, right.snapshot):
        notes.append(f"The sides were run differently: {'; '.join(changes)}.")
    return list(dict.fromkeys(notes))


def remarks(comparison: Comparison, same_placement: bool) -> list[str]:
    """Differences that no finding tells, and what both sides lose."""
    left, right = comparison.left, comparison.right
    if left.unrelated:
        return []
    notes = input_sizes(left.side, right.side)
    notes += _added_regions(left) + _added_regions(right)
    notes += _retrained_layers(comparison)
    if same_placement:
        notes += _harmless_extras(left) + _harmless_extras(right)
    return notes + _on_both_hosts(left)


def input_sizes(left: PlacedGraph, right: PlacedGraph) -> list[str]:
    """A note, if they differ."""
    if not is_resized(left.outline, right.outline):
        return []
    inputs = (
        f"{listing(str(node.type) for node in side.outline.inputs)} in {side.label}"
        for side in (left, right)
    )
    return [f"The inputs differ in size: {' against '.join(inputs)}."]


def _added_regions(view: View) -> list[str]:
    added = view.added_regions
    if not added:
        return []
    held = operators(node for nodes in added.values() for node in nodes) or "no operator"
    return [f"Only {view.side.label} has {count(len(added), 'region')} with {held}."]


def _retrained_layers(comparison: Comparison) -> list[str]:
    view, retrained = comparison.left, 0
    for layer in view.side.outline.layers:
        have_weights = layer.fingerprint and any(p.fingerprint for p in view.partners(layer))
        is_split = layer.id in view.split
        if have_weights and not is_split and layer.id not in comparison.alignment.by_weights:
            retrained += 1
    if not retrained:
        return []
    return [f"The weights differ in {count(retrained, 'layer')}, matched by structure."]


def _harmless_extras(view: View) -> list[str]:
    side = view.side
    at_edge = [side[number] for number in sorted(side.at_edge) if number not in view.pairs]
    moves = [node for node in at_edge if node.op != INPUT]
    only_here = [*view.ours.unfolded.values(), *view.ours.extra, *moves]
    if not only_here:
        return []
    return [f"Only {side.label} has {operators(only_here)}; that moves nothing else."]


def _on_both_hosts(view: View) -> list[str]:
    shared = [
        node
        for node in view.side.outline.nodes
        if node.op != INPUT and not ops.only_moves_data(node) and not view.side.offloaded(node)
        if not all(map(view.other.offloaded, view.partners(node)))
    ]
    if not shared:
        return []
    return [f"Both sides leave {operators(shared)} on the host; `partdiff show` says why."]


def _setting_changes(left: Snapshot, right: Snapshot) -> list[str]:
    """Phrases such as "opt_level 2 against 3". A dump does not know its settings."""
    if "inferred" in (left.evidence, right.evidence):
        return []
    ours, theirs = _settings(left), _settings(right)
    return [
        f"{name} {value} against {theirs[name]}"
        for name, value in ours.items()
        if theirs.get(name, value) != value
    ]


def _settings(snapshot: Snapshot) -> dict[str, object]:
    settings = snapshot.settings
    return {
        "engine": settings.engine,
        "TVM": snapshot.versions.get("tvm", "unknown"),
        "ONNX Runtime": snapshot.versions.get("onnxruntime", "unused"),
        "backend": settings.backend,
        "opt_level": settings.opt_level,
        "--before": ", ".join(settings.before) or "nothing",
        **{f"option {name}": value for name, value in settings.options.items()},
    }
