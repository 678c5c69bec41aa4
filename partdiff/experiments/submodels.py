"""Runs the pipeline on submodels of a model, to find a small one that shows a symptom."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from partdiff.errors import PartdiffError
from partdiff.experiments.bisection import BudgetSpentError, Smallest, smallest
from partdiff.experiments.models import Runnable
from partdiff.experiments.symptoms import Outcome, Symptom
from partdiff.protocol.requests import Task
from partdiff.protocol.submodels import (
    ListNodes,
    Submodel,
    SubmodelFile,
    SubmodelPipeline,
    WriteSubmodel,
)
from partdiff.snapshot import Failure, Graph

R = TypeVar("R")


@contextlib.contextmanager
def unimported(model: Runnable) -> Iterator[Runnable]:
    """For an ONNX file whose import fails, or says things that are not true of each submodel."""
    with contextlib.closing(model.session.unimported()) as session:
        yield replace(model, session=session)


def outcome(model: Runnable, submodel: Submodel, seconds: float | None = None) -> Outcome:
    try:
        got = model.session.snapshot(
            SubmodelPipeline(**vars(model.pipeline), submodel=submodel), seconds
        )
    except PartdiffError as error:
        return str(error).partition(": ")[2] if str(error).startswith("/dev/fd/") else str(error)
    # A Relay module meets no importer. These would be the whole model's, with its names.
    return got if got.model.format == "onnx" else replace(got, importer_faults=[])


class Submodels:
    def __init__(self, model: Runnable, imported: Graph | None) -> None:
        self._model = model
        self.names = self._ask(ListNodes())
        nodes = imported.nodes if imported and model.session.model.format == "onnx" else []
        self._types = {name: node.outputs for node in nodes for name in node.names}

    def submodel(self, nodes: Sequence[int], *, anonymous: bool = False) -> Submodel:
        return Submodel(list(nodes), anonymous, self._types)

    def named(self, nodes: Sequence[int]) -> list[str]:
        return list(dict.fromkeys(name for node in nodes for name in self.names[node]))

    def file(self, submodel: Submodel) -> SubmodelFile:
        return self._ask(WriteSubmodel(submodel))

    def smallest(
        self, symptom: Symptom, seconds: float, progress: Callable[[str], None] = lambda _: None
    ) -> Smallest:
        deadline = time.monotonic() + seconds

        def test(nodes: Sequence[int]) -> bool:
            if (left := deadline - time.monotonic()) > 0:
                progress(f"trying {len(nodes)} of {len(self.names)} nodes")
                got = outcome(self._model, self.submodel(nodes), left)
                if isinstance(got, str) or got.status != "timeout" or time.monotonic() < deadline:
                    return bool(symptom.shown_by(got))
            raise BudgetSpentError

        return smallest(len(self.names), test)

    def _ask(self, task: Task[R]) -> R:
        answer = self._model.session.ask(task, "cutting the model into submodels")
        if isinstance(answer, Failure):
            raise PartdiffError(
                f"{self._model.session.model.name}: cannot cut it into submodels: "
                f"{answer.cause.rstrip('.')}. Cut it yourself with --shape and --output-node."
            )
        return answer
