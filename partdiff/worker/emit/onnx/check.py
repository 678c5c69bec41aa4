"""Judges a written file against the user's untouched original, in onnxruntime."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field, replace
from typing import Any, Dict, Iterable, Mapping, Optional, Sequence, Set

import numpy as np
from numpy.typing import NDArray

from partdiff.snapshot import Numerics
from partdiff.worker.emit.onnx.interface import ModelInputs
from partdiff.worker.emit.onnx.runs import (
    Arrays,
    OnnxRunner,
    RuntimeRefusalError,
    seeded_feeds,
    users_feeds,
)
from partdiff.worker.frontends.open_axes import InputSizes
from partdiff.worker.numerics.agreement import judge

_FEEDS_AT_OTHER_SIZES = 3
"""Ordinary values, zeros and one more. The rest are tried only if these showed nothing."""
_NOISE_MARGIN = 4
_SEVERITY = {"not-run": 0, "equal": 1, "different": 2}


@dataclass
class FileVerdict:
    numerics: Numerics
    """The worst over all runs."""
    differs_at: Optional[InputSizes] = None
    """Set if the files agree at the sizes in use, and not at these."""
    output_shapes: Dict[str, Set[Sequence[int]]] = field(default_factory=dict)
    """Those that the original's outputs had in any run."""


class OriginalFile:
    """The user's file, loaded once to judge any number of written ones."""

    def __init__(self, path: str, inputs: ModelInputs, samples: Mapping[str, str]) -> None:
        """Raises RuntimeRefusalError if onnxruntime cannot load it. `samples` are --input's."""
        self._inputs = inputs
        self._samples = samples
        self._runner = OnnxRunner(path)

    def compare(self, path: str, other_sizes: Iterable[InputSizes] = ()) -> FileVerdict:
        """Run both files at the sizes in use, and at those others that the original admits."""
        try:
            written = OnnxRunner(path)
        except RuntimeRefusalError as refusal:
            return FileVerdict(Numerics("different", reason=str(refusal)))
        names = (written.input_names, written.output_names)
        if names != (self._runner.input_names, self._runner.output_names):
            reason = "its inputs or outputs have other names, or another order"
            return FileVerdict(Numerics("different", reason=reason))

        verdict = FileVerdict(Numerics("not-run"))
        verdict.numerics = self._at_sizes_in_use(written, verdict)
        if verdict.numerics.status != "equal":
            return verdict
        for sizes in other_sizes:
            numerics = self._at_other_sizes(written, sizes, verdict)
            if numerics.status == "different":
                return replace(verdict, numerics=numerics, differs_at=sizes)
        return verdict

    def _at_sizes_in_use(self, written: OnnxRunner, verdict: FileVerdict) -> Numerics:
        types = self._inputs.types(self._inputs.in_use)
        seeded = list(seeded_feeds(types))
        given = ({**seeded[0], **feed} for feed in users_feeds(types, self._samples))
        feeds = itertools.chain(seeded, given)
        return _worst(self._run_both(written, feed, verdict) for feed in feeds)

    def _at_other_sizes(
        self, written: OnnxRunner, sizes: InputSizes, verdict: FileVerdict
    ) -> Numerics:
        feeds = seeded_feeds(self._inputs.types(sizes))
        results = (self._run_both(written, feed, verdict) for feed in feeds)
        worst = _worst(itertools.islice(results, _FEEDS_AT_OTHER_SIZES))
        return _worst([worst, *results]) if worst.status == "not-run" else worst

    def _run_both(self, written: OnnxRunner, feed: Arrays, verdict: FileVerdict) -> Numerics:
        try:
            expected = self._runner.run(feed)
        except RuntimeRefusalError as refusal:  # so the written file need not take this input
            return Numerics("not-run", reason=str(refusal))
        for name, array in expected.items():
            verdict.output_shapes.setdefault(name, set()).add(array.shape)
        try:
            actual = written.run(feed)
        except RuntimeRefusalError as refusal:
            return Numerics("different", reason=str(refusal))
        numerics = compare_outputs(expected, actual)
        has_gap = numerics.status == "different" and numerics.max_error is not None
        if has_gap and self._is_rounding_noise(feed, expected, actual):
            return Numerics("not-run", reason="the original's outputs are mostly rounding errors")
        return numerics

    def _is_rounding_noise(self, feed: Arrays, expected: Arrays, actual: Arrays) -> bool:
        """Whether the original moves about as far when its inputs move by one rounding step.

        That happens where terms cancel, and then the run shows nothing either way. Whole numbers
        are not moved, so this excuses nothing on zeros or masks.
        """
        moved = dict(feed)
        for name, array in feed.items():
            if array.dtype.kind == "f":
                moved[name] = np.where(array % 1 == 0, array, np.nextafter(array, 0 * array))
        try:
            nearby = self._runner.run(moved)
        except RuntimeRefusalError:
            return False
        return all(
            nearby[name].shape == ours.shape
            and _gap(ours, actual[name]) <= _NOISE_MARGIN * _gap(ours, nearby[name])
            for name, ours in expected.items()
        )


def _gap(first: NDArray[Any], second: NDArray[Any]) -> float:
    finite = np.isfinite(first) & np.isfinite(second)
    return float(np.abs(first[finite].astype(np.float64) - second[finite]).max(initial=0))


def compare_outputs(expected: Arrays, actual: Arrays) -> Numerics:
    """NaN and infinity must be in the same places. The other elements are compared as numbers."""
    finite_expected, finite_actual = [], []
    for name, ours in expected.items():
        theirs = actual[name]
        if ours.shape == theirs.shape and ours.dtype.kind == theirs.dtype.kind == "f":
            finite = np.isfinite(ours) & np.isfinite(theirs)
            if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
                return Numerics("different", reason=f"only one gives NaN or infinity in '{name}'")
            ours, theirs = np.where(finite, ours, 0), np.where(finite, theirs, 0)
        finite_expected.append(ours)
        finite_actual.append(theirs)
    return judge(finite_expected, finite_actual)


def _worst(results: Iterable[Numerics]) -> Numerics:
    """A run that showed nothing counts only if no run showed anything."""
    return max(results, key=lambda each: (_SEVERITY[each.status], each.relative_error or 0))
