"""Steps that put the better side's fragment in place of an equal one, or drop an identity."""

from __future__ import annotations

from collections.abc import Sequence

from partdiff.catalog.step import NAME
from partdiff.experiments.models import Runnable
from partdiff.protocol.numerics import DeriveReplacements
from partdiff.rewrites.replacement import writing
from partdiff.runner.session import TaskFailure
from partdiff.snapshot import Graph, Node, Step
from partdiff.snapshot.fragments import Fragment, FragmentPair


def replacements(
    worse: Runnable,
    better: Runnable,
    worse_graph: Graph,
    better_graph: Graph,
    pairs: Sequence[FragmentPair],
    worse_is_left: bool,
) -> dict[FragmentPair, Step] | TaskFailure:
    """For the equal pairs whose better side can be written with the worse side's weights.

    The graphs are the imported ones. Alike pairs get the same step.
    """

    def differs(pair: FragmentPair) -> bool:
        own, other = (pair.left, pair.right) if worse_is_left else (pair.right, pair.left)
        ours = [worse_graph.nodes[node] for node in own.nodes]
        theirs = [better_graph.nodes[node] for node in other.nodes]
        return bool(ours) and list(map(_spelling, ours)) != list(map(_spelling, theirs))

    equal = [pair for pair in pairs if pair.status == "equal" and differs(pair)]
    return _asked(worse, DeriveReplacements(equal, worse_is_left, better.session.as_second()))


def removal(
    graph: Graph, fragment: Fragment, model: Runnable | None = None
) -> Step | TaskFailure | None:
    """Drops an identity. Without `model`, None for one that depends on the values of weights."""
    try:
        return Step(NAME, writing.dropping(graph, fragment))
    except writing.NotWritableError:
        if model is None or len(fragment.inputs) != 1:
            return None
    pair = FragmentPair(fragment, Fragment(fragment.inputs, fragment.inputs[0]), "equal")
    steps = _asked(model, DeriveReplacements([pair]))
    return steps if isinstance(steps, TaskFailure) else steps.get(pair)


def _spelling(node: Node) -> object:
    return node.op, node.attrs, [(each.type, each.value) for each in node.inputs]


def _asked(model: Runnable, task: DeriveReplacements) -> dict[FragmentPair, Step] | TaskFailure:
    answer = model.session.ask(task, "writing replacements") if task.pairs else []
    if isinstance(answer, TaskFailure):
        return answer
    return {pair: Step(NAME, text) for pair, text in zip(task.pairs, answer, strict=True) if text}
