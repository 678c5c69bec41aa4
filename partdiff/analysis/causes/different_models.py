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

from partdiff.analysis.compare import View
from partdiff.analysis.compare.attributes import attribute_changes
from partdiff.analysis.diagnosis import Cause, Diagnosis, distinct
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import count, listing, operators
from partdiff.snapshot import INPUT, Node


def respelt(diagnosis: Diagnosis, layer: Node) -> bool:
    """The other side has the same layer, written with other operators."""
    counterpart = diagnosis.places.counterpart_at(layer)
    return counterpart is not None and counterpart.pair.status == "equal"


def strangers(diagnosis: Diagnosis) -> bool:
    """Whether too few layers match, unless all the others were shown to be respelt."""
    view = diagnosis.view
    if view is None or not view.unrelated:
        return False
    known = [counterpart.pair.status == "equal" for counterpart in diagnosis.known.counterparts]
    return not (known and all(known) and all(respelt(diagnosis, n) for n in view.unmatched_layers))


def survey(diagnosis: Diagnosis) -> Iterator[Finding]:
    view = diagnosis.view
    if view is None:
        return
    nodes = distinct(view.unmatched_layers + view.changed)
    nodes = [node for node in nodes if not respelt(diagnosis, node)]
    lone = [n for n in nodes if n.id not in view.pairs and not view.other.snapshot.partial]
    # A pair that differs is told once, on the right side.
    altered = [node for node in nodes if node.id in view.pairs and diagnosis.side.name == "right"]
    if not (lone or altered):
        return
    parts = []
    if lone:
        parts.append(f"{operators(lone)} without a partner in {diagnosis.other_label}")
    if altered:
        parts.append(f"{operators(altered)} unlike their partners in {diagnosis.other_label}")
    notes = [_change(view, node) for node in altered[:3]]
    if _inputs(view.side) != _inputs(view.other) and _sizes(view.side) != _sizes(view.other):
        notes.append(f"the inputs are {_inputs(view.side)} here and {_inputs(view.other)} there")
    yield diagnosis.finding(
        CAUSE.code,
        lone + altered,
        "unknown",
        f"This side has {listing(parts)}; {count(view.matched_layers, 'layer')} matched.",
        role="root" if lone or view.compares_builds else "advice",
        evidence="inferred",
        notes=notes,
        help="check that both files are one network, with the same inputs and outputs",
    )


def _change(view: View, node: Node) -> str:
    changes = attribute_changes(node, view.partners(node)[0])
    told = (change.told("there") for change in changes)
    return f"{view.side.short(node.label)}: {'; '.join(told)}"


def _inputs(side: PlacedGraph) -> str:
    return listing(str(node.type) for node in side.graph.nodes if node.op == INPUT)


def _sizes(side: PlacedGraph) -> list[int]:
    return sorted(node.type.elements for node in side.graph.nodes if node.op == INPUT)


CAUSE = Cause("different-models", __doc__, survey=survey, fixable=False)
