"""The numeric check of `--before` steps, and of a file that holds them."""

from __future__ import annotations

import sys
from dataclasses import replace

from partdiff.analysis.fragments import landmarks
from partdiff.experiments.models import Runnable
from partdiff.protocol.numerics import CheckFileSteps, CheckSteps, CheckWrittenFile, ReadGraphs
from partdiff.protocol.requests import Task
from partdiff.rewrites.shared import BIND_PARAMS
from partdiff.snapshot import Failure, Numerics

_DOING = "running the rewrite against the original"


def check_steps(model: Runnable, original: list[str], rewritten: list[str]) -> Numerics:
    """Whether the model computes the same after either list, checked where the steps acted."""
    if not model.engine.imports_models:
        return _checked(model, CheckFileSteps(rewritten, model.inputs), _DOING)
    # With any step at all, a symbolic batch is pinned.
    steps = [each or [BIND_PARAMS.name] for each in (original, rewritten)]
    graphs = model.session.ask(ReadGraphs(steps), _DOING)
    if isinstance(graphs, Failure):
        return Numerics("not-run", reason=graphs.cause)
    marks = landmarks(graphs[0], graphs[1], same_interface=True)
    return _checked(model, CheckSteps(steps[0], steps[1], marks, model.inputs), _DOING)


def check_written_file(original: Runnable, written: Runnable) -> Numerics:
    """Whether each part of a repaired ONNX file computes what the original's does.

    Each part gets the inputs that reach its branches, in onnxruntime. Whole runs hardly do.
    """
    graphs = []
    for model in original, written:
        read = model.session.ask(ReadGraphs([[]]), _DOING)
        if isinstance(read, Failure):
            return Numerics("not-run", reason=read.cause)
        graphs += read
    marks = landmarks(graphs[0], graphs[1], same_interface=True)
    own = replace(written.session.as_second().request, stored_import="")
    task = CheckWrittenFile(original.session.as_second(), own, marks, sys.executable)
    return _checked(written, task, "running the written file against the original")


def _checked(model: Runnable, task: Task[Numerics], doing: str) -> Numerics:
    answer = model.session.ask(task, doing)
    return Numerics("not-run", reason=answer.cause) if isinstance(answer, Failure) else answer
