"""Numbers the opened dataflow, and completes its attributes and types."""

from __future__ import annotations

from partdiff.formats.dumps.order import post_order
from partdiff.formats.dumps.text.copies import mark_copies
from partdiff.formats.dumps.text.dataflow import DumpOutput, opened
from partdiff.formats.dumps.text.defaults import complete
from partdiff.formats.dumps.text.shapes import infer
from partdiff.formats.dumps.text.syntax import Constant
from partdiff.formats.dumps.text.walk import DumpWalk
from partdiff.snapshot import Graph, Node, Operand


def assemble(walk: DumpWalk) -> tuple[Graph, list[Node]]:
    """The graph, and its layers that may be copies of others."""
    outputs = walk.outputs()
    ends = (o.site for o in (*outputs, *walk.loose))
    live = post_order(ends, lambda site: (o.site for o in site.operands))
    sites = [site for site in live if not isinstance(site.expr, Constant)]
    for site in sites:
        site.operands = opened(site.operands, walk.budget)
        site.attrs = complete(site.op, site.attrs, site.types)
        infer(site)
    ids = {site: position for position, site in enumerate(sites)}

    def operand(output: DumpOutput) -> Operand:
        expr = output.site.expr
        if isinstance(expr, Constant):
            return Operand(output.type, value=expr.value)
        return Operand(output.type, ids[output.site], output.position)

    nodes = [
        Node(
            id=ids[site],
            op=site.op,
            inputs=[operand(output) for output in site.operands],
            outputs=site.types,
            attrs=site.attrs,
            names=[site.name] if site.name else [],
            region=site.place.region,
            composite=site.place.composite,
            composite_id=site.place.composite_id,
        )
        for site in sites
    ]
    for region, passed in walk.passed_through:
        activations = (each for each in opened(passed, walk.budget) if each.site in ids)
        region.passes_through = list(map(operand, dict.fromkeys(activations)))
    graph = Graph(nodes, list(map(operand, opened(outputs, walk.budget))), walk.regions)
    return graph, mark_copies(sites, nodes)
