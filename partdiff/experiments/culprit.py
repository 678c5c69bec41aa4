"""Names the nodes behind a failure that names none."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from partdiff.analysis.causes import pipeline_failed
from partdiff.analysis.results import FailedExperiment, Finding, Report
from partdiff.analysis.wording.english import listing
from partdiff.errors import PartdiffError
from partdiff.experiments import symptoms
from partdiff.experiments.bisection import BudgetSpentError
from partdiff.experiments.failures import with_failures
from partdiff.experiments.models import OpenedModel, Runnable
from partdiff.experiments.submodels import Submodels, unimported
from partdiff.snapshot import INPUT, Graph, Snapshot

R = TypeVar("R", bound=Report)


_EXPERIMENT = "looking for the nodes behind the failure"


def culprit(model: Runnable, failed: Snapshot, seconds: float) -> list[str]:
    """Nodes that fail alike by themselves, and no longer do without any one of them.

    The last in the graph, which completes the construct, comes first. There are none if the model
    is of a kind that cannot be cut, or if the failure needs no node at all. Raises
    `BudgetSpentError` if time runs out, and `PartdiffError` if cutting fails.
    """
    if failed.failure is None or failed.status == "timeout":  # each trial would time out too
        return []
    imported = failed.failure.stage not in ("start", "import")
    if not imported and failed.model.format != "onnx":
        return []
    with contextlib.nullcontext(model) if imported else unimported(model) as cuttable:
        submodels = Submodels(cuttable, failed.imported)
        nodes, finished = submodels.smallest(symptoms.failure(failed), seconds)
    if not finished:
        raise BudgetSpentError
    return submodels.named(nodes[::-1]) if nodes else []


def with_culprits(report: R, models: Sequence[OpenedModel], seconds: float) -> R:
    """A new report, in which failures have nodes where some were found."""
    contents = {model.side: model.content for model in models}
    failures: list[FailedExperiment] = []

    def named(finding: Finding) -> Finding:
        model, failed = contents.get(finding.side), report.side(finding.side).snapshot
        nameless = finding.code == pipeline_failed.CAUSE.code and not finding.nodes
        if not (nameless and isinstance(model, Runnable)):
            return finding
        names = []
        try:
            names = culprit(model, failed, seconds)
        except BudgetSpentError:
            reason = f"its budget of {seconds:g} s ran out"
            failures.append(FailedExperiment(finding.side, _EXPERIMENT, "out-of-budget", reason))
        except PartdiffError as error:
            failures.append(FailedExperiment(finding.side, _EXPERIMENT, "failed", str(error)))
        if not names:
            return finding
        note = _note(names, failed.imported)
        note += "; `partdiff reduce` writes it" if model.engine.imports_models else ""
        return replace(finding, nodes=names, notes=[*finding.notes, note])

    findings = list(map(named, report.findings))
    return with_failures(replace(report, findings=findings), failures)


def _note(names: list[str], imported: Graph | None) -> str:
    """What feeds the nodes may matter too: a check that fails on an input may also on a Split."""
    nodes = imported.nodes if imported else []
    operators = {name: node.source_op or node.op for node in nodes for name in node.names}
    inside = [node for node in nodes if set(node.names) & set(names)]
    feeding = (nodes[each] for node in reversed(inside) for each in node.producers)
    outside = [n.names[0] for n in feeding if n.names and n.op != INPUT and n not in inside]

    def listed(chosen: Iterable[str]) -> str:
        return listing(f"{operators.get(name, 'node')} '{name}'" for name in dict.fromkeys(chosen))

    fed = f", with inputs in place of {listed(outside)}," if outside else ""
    return f"a model of just {listed(reversed(names))}{fed} fails in the same way"
