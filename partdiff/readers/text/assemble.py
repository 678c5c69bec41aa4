"""Numbers the opened dataflow, and completes its attributes and types."""

from __future__ import annotations

from collections.abc import Hashable

from partdiff.readers.order import post_order
from partdiff.readers.text.defaults import complete
from partdiff.readers.text.shapes import infer
from partdiff.readers.text.sites import Output, Site
from partdiff.readers.text.syntax import Constant
from partdiff.snapshot import INPUT, Graph, Node, Operand, Region


def assemble(outputs: list[Output], regions: list[Region]) -> Graph:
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
    _mark_copies(sites, nodes)
    return Graph(nodes, [operand(output) for output in outputs], regions)


def _mark_copies(sites: list[Site], nodes: list[Node]) -> None:
    """Two patterns that overlap each take a copy: the same name, operator and operands."""
    keys: dict[Site, int] = {}
    known: dict[Hashable, int] = {}
    first: dict[tuple[int, str], Node] = {}

    def source(output: Output) -> Hashable:
        expr = output.site.expr
        if isinstance(expr, Constant):
            return expr.literal or expr
        return keys[output.site], output.position

    for site, node in zip(sites, nodes, strict=True):
        computes = site.op, repr(site.attrs), *map(source, site.operands)
        keys[site] = known.setdefault(site if site.op == INPUT else computes, len(known))
        twin = first.setdefault((keys[site], site.name), node)
        if twin is not node and (twin.composite or node.composite):
            node.copy_of = twin.id
