"""Runs two files from end to end in their runtimes: at the sizes in use, and at others."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple, Union

import numpy as np

from partdiff.snapshot import Tensor, ops
from partdiff.snapshot.fragments import Fragment, FragmentPair, Port
from partdiff.worker.fragments import (
    feeds,
    file_tensors,
    kinds,
    layouts,
    seeds,
    spans,
    spelling,
    whole,
)
from partdiff.worker.fragments.agreement import Agreement, Leeway, agreement
from partdiff.worker.fragments.checker import NOT_FINITE
from partdiff.worker.fragments.spans import FileSide, Span
from partdiff.worker.fragments.sweep import Sweep
from partdiff.worker.model_files import open_axes
from partdiff.worker.runtimes.client import RuntimeRefusedError

_TOLERANCE, _HALF_TOLERANCE = 1e-3, 2e-2
_PLAIN_TO_SEE = 0.01
_NUDGE, _HALF_NUDGE = 1e-6, 1e-3
"""About the error that a few operators make."""
_MOST_THRESHOLDS = 3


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
        self._leeway = Leeway(tolerance=tolerance, steps=int(self._is_quantised), most_rounded=1.0)
        self.errors: List[Optional[float]] = []
        """For each pair of outputs, in the first run."""
        self.worst_error = 0.0
        self.doubt = ""
        self.sizes_tried = 0
        self.has_fixed_axes = False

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

    def run(self, real: Sequence[feeds.Feed]) -> List[FragmentPair]:
        """The outputs that plainly differ, on the first input that shows any."""
        samples = [
            Sample(
                whole.paired_feeds(self._sweep, feeds.DRAWS[0], real),
                "the model gets the given input",
            )
        ] * any(real)
        for draw in feeds.DRAWS[:3]:
            words = f"the model gets {draw.words}"
            samples.append(Sample(whole.paired_feeds(self._sweep, draw), words))
        zeros = [{p: np.zeros_like(a) for p, a in feed.items()} for feed in samples[-1].feeds]
        if not self._is_quantised:
            samples.append(Sample((zeros[0], zeros[1]), "the model's inputs are 0 throughout"))
        found: List[FragmentPair] = []
        for sample in samples:
            results = [self._outputs_of(at, sample.feeds[at]) for at in (0, 1)]
            if results[0] is not None and results[1] is not None:
                found = found or self._differences(sample, results[0], results[1])
        return found

    def run_at_other_sizes(self) -> List[FragmentPair]:
        """The first difference at any size that both files admit."""
        parts = [
            span
            for span in spans.spans(self._sweep, self._sides, plain_only=True)
            if span.digests and not span.is_identical and self._depends_on_sizes(span)
        ]
        for sample, is_smaller in self._at_other_sizes():
            results = [self._outputs_of(at, sample.feeds[at]) for at in (0, 1)]
            running = [each for each in results if each is not None]
            if not running or not all(array.size for each in running for array in each):
                continue
            if len(running) == 1 and is_smaller:
                continue  # runtimes disagree on whether a window may be larger than its data
            self.sizes_tried += 1
            found = self._in_parts(parts, sample) if results[0] is not None else []
            if not found and len(running) == 1:
                end = self._at_output(0)
                found = [replace(end, reason="only one of them runs", witness=sample.words)]
            if found := found or self._differences(sample, *running):
                self.worst_error = np.inf
                return found
        return []

    def _outputs_of(self, at: int, feed: feeds.Feed) -> Optional[List[Any]]:
        side = self._sides[at]
        positions = [side.output_position((p.left, p.right)[at]) for p in self._outputs]
        try:
            side.runtime.start(file_tensors.by_label(side.program, feed))
            return [np.zeros(0) if a is None else a for a in side.runtime.fetch(positions)]
        except RuntimeRefusedError:
            return None

    def _differences(
        self, sample: Sample, ours: List[Any], theirs: List[Any]
    ) -> List[FragmentPair]:
        measured = [self._measure(at, *both) for at, both in enumerate(zip(ours, theirs))]
        self.errors = self.errors or [each and each.error for each in measured]
        found, nudged = [], None
        for at, each in enumerate(measured):
            end = replace(self._at_output(at), witness=sample.words)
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
            noise = agreement(ours[at], nudged[at], self._leeway).gap if nudged else np.inf
            if ours[at].dtype.kind == "f" and each.gap > 100 * noise:
                found.append(replace(end, error=each.error, gap=each.gap))
            elif each.error > _PLAIN_TO_SEE and _has_data(sample.feeds[0]):
                self.doubt = (
                    "Each part is equal, but rounding errors grow until the outputs differ."
                )
        return found

    def _measure(self, at: int, ours: Any, theirs: Any) -> Optional[Agreement]:
        """None if the shapes do not fit."""
        point = self._outputs[at]
        if ours.dtype != theirs.dtype:
            ours = feeds.dequantised(self._sweep.left, point.left, ours)
            theirs = feeds.dequantised(self._sweep.right, point.right, theirs)
        if (point.axes or ()) not in layouts.possible(ours.shape, theirs.shape):
            return None
        return agreement(
            layouts.to_right(ours, point.axes or (), theirs.shape), theirs, self._leeway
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
        return self._outputs_of(0, {**feed, **moved})

    def _at_output(self, at: int) -> FragmentPair:
        point = self._outputs[at]
        ends = [Fragment((), port, (port.node,)) for port in (point.left, point.right)]
        return FragmentPair(ends[0], ends[1], "different")

    def _at_other_sizes(self) -> Iterator[Tuple[Sample, bool]]:
        """Each with whether an axis other than the batch has shrunk."""
        sweep, (left, right) = self._sweep, self._sides
        names = [file_tensors.input_names(s.program, s.runtime.interface) for s in self._sides]
        declared: Dict[str, List[Union[int, str, None]]] = {}
        in_use: Dict[str, List[int]] = {}
        for ends in sweep.landmarks.inputs:
            if ends.left not in names[0] or ends.right not in names[1]:
                return
            name, axes = names[0][ends.left], sweep.points.known[ends.left, ends.right].axes or ()
            in_use[name] = list(layouts.shape_of(sweep.left.type(ends.left)))
            ours = left.runtime.interface.inputs[name].declared
            theirs = right.runtime.interface.inputs[names[1][ends.right]].declared
            declared[name] = list(in_use[name])
            if layouts.is_plain(in_use[name], axes, layouts.shape_of(sweep.right.type(ends.right))):
                for other, axis in zip(theirs, axes or range(len(ours))):
                    fixed = isinstance(ours[axis], int), isinstance(other, int)
                    self.has_fixed_axes |= fixed[0] != fixed[1]
                    declared[name][axis] = in_use[name][axis] if any(fixed) else ours[axis]
        for sizes in open_axes.other_sizes(declared, in_use, self._thresholds()):
            both: Tuple[feeds.Feed, feeds.Feed] = whole.paired_feeds(sweep, feeds.DRAWS[0])
            for at, ends in enumerate(sweep.landmarks.inputs):
                name = names[0][ends.left]
                axes = sweep.points.known[ends.left, ends.right].axes or ()
                if sizes[name] != in_use[name]:
                    kind = Tensor(tuple(sizes[name]), sweep.left.type(ends.left).dtype)
                    array = seeds.seeded(kind, feeds.DRAWS[0], at, sweep.left.graph.nodes)
                    both[0][ends.left] = array
                    both[1][ends.right] = array.transpose(axes) if axes else array
            changed = [name for name in sizes if sizes[name] != in_use[name]]
            words = " and ".join(f"`{name}` has the shape {sizes[name]}" for name in changed[:2])
            is_smaller = any(
                new < old for n in changed for new, old in zip(sizes[n][1:], in_use[n][1:])
            )
            yield Sample(both, words), is_smaller

    def _thresholds(self) -> List[int]:
        """Integers that only one file has. A slice that ends at one of them acts only beyond it."""
        ours, theirs = (set(side.runtime.interface.integers) for side in self._sides)
        return sorted(each for each in ours ^ theirs if 4 < each < 1 << 16)[-_MOST_THRESHOLDS:]

    def _depends_on_sizes(self, span: Span) -> bool:
        nodes = self._sweep.checker.nodes(span.pair)
        return not all(map(kinds.is_pointwise, nodes))

    def _in_parts(self, parts: List[Span], sample: Sample) -> List[FragmentPair]:
        """Each part of the right file on the left file's tensors, so that errors do not add up."""
        left, right = self._sides
        sized = [(span, 2 * left.program.type(span.pair.left.output).nbytes) for span in parts]
        for batch in file_tensors.batches(sized):
            wanted = [left.tensors[port] for span in batch for port in span.pair.left.inputs]
            ends = [span.wanted[0] for span in batch]
            values = dict(zip([*wanted, *ends], left.runtime.fetch([*wanted, *ends])))
            for span in batch:
                given: Dict[Port, Any] = {}
                pair = span.pair
                for ours, theirs, axes in zip(pair.left.inputs, pair.right.inputs, pair.input_axes):
                    array = np.asarray(values[left.tensors[ours]], right.program.type(theirs).dtype)
                    given[theirs] = array.transpose(axes) if axes else array
                try:
                    theirs = spans.runner(right, span.wanted[1], given)
                except RuntimeRefusedError:
                    continue  # the run of the whole file tells whether that matters
                if found := self._compared(pair, values[span.wanted[0]], theirs):
                    return [replace(found, witness=sample.words)]
        return []

    def _compared(self, pair: FragmentPair, ours: Any, theirs: Any) -> Optional[FragmentPair]:
        different = replace(pair, status="different")
        if pair.output_axes not in layouts.possible(ours.shape, theirs.shape):
            return replace(
                different, reason=f"the results are {list(ours.shape)} and {list(theirs.shape)}"
            )
        moved = layouts.to_right(ours, pair.output_axes, theirs.shape)
        # The mean of centred values is nothing but their rounding.
        is_mean = any(
            ops.family(n) in ("average", "sum")
            for n in spelling.nodes_of(self._sweep.left, pair.left)
        )
        leeway = self._leeway._replace(noise=1e-5 * is_mean, most_noise=np.inf)
        holds, error, _, gap = agreement(moved, theirs, leeway)
        if holds:
            return None
        return replace(
            different, error=error, gap=gap, reason="" if error is not None else NOT_FINITE
        )


def _has_data(feed: feeds.Feed) -> bool:
    """On zeros, a normalisation divides rounding errors by the root of its epsilon."""
    return any(array.any() for array in feed.values())
