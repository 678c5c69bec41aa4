"""Runs parts of graphs alone, to tell which compute the same. See docs/reference/equality.md."""

from __future__ import annotations

from partdiff.analysis.fragments import landmarks
from partdiff.experiments.models import Runnable
from partdiff.protocol.numerics import CompareFragments, FindIdentities
from partdiff.runner.session import TaskFailure
from partdiff.snapshot import Graph
from partdiff.snapshot.fragments import Fragment, FragmentPair


def compare_fragments(
    left: Runnable,
    right: Runnable,
    left_graph: Graph,
    right_graph: Graph,
    cpu_seconds: float = 0,
) -> list[FragmentPair] | TaskFailure:
    """The pairs that differ in operators, attributes or scalars, in the left graph's order.

    The graphs are the imported ones.
    """
    task = CompareFragments(right.session.as_second(), landmarks(left_graph, right_graph))
    return left.session.ask(task, "comparing fragments", cpu_seconds)


def find_identities(
    model: Runnable, graph: Graph, around: set[int], cpu_seconds: float = 0
) -> list[Fragment] | TaskFailure:
    """The smallest fragments that hold one of the nodes `around` and return their one input."""
    nodes = sorted(node for node in around if graph.nodes[node].inputs)
    if not nodes:
        return []
    return model.session.ask(FindIdentities(nodes), "looking for identities", cpu_seconds)
