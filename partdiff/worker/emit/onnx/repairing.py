"""Writes a fix's steps into an ONNX file, keeping open as many input axes as the steps allow."""

from __future__ import annotations

from pathlib import Path
from typing import List, Optional

import onnx_ir as ir

from partdiff.protocol.requests import ModelRequest
from partdiff.protocol.writing import PinnedAxis, WriteOnnx, WrittenOnnx
from partdiff.snapshot import Numerics
from partdiff.worker.emit import UnwritableError
from partdiff.worker.emit.onnx import storage
from partdiff.worker.emit.onnx.check import FileVerdict, OriginalFile
from partdiff.worker.emit.onnx.edit import GraphEdit
from partdiff.worker.emit.onnx.extents import TensorExtents
from partdiff.worker.emit.onnx.interface import ModelInputs, Pins, declare_outputs, fewest_pins
from partdiff.worker.emit.onnx.runs import RuntimeRefusalError
from partdiff.worker.emit.onnx.survey import SizeSurvey
from partdiff.worker.emit.traces import Trace, load_trace
from partdiff.worker.frontends.onnx.onnx_nodes import NotInOpsetError, standard_opset, to_ir
from partdiff.worker.frontends.onnx.onnx_weights import data_files, read_whole


def write(request: ModelRequest, task: WriteOnnx) -> WrittenOnnx:
    """Raises UnwritableError if no file holds the steps and computes what the original does."""
    trace = load_trace(task.trace) if task.trace else None
    if trace is not None and not trace.changes_something():
        trace = None
    if trace is None and task.start == request.path:
        raise UnwritableError("the file would be the same as the original")
    try:
        return _FileRepair(request, task, trace).write()
    except NotInOpsetError as lacking:
        raise UnwritableError(f"in ONNX, {lacking}") from None
    except RuntimeRefusalError as refusal:
        raise _failed_check(Numerics("not-run", reason=str(refusal))) from None


class _FileRepair:
    def __init__(self, request: ModelRequest, task: WriteOnnx, trace: Optional[Trace]) -> None:
        self._request, self._task, self._trace = request, task, trace
        self._inputs = ModelInputs(request)
        self._original = OriginalFile(request.path, self._inputs, task.samples)
        self._is_external = task.may_be_external and bool(data_files(Path(request.path)))
        self._start = to_ir(read_whole(task.start), request.path)
        tensors = trace.tensors if trace else self._inputs.in_use
        scratch = str(Path(task.path).with_name(f"survey of {Path(task.path).name}"[:100]))
        self._survey = SizeSurvey(self._start, tensors, self._inputs, scratch)
        self._follows_sizes = False

    def write(self) -> WrittenOnnx:
        pins = for_workarounds = self._inputs.pinned_in(self._start)
        model = self._edited(pins)
        verdict = self._saved_and_judged(model, pins)
        holds_here = verdict.numerics.status == "equal" or verdict.differs_at is not None
        if holds_here and (verdict.differs_at or self._survey.lost_size_test(model, pins)):
            pins = self._with_more_pins(pins)
            model = self._edited(pins)
            verdict = self._saved_and_judged(model, pins)
        if pins and verdict.numerics.status == "equal":
            declare_outputs(model, pins, verdict.output_shapes)
            verdict = self._saved_and_judged(model, pins)
        self._require_sound(verdict)
        return WrittenOnnx(
            numerics=verdict.numerics,
            pinned=self._described(pins),
            steps_need_pins=pins != for_workarounds,
            follows_sizes=self._follows_sizes,
        )

    def _require_sound(self, verdict: FileVerdict) -> None:
        """The last word on the finished file, which lies at the task's path."""
        if verdict.numerics.status != "equal":
            raise _failed_check(verdict.numerics)
        complaint = storage.checker_complaint(self._task.path)
        if complaint and not storage.checker_complaint(self._request.path):
            raise UnwritableError(f"the file would not be valid ONNX ({complaint})")

    def _with_more_pins(self, pins: Pins) -> Pins:
        """The fewest pins with which the file is right at every size that is left."""
        movable = self._moved_by_admitted_sizes(pins)

        def is_enough(more: Pins) -> bool:
            tried = pins | more
            # An axis that can only move along with a pinned one has not been tested.
            if not movable - tried <= self._moved_by_admitted_sizes(tried):
                return False
            model = self._edited(tried)
            if self._survey.lost_size_test(model, tried):
                return False
            return self._saved_and_judged(model, tried).numerics.status == "equal"

        still_open = [axis for axis in self._inputs.open_axes if axis not in pins]
        return pins | fewest_pins(still_open, is_enough)

    def _moved_by_admitted_sizes(self, pins: Pins) -> Pins:
        return frozenset().union(*map(self._inputs.changed_by, self._survey.admitted(pins)))

    def _edited(self, pins: Pins) -> ir.Model:
        """The starting file with the steps written into it, and with these axes pinned."""
        model = self._start.clone()
        if self._trace is not None:
            follows = self._task.follow_sizes and len(pins) < len(self._inputs.open_axes)
            extents = TensorExtents(
                standard_opset(model), lambda: self._survey.shapes(pins) if follows else {}
            )
            from_sizes = self._survey.from_sizes if follows else set()
            edit = GraphEdit(model, self._trace.tensors, extents, from_sizes)
            edit.replace(self._trace.rewritten)
            self._follows_sizes = edit.follows_sizes
            model.ir_version = max(model.ir_version, 4)  # before that, weights had to be inputs
        self._inputs.pin(model, pins)
        return model

    def _saved_and_judged(self, model: ir.Model, pins: Pins) -> FileVerdict:
        storage.save(model, self._task.path, external=self._is_external)
        return self._original.compare(self._task.path, self._inputs.other_sizes(pins))

    def _described(self, pins: Pins) -> List[PinnedAxis]:
        return [
            PinnedAxis(name, position, axis.name, axis.size)
            for axis in self._inputs.open_axes
            if axis in pins
            for name, position in axis.places
        ]


def _failed_check(numerics: Numerics) -> UnwritableError:
    how = "differs from" if numerics.status == "different" else "cannot be checked against"
    detail = numerics.reason or f"by up to {numerics.max_error:.2g}"
    return UnwritableError(f"in onnxruntime, the file {how} the original ({detail})")
