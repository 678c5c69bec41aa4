"""How a rewrite is declared.

A rewrite is one file, which says when it is worth trying and what it needs. Its function is never
called from there: a worker runs the source that a report prints. So the file imports TVM only
under `TYPE_CHECKING`, and the parent can read its declaration.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Callable, List, NamedTuple, Optional, Tuple

from partdiff.errors import PartdiffError
from partdiff.rewrites.replacement.syntax import Replacement
from partdiff.snapshot import INPUT, Aspect, Graph, Node, RuleVerdict, Step, ops


class Obstacle(NamedTuple):
    """An operator on the host, or the neighbour at which the rule for one stopped."""

    graph: Graph
    node: Node
    verdict: Optional[RuleVerdict]
    """None in a dump."""

    def refused(self, *aspects: Aspect) -> bool:
        """Whether a check said no, on one of these grounds if any are given."""
        if self.verdict is None or self.verdict.outcome != "refused":
            return False
        return self.verdict.aspect in aspects or not aspects

    def source(self, node: Node) -> Optional[Node]:
        """The operator that computed a node's first activation, before any mere moves."""
        while node.producers:
            node = self.graph.nodes[node.producers[0]]
            if not ops.only_moves_data(node):
                return node
        return None

    def unfolded(self, reach: int = 3) -> List[Node]:
        """The operators on constants alone: this one, or those that the last few read."""
        nodes, near, found = self.graph.nodes, [self.node], []
        for _ in range(reach + 1):
            found += [node for node in near if self._is_static(node)]
            near = [nodes[at] for at in {at for node in near for at in node.producers}]
        return found

    def _is_static(self, node: Node, reach: int = 6) -> bool:
        if node.op == INPUT or not reach or not (node.inputs or node.attrs):
            return False
        return all(self._is_static(self.graph.nodes[at], reach - 1) for at in node.producers)


def at(*operators: str) -> Callable[[Obstacle], bool]:
    """For a rewrite that is worth trying whenever one of these operators is in the way."""
    return lambda obstacle: ops.meaning(obstacle.node) in map(ops.bare, operators)


@dataclass(frozen=True)
class Rewrite:
    function: Optional[Callable[..., Any]]
    """Takes a typed module and returns one. It leaves alone what it cannot rewrite exactly.
    None if the rewrite is a `replacement`."""
    summary: str
    """An imperative clause. `{}` stands for the argument."""
    applies: Callable[[Obstacle], object] = lambda _: False
    """True, the argument or a list of arguments, if it is worth trying against this obstacle."""
    after_failure: Callable[[Graph], object] = lambda _: False
    """The same for a pipeline that failed on this graph."""
    within_limits: Optional[Callable[[Obstacle], List[str]]] = None
    """The arguments with which it may bring the operator within the backend's limits, best first.
    A worker tries them on that operator alone, and suggests only what the backend then takes."""
    argument: str = ""
    """A regular expression for the text after `=`; empty if the step takes none."""
    example: str = ""
    before: Tuple[Rewrite, ...] = ()
    after: Tuple[Rewrite, ...] = ()
    """The rewrites that this one needs around it."""
    step_name: str = ""
    """The name of a rewrite that has no function to be named after."""
    replacement: Optional[Callable[[str], Replacement]] = None
    """The replacement that an argument stands for. The rewrite's code is generated from that."""
    describe: Callable[[str], str] = lambda _: ""
    """The summary for such an argument."""
    needs: Callable[[str], Tuple[Rewrite, ...]] = lambda _: ()
    """What must run first for such an argument. A row of these steps runs it once."""

    @property
    def name(self) -> str:
        return self.function.__name__.replace("_", "-") if self.function else self.step_name

    def step(self, argument: str = "") -> Step:
        if not re.fullmatch(self.argument, argument):
            usage = f"{self.name}={self.example}" if self.example else self.name
            raise PartdiffError(f"step '{self.name}' cannot take '{argument}'. Write {usage}.")
        if self.replacement:
            self.replacement(argument)  # it refuses a wrong syntax
        return Step(self.name, argument)
