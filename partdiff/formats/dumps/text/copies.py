"""Two patterns that overlap each take a copy of the operators that they share.

Within one function the copies read the same `meta[relay.Constant][N]`. Across regions each has its
own N, and only the metadata or a span can tell a copy from a sibling with other weights.
"""

from __future__ import annotations

from collections.abc import Hashable

from partdiff.formats.dumps.text.dataflow import DumpOutput, DumpSite
from partdiff.formats.dumps.text.syntax import Constant
from partdiff.snapshot import INPUT, Node, ops


def mark_copies(sites: list[DumpSite], nodes: list[Node]) -> list[Node]:
    """Sets `copy_of`, and returns the layers that may or may not be copies."""
    keys: dict[DumpSite, int] = {}
    same: dict[Hashable, int] = {}
    alike: dict[Hashable, Node] = {}
    first: dict[tuple[int, str], Node] = {}
    doubtful = []

    def source(output: DumpOutput, *, by_index: bool) -> Hashable:
        expr = output.site.expr
        if isinstance(expr, Constant):
            return expr.content or (expr if by_index else output.type)
        return keys[output.site], output.position

    for site, node in zip(sites, nodes, strict=True):
        call = site if site.op == INPUT else (site.op, repr(site.attrs))
        exact = call, *(source(operand, by_index=True) for operand in site.operands)
        loose = call, site.name, *(source(operand, by_index=False) for operand in site.operands)
        keys[site] = same.setdefault(exact, len(same))
        other = alike.setdefault(loose, node)
        if other.region != node.region and (other.composite or node.composite):
            if site.name:
                keys[site] = keys[sites[other.id]]
            elif ops.is_layer(node) and keys[site] != keys[sites[other.id]]:
                doubtful.append(node)
        twin = first.setdefault((keys[site], site.name), node)
        if twin is not node and (twin.composite or node.composite):
            node.copy_of = twin.id
    return doubtful
