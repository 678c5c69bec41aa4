"""Runs two files from end to end in their runtimes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from partdiff.snapshot import ops
from partdiff.snapshot.fragments import Fragment, FragmentPair
from partdiff.snapshot.verification import NOT_FINITE
from partdiff.worker.numerics import feeds, layouts
from partdiff.worker.numerics.agreement import Agreement, Leeway, agreement
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.files import file_tensors
from partdiff.worker.numerics.files.spans import FileSide
from partdiff.worker.numerics.given_samples import GivenSample
from partdiff.worker.numerics.imports import whole
from partdiff.worker.numerics.imports.sweep import Sweep
from partdiff.worker.numerics.runtimes.client import RuntimeRefusedError

_TOLERANCE, _HALF_TOLERANCE = 1e-3, 2e-2
_NUDGE, _HALF_NUDGE = 1e-6, 1e-3
"""About the error that a few operators make."""


class Sample(NamedTuple):
    """An input for each side."""

    feeds: Tuple[feeds.Feed, feeds.Feed]
    words: str


class WholeFiles:
    def __init__(self, sweep: Sweep, sides: Sequence[FileSide]) -> None:
        self._sweep, self._sides = sweep, sides
        self._outputs = [sweep.points.known[e.left, e.right] for e in sweep.landmarks.outputs]
        nodes = [node for side in sides for node in side.program.graph.nodes]
        self._is_half = any(node.type.dtype == "float16" for node in nodes)
        self._is_quantised = any(map(ops.is_quantized, nodes)) or any(
            node.type.dtype in ("int8", "uint8") and node.inputs for node in nodes
        )
        tolerance = _HALF_TOLERANCE if self._is_half else _TOLERANCE
        self.leeway = Leeway(tolerance=tolerance, steps=int(self._is_quantised), most_rounded=1.0)
        self.errors: List[Optional[float]] = []
        """For each pair of outputs, in the first run."""
        self.worst_error = 0.0
        self.unexplained_error = 0.0
        """The largest that is beyond the tolerance, and might still be rounding that has grown."""

    def are_identical(self) -> bool:
        """Whether both files have the very same operators and constants, from end to end."""
        ends = self._sweep.landmarks
        if any(self._sweep.points.known[e.left, e.right].axes for e in ends.inputs + ends.outputs):
            return False
        digests = []
        for at, side in enumerate(self._sides):
            inputs = [side.tensors.get((e.left, e.right)[at], "") for e in ends.inputs]
            positions = [side.output_position((e.left, e.right)[at]) for e in ends.outputs]
            digests.append([side.runtime.whole_digest(inputs, each) for each in positions])
        return digests[0] == digests[1]

    def run(self, real: Sequence[GivenSample]) -> List[FragmentPair]:
        """The outputs that plainly differ, on the first input that shows any."""
        samples = []
        for given in real:
            both = whole.paired_feeds(self._sweep, feeds.DRAWS[0], given.feeds)
            samples.append(Sample(both, f"the model gets {given.words}"))
        for draw in feeds.DRAWS[:3]:
            words = f"the model gets {draw.words}"
            samples.append(Sample(whole.paired_feeds(self._sweep, draw), words))
        zeros = [{p: np.zeros_like(a) for p, a in feed.items()} for feed in samples[-1].feeds]
        if not self._is_quantised:
            samples.append(Sample((zeros[0], zeros[1]), "the model's inputs are 0 throughout"))
        found: List[FragmentPair] = []
        for sample in samples:
            results = [self.outputs_of(at, sample.feeds[at]) for at in (0, 1)]
            if results[0] is not None and results[1] is not None:
                found = found or self.differences(sample, results[0], results[1])
        return found

    def outputs_of(self, at: int, feed: feeds.Feed) -> Optional[List[Any]]:
        side = self._sides[at]
        positions = [side.output_position((p.left, p.right)[at]) for p in self._outputs]
        try:
            side.runtime.start(file_tensors.by_label(side.program, feed))
            return [np.zeros(0) if a is None else a for a in side.runtime.fetch(positions)]
        except RuntimeRefusedError:
            return None

    def differences(
        self, sample: Sample, ours: List[Array], theirs: List[Array]
    ) -> List[FragmentPair]:
        measured = [self._measure(at, *both) for at, both in enumerate(zip(ours, theirs))]
        self.errors = self.errors or [each and each.error for each in measured]
        found, nudged = [], None
        for at, each in enumerate(measured):
            end = replace(self.at_output(at), witness=sample.words)
            if each is None:
                shapes = list(ours[at].shape), list(theirs[at].shape)
                found.append(replace(end, reason="the outputs are {} and {}".format(*shapes)))
                self.worst_error = np.inf
                continue
            self.worst_error = max(self.worst_error, np.inf if each.error is None else each.error)
            if each.holds:
                continue
            if each.error is None:
                found.append(replace(end, reason=NOT_FINITE))
                continue
            nudged = nudged or self._nudged(sample.feeds[0])
            noise = agreement(ours[at], nudged[at], self.leeway).gap if nudged else np.inf
            if ours[at].dtype.kind == "f" and each.gap > 100 * noise:
                found.append(replace(end, error=each.error, gap=each.gap))
            elif _has_data(sample.feeds[0]):
                self.unexplained_error = max(self.unexplained_error, each.error)
        return found

    def _measure(self, at: int, ours: Array, theirs: Array) -> Optional[Agreement]:
        """None if the shapes do not fit."""
        point = self._outputs[at]
        if ours.dtype != theirs.dtype:
            ours = feeds.dequantised(self._sweep.left, point.left, ours)
            theirs = feeds.dequantised(self._sweep.right, point.right, theirs)
        if (point.axes or ()) not in layouts.possible(ours.shape, theirs.shape):
            return None
        return agreement(
            layouts.to_right(ours, point.axes or (), theirs.shape), theirs, self.leeway
        )

    def _nudged(self, feed: feeds.Feed) -> Optional[List[Any]]:
        """The left outputs for a slightly other input. They show how much rounding can grow."""
        floats = {port: a for port, a in feed.items() if a.dtype.kind == "f" and a.any()}
        if not floats or self._is_quantised:
            return None
        random, size = np.random.default_rng(0), _HALF_NUDGE if self._is_half else _NUDGE
        moved = {
            port: (array * (1 + size * random.choice([-1, 1], array.shape))).astype(array.dtype)
            for port, array in floats.items()
        }
        return self.outputs_of(0, {**feed, **moved})

    def at_output(self, at: int) -> FragmentPair:
        point = self._outputs[at]
        ends = [Fragment((), port, (port.node,)) for port in (point.left, point.right)]
        return FragmentPair(ends[0], ends[1], "different")


def _has_data(feed: feeds.Feed) -> bool:
    """On zeros, a normalisation divides rounding errors by the root of its epsilon."""
    return any(array.any() for array in feed.values())
