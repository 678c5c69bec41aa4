"""Compares two files: sweeps their imports, and then asks the files' own runtimes."""

from __future__ import annotations

import contextlib
import math
from dataclasses import replace
from typing import List, Optional, Sequence

from partdiff.errors import PartdiffError
from partdiff.protocol.numerics import CheckWrittenFile, VerifyPair
from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot import Numerics, ops
from partdiff.snapshot.fragments import Counterparts, Landmarks
from partdiff.snapshot.verification import NOT_FINITE, Place, Verification
from partdiff.worker.numerics import layouts
from partdiff.worker.numerics.files import file_tensors
from partdiff.worker.numerics.files.conclusion import Conclusion, layout_notes, unlike_outputs
from partdiff.worker.numerics.files.interface import Interfaces
from partdiff.worker.numerics.files.judge import Ruling, RuntimeJudge
from partdiff.worker.numerics.files.sample_runs import SampleRuns
from partdiff.worker.numerics.given_samples import MOST_FOR_IMPORTS, GivenSamples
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
_BEYOND_ROUNDING = 1e-3
"""No two float32 files are so far apart in one layer."""
_UNLIKE = 0.5
"""An error of the outputs that rounding does not explain, however it grows."""


def verify(
    left: Program,
    right: Program,
    task: VerifyPair,
    requests: Sequence[ModelRequest],
    accepted: Sequence[str],
) -> Verification:
    """`accepted` are the TensorFlow operators that TVM has converters for."""
    if other_sizes := _other_input_sizes(left, right, task):
        differences = [Place([], [], reason=other_sizes)]
        return Verification(False, differences, unrelated=True, basis="TVM's imports of both files")
    given = GivenSamples([left, right], task.inputs, task.landmarks.inputs)
    obstacle = _obstacle([left, right], task, requests)
    with contextlib.ExitStack() as stack:
        runtimes = [
            stack.enter_context(open_runtime(request, task.python, accepted))
            for request in ([] if obstacle else requests)
        ]
        comparison = _FilePair(left, right, task, given)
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
            ruling = RuntimeJudge(sweep, runtimes, (True, True), ()).rule_on_parts()
        except (RuntimeRefusedError, RuntimeCrashedError) as error:
            return Numerics("not-run", reason=f"onnxruntime cannot run it in parts: {error}")
        return Conclusion(sweep, (), ruling).numerics()


