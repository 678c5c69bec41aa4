"""Finds out which fragments of the two models are equal, and which change nothing."""

from __future__ import annotations

import logging
from collections.abc import Mapping

from partdiff.analysis.diagnosis.knowledge import Counterpart, Knowledge
from partdiff.analysis.placed import attempt_of
from partdiff.analysis.results import Report, SideReport
from partdiff.experiments.fragments import compare_fragments, find_identities
from partdiff.experiments.models import Runnable
from partdiff.experiments.replacements import removal, replacements
from partdiff.runner.session import TaskFailure
from partdiff.snapshot import Graph, Step, ops
from partdiff.snapshot.fragments import Fragment, FragmentPair

_log = logging.getLogger(__name__)


def learn(report: Report, models: Mapping[str, Runnable], seconds: float) -> dict[str, Knowledge]:
    """What running fragments shows about each side. `seconds` is the budget of each experiment."""
    models = {side: model for side, model in models.items() if model.engine.imports_models}
    graphs = {side.name: side.snapshot.imported or Graph() for side in report.sides}
    pairs: list[FragmentPair] = []
    missing: list[str] = []
    if len(models) == 2 and all(graph.nodes for graph in graphs.values()):
        left, right = graphs.values()
        compared = compare_fragments(models["left"], models["right"], left, right, seconds)
        if isinstance(compared, TaskFailure):
            missing.append(compared.doing)
        else:
            pairs = compared
            equal = sum(pair.status == "equal" for pair in pairs)
            _log.info("compared %d pairs of fragments, of which %d are equal", len(pairs), equal)
    known = {}
    for side in report.sides:
        blamed = _blamed(report, side) if side.name in models else set()
        identities: dict[Fragment, Step] = {}
        failures: list[TaskFailure] = []
        if blamed:
            identities, failures = _identities(
                models[side.name], graphs[side.name], blamed, seconds
            )
        known[side.name] = Knowledge(
            _counterparts(side.name, pairs, blamed, models, graphs),
            identities,
            missing=tuple(dict.fromkeys([*missing, *(each.doing for each in failures)])),
        )
    return known


def _identities(
    model: Runnable, graph: Graph, blamed: set[int], seconds: float
) -> tuple[dict[Fragment, Step], list[TaskFailure]]:
    """The blamed fragments that change nothing, each with the step that drops it."""
    around = {node for node in blamed if not ops.is_layer(graph.nodes[node])}
    found = find_identities(model, graph, around, seconds)
    if isinstance(found, TaskFailure):
        return {}, [found]
    steps, failures = {}, []
    for fragment in found:
        step = removal(graph, fragment, model)
        if isinstance(step, TaskFailure):
            failures.append(step)
        elif step:
            steps[fragment] = step
    return steps, failures


def _counterparts(
    side: str,
    pairs: list[FragmentPair],
    blamed: set[int],
    models: Mapping[str, Runnable],
    graphs: Mapping[str, Graph],
) -> list[Counterpart]:
    """The pairs as one side sees them. Blamed ones get the step that copies the other side's."""
    is_left = side == "left"
    other = "right" if is_left else "left"
    oriented = {p: (p.left, p.right) if is_left else (p.right, p.left) for p in pairs}
    wanted = [pair for pair, (ours, _) in oriented.items() if blamed.intersection(ours.nodes)]
    steps: Mapping[FragmentPair, Step] = {}
    if wanted:
        written = replacements(
            models[side], models[other], graphs[side], graphs[other], wanted, is_left
        )
        # Without these steps the causes are the same, and only a fix may be missed.
        if not isinstance(written, TaskFailure):
            steps = written
    return [Counterpart(*oriented[pair], pair, steps.get(pair)) for pair in pairs]


def _blamed(report: Report, side: SideReport) -> set[int]:
    """The imported nodes behind all that may be in the way on this side."""
    imported, graph = side.snapshot.imported, side.snapshot.partitioned
    if imported is None:
        return set()
    if failure := side.snapshot.failure:
        # A failure that names no node may come from any of them.
        named = set(failure.names)
        return {node.id for node in imported.nodes if not named or named.intersection(node.names)}
    told = [f.node_ids for f in report.findings if f.side == side.name and f.role != "advice"]
    told += [each.node_ids for each in report.unexplained if each.side == side.name]
    if graph is None or not told:
        return set()

    nodes = [graph.nodes[number] for numbers in told for number in numbers]
    nodes += [node for node in graph.nodes if node.region is None and node.attempts]
    refused = [node for node in nodes if not attempt_of(node, "accepted")]
    verdicts = [verdict for node in refused for verdict in node.attempts]
    suspects = refused + [graph.nodes[each.stopped_at] for each in verdicts if each.stopped_at]

    # What a pass rebuilt has no origin, and is found again by its name.
    names = {name for node in suspects if node.origin is None for name in node.names}
    namesakes = {node.id for node in imported.nodes if names.intersection(node.names)}
    return namesakes | {node.origin for node in suspects if node.origin is not None}
