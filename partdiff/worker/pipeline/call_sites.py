"""What each engine's walk finds in a module, and the Graph that is read from it."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any, Dict, Iterable, List, NamedTuple, Optional, Union

from partdiff.snapshot import Graph, Node, Operand, Tensor

CONSTANT = "constant"
CONTROL_FLOW = "control_flow"


class Placement(NamedTuple):
    region: Optional[int] = None
    composite: str = ""
    composite_id: Optional[int] = None
    in_dataflow: bool = False
    """Only Relax has dataflow blocks."""


@dataclass(eq=False)
class CallSite:
    """One evaluation of a primitive call, or an input, a constant or a piece of control flow."""

    op: str
    expr: Any
    key: int
    operands: List[Output] = field(default_factory=list)
    attrs: Dict[str, Any] = field(default_factory=dict)
    place: Placement = field(default_factory=Placement)
    types: List[Tensor] = field(default_factory=list)
    """Only on Relax, since Relay is also walked before it has types."""

    def node(self, number: int, inputs: List[Operand], outputs: List[Tensor]) -> Node:
        node = Node(number, self.op, inputs, outputs, dict(self.attrs))
        node.region, node.composite, node.composite_id, _ = self.place
        return node


class Output(NamedTuple):
    site: CallSite
    position: int = 0


Value = Union[Output, List[Any]]


@dataclass
class GraphReading:
    """A Graph, with the site behind each node and each output."""

    graph: Graph
    sites: List[CallSite]
    outputs: List[Output]

    @functools.cached_property
    def keys(self) -> List[int]:
        return [site.key for site in self.sites]


def post_order(ends: Iterable[CallSite]) -> List[CallSite]:
    """Over the opened dataflow, which does not depend on where regions were drawn."""
    order: Dict[CallSite, None] = {}

    def visit(site: CallSite) -> None:
        if site not in order:
            for operand in site.operands:
                visit(operand.site)
            order[site] = None

    for end in ends:
        visit(end)
    return list(order)
