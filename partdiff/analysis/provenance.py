"""Ties the partitioned graph back to the imported one, since most passes lose source names."""

from __future__ import annotations

import dataclasses

from partdiff.analysis.align import align
from partdiff.analysis.align.buckets import group
from partdiff.analysis.align.weights import same_weights
from partdiff.analysis.collector import collector_paused
from partdiff.snapshot import Graph, Node, PassRecord, RuleVerdict, Snapshot, ops, parts


@collector_paused()
def link(snapshot: Snapshot, judged: Graph | None) -> Snapshot:
    """A new snapshot, with each node's origin, names and maker filled in.

    `judged` is the graph as the backend saw it, if passes went on to change that.
    """
    assert snapshot.partitioned is not None
    nodes = [dataclasses.replace(node) for node in snapshot.partitioned.nodes]
    final = dataclasses.replace(snapshot.partitioned, nodes=nodes)
    is_linked = any(node.origin is not None for node in nodes)  # by an engine that keeps names
    if snapshot.imported is not None and not is_linked:
        _find_rebuilt_copies(final, snapshot.imported)
        _inherit_names(final, snapshot.imported)
    if judged is not None:
        _inherit_verdicts(final, judged)
    for node in final.nodes:
        if node.origin is None and snapshot.imported is not None:
            node.added_by = _maker(node, snapshot.passes)
    return dataclasses.replace(snapshot, partitioned=final)


def _ancestors(later: Graph, earlier: Graph) -> dict[int, Node]:
    """For each node of a later form of one graph, the node of the earlier form that it matches."""
    alignment = align(later, earlier)
    return {
        copy.id: earlier.nodes[partner]
        for node, partner in alignment.left_partners.items()
        for copy in alignment.left.copies[node]
    }


def _find_rebuilt_copies(final: Graph, imported: Graph) -> None:
    """A pass that rebuilds each copy of a layer leaves only their operand and weights alike."""
    layers = [node for node in final.nodes if ops.is_layer(node) and node.copy_of is None]
    if len(layers) <= sum(map(ops.is_layer, imported.nodes)):
        return
    for first, *siblings in group(layers, lambda node: (node.op, *node.producers)).values():
        for node in siblings:
            copied = first.composite or node.composite
            if (
                copied
                and not node.names
                and node.attrs == first.attrs
                and same_weights(first, node)
            ):
                node.copy_of = first.id


def _inherit_names(final: Graph, imported: Graph) -> None:
    """Give each node its origin: by a name that only one imported node has, or by alignment."""
    ancestors = _ancestors(final, imported)
    by_span = group(imported.nodes, lambda node: (node.op, *node.names))
    named = {span: nodes[0] for span, nodes in by_span.items() if len(nodes) == 1 and span[1:]}
    firsts: dict[int, Node] = {}
    for node in final.nodes:
        spanned = named.get((node.op, *node.names))
        ancestor = spanned or ancestors.get(node.id)
        # A pass's layout_transform may stand where the file had a transpose, yet is not it.
        if ancestor and (node.op == ancestor.op or not node.op.endswith("layout_transform")):
            node.origin = ancestor.id
            node.names = node.names or ancestor.names
            node.source_op = node.source_op or ancestor.source_op
            # A pass may fold a scale into the input channels, which no fingerprint survives.
            if parts.shared_name(node.names) == parts.shared_name(ancestor.names):
                node.fingerprint = ancestor.fingerprint or node.fingerprint
        if spanned and ops.is_layer(node):
            # Copies of a layer stop looking alike once a backend re-lays one's weights.
            first = firsts.setdefault(spanned.id, node)
            if first is not node and (first.composite or node.composite):
                node.copy_of = first.id


def _inherit_verdicts(final: Graph, judged: Graph) -> None:
    """Carry the backend's verdicts over the passes that ran after it had given them."""
    ancestors = _ancestors(final, judged)
    heirs = {ancestor.id: node for node, ancestor in ancestors.items()}
    for node in final.nodes:
        ancestor = ancestors.get(node.id)
        node.judged_as = ancestor.judged_as if ancestor else None
        if node.region is not None:
            continue
        if ancestor is None:
            node.after_partition = True
        elif ancestor.region is not None and not ancestor.attempts:
            reason = "its region was drawn, and then taken away by a later pass"
            node.attempts = [RuleVerdict("accepted", "observed", reason=reason)]
        else:
            node.attempts = [_renumbered(attempt, heirs) for attempt in ancestor.attempts]
            node.further = [_renumbered(attempt, heirs) for attempt in ancestor.further]


def _renumbered(attempt: RuleVerdict, heirs: dict[int, int]) -> RuleVerdict:
    return dataclasses.replace(
        attempt,
        covers=[heirs[node] for node in attempt.covers if node in heirs],
        stopped_at=None if attempt.stopped_at is None else heirs.get(attempt.stopped_at),
    )


def _maker(node: Node, passes: list[PassRecord]) -> str:
    """The last pass that added such an operator, on the node's own side of PartitionGraph."""
    outlined = [i for i, record in enumerate(passes) if record.name == "PartitionGraph"]
    split = outlined[-1] if outlined else len(passes)
    candidates = passes[split:] if node.after_partition else passes[: split + 1]
    return next((record.name for record in reversed(candidates) if node.op in record.added), "")
