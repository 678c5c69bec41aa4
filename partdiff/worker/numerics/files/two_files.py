"""Compares two files: sweeps their imports, and then asks the files' own runtimes."""

from __future__ import annotations

import contextlib
from typing import List, Optional, Sequence

from partdiff.errors import PartdiffError
from partdiff.protocol.numerics import CheckWrittenFile, VerifyPair
from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot import Numerics, ops
from partdiff.snapshot.fragments import Landmarks
from partdiff.snapshot.verification import Place, Verification
from partdiff.worker.numerics.feeds import Feed, real_feeds
from partdiff.worker.numerics.files import file_tensors
from partdiff.worker.numerics.files.conclusion import Conclusion, unlike_outputs
from partdiff.worker.numerics.files.interface import Interfaces
from partdiff.worker.numerics.files.judge import Ruling, RuntimeJudge
from partdiff.worker.numerics.imports.sweep import Sweep
from partdiff.worker.numerics.pairs.standard import FILES, REWRITES
from partdiff.worker.numerics.program import Program
from partdiff.worker.numerics.runtimes.client import (
    Runtime,
    RuntimeCrashedError,
    RuntimeRefusedError,
    open_runtime,
)

_WITH_ORDERED_INPUTS = ("onnx", "tflite")


def verify(
    left: Program,
    right: Program,
    task: VerifyPair,
    requests: Sequence[ModelRequest],
    accepted: Sequence[str],
) -> Verification:
    """`accepted` are the TensorFlow operators that TVM has converters for."""
    _require_one_size(left, right, task)
    real = real_feeds([left, right], task.inputs)
    obstacle = _obstacle([left, right], task, requests)
    with contextlib.ExitStack() as stack:
        # They load while the imports are swept.
        runtimes = [
            stack.enter_context(open_runtime(request, task.python, accepted))
            for request in ([] if obstacle else requests)
        ]
        comparison = _FilePair(left, right, task, real)
        try:
            if runtimes:
                comparison.ask(runtimes, all(r.format in _WITH_ORDERED_INPUTS for r in requests))
        except RuntimeRefusedError as error:
            obstacle = f"a runtime cannot run its file: {error}"
        except RuntimeCrashedError:
            obstacle = "a runtime crashed"
            comparison.doubt = "A runtime crashed on one of the files, which confirms nothing."
        return comparison.result(obstacle)


def check_written(original: Program, written: Program, task: CheckWrittenFile) -> Numerics:
    """Part by part. The writer has run both whole, at this size and at others."""
    with contextlib.ExitStack() as stack:
        requests = task.original.request, task.written
        runtimes = [stack.enter_context(open_runtime(each, task.python, ())) for each in requests]
        sweep = Sweep(original, written, task.landmarks, REWRITES, same_interface=True).run()
        try:
            ruling = RuntimeJudge(sweep, runtimes, (True, True), ({}, {})).rule_on_parts()
        except (RuntimeRefusedError, RuntimeCrashedError) as error:
            return Numerics("not-run", reason=f"onnxruntime cannot run it in parts: {error}")
        return Conclusion(sweep, ({}, {}), ruling).numerics()


class _FilePair:
    def __init__(self, left: Program, right: Program, task: VerifyPair, real: List[Feed]) -> None:
        self._left, self._right, self._task, self._real = left, right, task, real
        self._sweep = self._swept(task.landmarks)
        self._ruling: Optional[Ruling] = None
        self._runtimes: List[str] = []
        self._differences: List[Place] = []
        self._notes: List[str] = []
        self.doubt = ""

    def ask(self, runtimes: Sequence[Runtime], inputs_have_an_order: bool) -> None:
        files = [runtime.interface for runtime in runtimes]
        names = Interfaces([self._left, self._right], files)
        is_equal = all(pair.status == "equal" for pair in self._sweep.pairs)
        if not is_equal and (by_name := names.by_name(self._sweep.landmarks)):
            self._sweep = self._swept(by_name)
        landmarks = self._sweep.landmarks
        self._ruling = RuntimeJudge(self._sweep, runtimes, self._task.by_name, self._real).rule()
        self._runtimes = list(dict.fromkeys(file.runtime for file in files))
        self._differences = names.crossed_outputs(landmarks)
        self._notes = [] if self._differences else names.renamed(landmarks)
        self._notes += [
            f"{file.runtime} ran partdiff's flattened copy of a graph, since {file.caveat}."
            for file in files
            if file.caveat
        ]
        if inputs_have_an_order and names.inputs_are_shuffled(landmarks):
            self.doubt = "The inputs have neither the same names nor the same order."

    def result(self, obstacle: str) -> Verification:
        result = Conclusion(self._sweep, self._real, self._ruling).verification()
        if reason := unlike_outputs(self._left, self._right):
            self._differences.append(Place([], [], reason=reason))
        if self._differences:
            result.same_outputs = False
            result.differences += self._differences
        elif self.doubt and result.same_outputs:
            result.same_outputs = None
            result.notes.append(self.doubt)
        result.notes += self._notes
        result.basis = self._basis(obstacle)
        return result

    def _swept(self, landmarks: Landmarks) -> Sweep:
        return Sweep(self._left, self._right, landmarks, FILES).run()

    def _basis(self, obstacle: str) -> str:
        ruling = self._ruling
        if ruling is None:
            basis = f"TVM's imports alone, part by part, since {obstacle}"
        else:
            runtimes = " and ".join(self._runtimes)
            how = (
                "part by part and whole"
                if ruling.is_in_parts
                else "whole, and TVM's imports part by part"
            )
            basis = f"both files in {runtimes}, {how}"
            if ruling.other_sizes:
                basis += f", and {ruling.other_sizes} other size{'s' * (ruling.other_sizes > 1)}"
        nodes = [*self._left.graph.nodes, *self._right.graph.nodes]
        if any(node.type.dtype == "float16" for node in nodes):
            basis += ", at float16's tolerance and within its range"
        if any(map(ops.is_quantized, nodes)):
            basis += ", with quantised values up to one step apart"
        return basis


def _obstacle(programs: List[Program], task: VerifyPair, requests: Sequence[ModelRequest]) -> str:
    """Why the runtimes cannot be asked, if they cannot."""
    if any(task.steps):
        return "no file holds the --before steps"
    if any(request.format == "module" for request in requests):
        return "a Relay module has no runtime but TVM"
    if any(map(file_tensors.unseen_by_tvm, programs)):
        return "a runtime is given only operators that TVM has accepted"
    return ""


def _require_one_size(left: Program, right: Program, task: VerifyPair) -> None:
    for ends in task.landmarks.inputs:
        ours, theirs = left.graph.nodes[ends.left.node], right.graph.nodes[ends.right.node]
        if ours.type.elements != theirs.type.elements:
            raise PartdiffError(
                f"{task.right.request.path}: its input '{theirs.label}' is {theirs.type}, and "
                f"the other model's '{ours.label}' is {ours.type}. "
                "Give them one size with --shape."
            )
