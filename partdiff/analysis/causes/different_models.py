"""The two sides do not look like one model.

Some conv, dense or matmul layers have no partner, or have one that does a different amount of
work. If fewer than half of the layers match, nothing else is explained, because any explanation
would rest on pairs that mean nothing. Different weights alone do not count: a retrained model is
the same model.

Check that both files come from one network, and that they have the same input shape (--shape)
and the same outputs (--output-node). Between two graph executor files, every changed kernel is
reported under this code.
"""

from __future__ import annotations

from collections.abc import Iterator

from partdiff.analysis.align import labels
from partdiff.analysis.attributes import attribute_changes
from partdiff.analysis.compare import View
from partdiff.analysis.diagnosis import Cause, Diagnosis
from partdiff.analysis.english import count, listing, operators
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding
from partdiff.snapshot import INPUT, Node, ops


def unrelated(view: View) -> bool:
    most = max(len(side.outline.layers) for side in (view.side, view.other))
    return 2 * (len(view.side.outline.layers) - len(view.unmatched_layers)) < most


def respelt(diagnosis: Diagnosis, layer: Node) -> bool:
    """The other side has the same layer, written with other operators."""
    rival = diagnosis.places.rival_at(layer)
    return rival is not None and rival.pair.status == "equal"


def strangers(diagnosis: Diagnosis) -> bool:
    view = diagnosis.view
    if view is None or not unrelated(view):
        return False
    known = [rival.pair.status == "equal" for rival in diagnosis.known.rivals]
    return not (known and all(known) and all(respelt(diagnosis, n) for n in view.unmatched_layers))


def compares_builds(view: View) -> bool:
    """Two compiled graphs have one spelling, so any change between them is a real one."""
    return all(side.snapshot.model.format == "graph-json" for side in (view.side, view.other))


def changed(view: View) -> list[Node]:
    outline = view.side.outline
    if compares_builds(view):
        return [
            node
            for node in outline.nodes
            if node.id not in view.pairs or attribute_changes(node, view.partners(node)[0])
        ]
    signature = labels.form if view.resized else labels.size
    return [
        layer
        for layer in outline.layers
        for partner in view.partners(layer)
        if layer.type.dtype and partner.type.dtype and signature(layer) != signature(partner)
        if not (view.resized and ops.family(layer) == "matmul")  # its weights may follow the input
    ]


def survey(diagnosis: Diagnosis) -> Iterator[Finding]:
    view = diagnosis.view
    if view is None:
        return
    nodes = list({node.id: node for node in view.unmatched_layers + changed(view)}.values())
    nodes = [node for node in nodes if not respelt(diagnosis, node)]
    lone = [n for n in nodes if n.id not in view.pairs and not view.other.snapshot.partial]
    altered = [node for node in nodes if node.id in view.pairs and diagnosis.side.name == "right"]
    if not (lone or altered):
        return
    matched = len(diagnosis.side.outline.layers) - len(view.unmatched_layers)
    parts = [f"{operators(lone)} without a partner in {diagnosis.other_label}"] if lone else []
    parts += (
        [f"{operators(altered)} unlike their partners in {diagnosis.other_label}"]
        if altered
        else []
    )
    notes = [_change(view, node) for node in altered[:3]]
    if _inputs(view.side) != _inputs(view.other) and _sizes(view.side) != _sizes(view.other):
        notes.append(f"the inputs are {_inputs(view.side)} here and {_inputs(view.other)} there")
    yield diagnosis.finding(
        CAUSE.code,
        lone + altered,
        "unknown",
        f"This side has {listing(parts)}; {count(matched, 'layer')} matched.",
        role="root" if lone or compares_builds(view) else "advice",
        evidence="inferred",
        notes=notes,
        help="check that both files are one network, with the same inputs and outputs",
    )


def _change(view: View, node: Node) -> str:
    changes = attribute_changes(node, view.partners(node)[0])
    told = (change.told("there") for change in changes)
    return f"{node.label}: {'; '.join(told)}"


def _inputs(side: PlacedGraph) -> str:
    return listing(str(node.type) for node in side.graph.nodes if node.op == INPUT)


def _sizes(side: PlacedGraph) -> list[int]:
    return sorted(node.type.elements for node in side.graph.nodes if node.op == INPUT)


CAUSE = Cause("different-models", __doc__, survey=survey)