class _FilePair:
    def __init__(
        self, left: Program, right: Program, task: VerifyPair, given: GivenSamples
    ) -> None:
        self._left, self._right, self._task, self._given = left, right, task, given
        self._real = list(map(given.read, given.spread(MOST_FOR_IMPORTS)))
        """The samples for the slow checks. Whole runs then choose the worst in their place."""
        self._sweep: Optional[Sweep] = None
        self._ruling: Optional[Ruling] = None
        self._measured = Verification(quantised=left.is_quantised != right.is_quantised)
        self._runtimes: List[str] = []
        self._differences: List[Place] = []
        self._notes: List[str] = []
        self.doubt = ""

    def ask(self, runtimes: Sequence[Runtime], inputs_have_an_order: bool) -> None:
        files = [runtime.interface for runtime in runtimes]
        names, landmarks = Interfaces([self._left, self._right], files), self._task.landmarks
        self._runtimes = list(dict.fromkeys(file.runtime for file in files))
        self._measured.quantised = [file.precision for file in files].count("quantised") == 1
        by_name = names.by_name(landmarks)
        self._measure(runtimes, by_name or landmarks)
        if self._needs_no_sweep():
            landmarks = by_name or landmarks
            self._notes += layout_notes(self._left, self._right, landmarks, self._expected_axes)
        else:
            self._sweep = self._swept(landmarks)
            if by_name and not all(pair.status == "equal" for pair in self._sweep.pairs):
                landmarks, self._sweep = by_name, self._swept(by_name)
            judge = RuntimeJudge(self._sweep, runtimes, self._task.by_name, self._real)
            self._ruling = judge.rule()
        self._differences = names.crossed_outputs(landmarks)
        self._notes += [] if self._differences else names.renamed(landmarks)
        self._notes += [
            f"{file.runtime} ran partdiff's flattened copy of a graph, since {file.caveat}."
            for file in files
            if file.caveat
        ]
        if inputs_have_an_order and names.inputs_are_shuffled(landmarks):
            self.doubt = "The inputs have neither the same names nor the same order."

    def result(self, obstacle: str) -> Verification:
        result = (
            self._from_samples(obstacle) if self._needs_no_sweep() else self._from_sweep(obstacle)
        )
        if reason := unlike_outputs(self._left, self._right):
            self._differences.append(Place([], [], reason=reason))
        if self._differences:
            result.same_outputs = False
            result.differences += self._differences
        elif self.doubt and result.same_outputs:
            result.same_outputs = None
            result.notes.append(self.doubt)
        result.notes += self._notes
        result.ungiven_inputs = self._given.ungiven(0) if self._given else []
        result.unrelated = self._task.are_unrelated and result.same_outputs is False
        result.worst_layer = None if result.unrelated else _worst_layer(result)
        return result

    def _measure(self, runtimes: Sequence[Runtime], landmarks: Landmarks) -> None:
        """Over the user's samples, and layer by layer if one file is less precise."""
        unswept = Sweep(self._left, self._right, landmarks, FILES)
        runs = SampleRuns(unswept, runtimes, landmarks.outputs, self._given)
        measured = self._measured
        is_asked_for = bool(self._given) or self._task.only_agreement
        if not (is_asked_for or runs.differ_in_precision or self._task.are_unrelated):
            return
        runs.measure_outputs()
        measured.agreement, measured.samples = [each.result() for each in runs.tallies], runs.count
        measured.outputs = [
            Place([each.left], [each.right], None if each.reason else tally.total.largest)
            for each, tally in zip(measured.agreement, runs.tallies)
        ]
        if self._given:
            self._real = list(map(self._given.read, runs.worst_samples() or [0]))
        if runs.differ_in_precision and not self._task.are_unrelated:
            try:
                measured.layers = runs.measure_layers()
                measured.layer_samples = len(runs.samples_for_layers())
            except RuntimeRefusedError as error:
                self._notes.append(f"The files cannot be run a layer at a time: {error}.")

    def _needs_no_sweep(self) -> bool:
        """It would take long, only to find again what the samples have shown."""
        return self._task.only_agreement or bool(self._plain_differences())

    def _plain_differences(self) -> List[Place]:
        """The layers that quantisation changes or that overflow, or unrelated networks' outputs."""
        measured = self._measured
        if self._task.are_unrelated:
            return [
                Place([each.left], [each.right], place.error, each.reason)
                for each, place in zip(measured.agreement, measured.outputs)
                if each.error is None or each.error > _UNLIKE
            ]
        if all(each.error == 0 for each in measured.agreement):
            return []
        if measured.quantised:
            return [row for row in _by_own_error(measured) if _size(row) > _BEYOND_ROUNDING]
        # Rows may be matched wrongly, so the outputs have to show it too.
        if any(each.reason == NOT_FINITE for each in measured.agreement):
            return [row for row in _by_own_error(measured) if row.error is None]
        return []

    def _from_samples(self, obstacle: str) -> Verification:
        result = replace(self._measured, real_input=bool(self._given))
        how = "layer by layer and whole" if result.layer_samples else "whole"
        result.basis = f"both files in {' and '.join(self._runtimes)}, {how}"
        if not self._task.only_agreement:
            result.same_outputs, result.differences = False, self._plain_differences()
        elif obstacle:
            result.notes = [f"The files were not run, since {obstacle}."]
        else:
            result.same_outputs = True
        return result

    def _from_sweep(self, obstacle: str) -> Verification:
        sweep, measured = self._sweep or self._swept(self._task.landmarks), self._measured
        result = Conclusion(sweep, self._real, self._ruling).verification()
        result.quantised, result.basis = measured.quantised, self._basis(obstacle)
        result.agreement, result.samples = measured.agreement, measured.samples
        if measured.layer_samples:
            result.layers, result.layer_samples = measured.layers, measured.layer_samples
            result.outputs = measured.outputs
        return result

    def _expected_axes(self, ends: Counterparts) -> Optional[layouts.Axes]:
        return layouts.expected(self._left, ends.left, self._right, ends.right)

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


def _by_own_error(result: Verification) -> List[Place]:
    """The rows that were compared, with their own error as their `error`."""
    return [replace(row, error=row.own_error) for row in result.layers if row.compared]


def _size(place: Place) -> float:
    return math.inf if place.error is None else place.error


def _worst_layer(result: Verification) -> Optional[Place]:
    if result.layer_samples:
        places = _by_own_error(result)
    else:  # each of these was run alone
        places = [place for place in result.differences if place.left]
    return max((place for place in places if _size(place)), key=_size, default=None)


def _obstacle(programs: List[Program], task: VerifyPair, requests: Sequence[ModelRequest]) -> str:
    """Why the runtimes cannot be asked, if they cannot."""
    if any(task.steps):
        return "no file holds the --before steps"
    if any(request.format == "module" for request in requests):
        return "a Relay module has no runtime but TVM"
    if any(map(file_tensors.unseen_by_tvm, programs)):
        return "a runtime is given only operators that TVM has accepted"
    return ""


def _other_input_sizes(left: Program, right: Program, task: VerifyPair) -> str:
    """For one network that is an error, since the user can give both files one size."""
    for ends in task.landmarks.inputs:
        ours, theirs = left.graph.nodes[ends.left.node], right.graph.nodes[ends.right.node]
        if ours.type.elements == theirs.type.elements:
            continue
        if task.are_unrelated:
            return f"the input `{ours.label}` is {ours.type}, and `{theirs.label}` is {theirs.type}"
        raise PartdiffError(
            f"{task.right.request.path}: its input '{theirs.label}' is {theirs.type}, and "
            f"the other model's '{ours.label}' is {ours.type}. Give them one size with --shape."
        )
    return ""
