"""Numbers the opened dataflow, and completes its attributes and types."""

from __future__ import annotations

from partdiff.formats.dumps.order import post_order
from partdiff.formats.dumps.text.copies import mark_copies
from partdiff.formats.dumps.text.dataflow import Output
from partdiff.formats.dumps.text.defaults import complete
from partdiff.formats.dumps.text.shapes import infer
from partdiff.formats.dumps.text.syntax import Constant
from partdiff.snapshot import Graph, Node, Operand, Region


def assemble(outputs: list[Output], regions: list[Region]) -> tuple[Graph, list[Node]]:
    """The graph, and its layers that may be copies of others."""
    live = post_order((o.site for o in outputs), lambda site: (o.site for o in site.operands))
    sites = [site for site in live if not isinstance(site.expr, Constant)]
    for site in sites:
        site.attrs = complete(site.op, site.attrs, site.types)
        infer(site)
    ids = {site: position for position, site in enumerate(sites)}

    def operand(output: Output) -> Operand:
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
    return Graph(nodes, [operand(output) for output in outputs], regions), mark_copies(sites, nodes)
