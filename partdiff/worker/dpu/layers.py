"""PyXIR's view of a network: layers of its own kinds, with shapes that it infers for itself."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Dict, List, Optional, Sequence, Type

from partdiff.snapshot import Node, Remedy, RuleVerdict

Shape = List[int]
BATCH = -1
"""PyXIR writes this in place of the first dimension of each input."""


@dataclass(eq=False)
class XLayer:
    kind: str
    node: Optional[Node]
    """The Relay call behind it. None for constants, tuples and PyXIR's own transposes."""
    shape: Shape
    inputs: List[XLayer] = field(default_factory=list, repr=False)
    consumers: List[XLayer] = field(default_factory=list, repr=False)
    axes: List[int] = field(default_factory=list)
    """A transpose's order, a mean's axes, or the one axis along which the layer works."""
    kernel: Sequence[int] = ()
    strides: Sequence[float] = (1, 1)
    """For an upsampling, its scales."""
    dilation: Sequence[int] = (1, 1)
    padding: Sequence[Sequence[int]] = ((0, 0),) * 4
    """Before and after, for each axis."""
    channels_in: int = 0
    takes_along: List[int] = field(default_factory=list)
    """Other nodes that are offloaded whenever this layer is."""
    objection: Optional[RuleVerdict] = None
    """Why the call did not become the supported kind of layer that it resembles."""

    def __post_init__(self) -> None:
        for producer in dict.fromkeys(self.inputs):
            producer.consumers.append(self)

    @property
    def call(self) -> Node:
        assert self.node is not None
        return self.node


class PyxirError(Exception):
    """Real PyXIR would raise `kind` here. The message names the construct and how to avoid it."""

    def __init__(
        self, kind: Type[Exception], node: Optional[Node], trigger: str, *remedies: Remedy
    ) -> None:
        super().__init__(trigger)
        self.kind, self.node, self.remedies = kind, node, list(remedies)


def visiting_order(root: XLayer) -> List[XLayer]:
    """Depth-first post-order, operands left to right."""
    done: Dict[XLayer, None] = {}
    path = [(root, iter(root.inputs))]
    while path:
        following = next((layer for layer in path[-1][1] if layer not in done), None)
        if following is None:
            done[path.pop()[0]] = None
        else:
            path.append((following, iter(following.inputs)))
    return list(done)


def reorder(shape: Shape, source: str, wanted: str) -> Shape:
    return [shape[source.index(axis)] for axis in wanted]
