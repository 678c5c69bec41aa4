"""Runs two files in their runtimes at other sizes of the axes that both leave open."""

from __future__ import annotations

from dataclasses import replace
from typing import Dict, Iterator, List, Optional, Sequence, Tuple, Union

import numpy as np

from partdiff.snapshot import Tensor, ops
from partdiff.snapshot.fragments import FragmentPair, Port
from partdiff.snapshot.verification import NOT_FINITE
from partdiff.worker.frontends import open_axes
from partdiff.worker.numerics import feeds, kinds, layouts, seeds, spelling
from partdiff.worker.numerics.agreement import agreement
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.files import file_tensors, spans
from partdiff.worker.numerics.files.spans import FileSide, Span
from partdiff.worker.numerics.files.whole_files import Sample, WholeFiles
from partdiff.worker.numerics.imports import whole
from partdiff.worker.numerics.imports.sweep import Sweep
from partdiff.worker.numerics.runtimes.client import RuntimeRefusedError

_MOST_THRESHOLDS = 3


class OtherSizes:
    def __init__(self, sweep: Sweep, sides: Sequence[FileSide], files: WholeFiles) -> None:
        self._sweep, self._sides, self._files = sweep, sides, files
        self.tried = 0
        self.has_fixed_axes = False
        """Whether one file fixes an axis that the other leaves open."""

    def run(self) -> List[FragmentPair]:
        """The first difference at any size that both files admit."""
        parts = [
            span
            for span in spans.spans(self._sweep, self._sides, plain_only=True)
            if span.digests and not span.is_identical and self._depends_on_sizes(span)
        ]
        for sample, is_smaller in self._samples():
            results = [self._files.outputs_of(at, sample.feeds[at]) for at in (0, 1)]
            running = [each for each in results if each is not None]
            if not running or not all(array.size for each in running for array in each):
                continue
            if len(running) == 1 and is_smaller:
                continue  # runtimes disagree on whether a window may be larger than its data
            self.tried += 1
            found = self._in_parts(parts, sample) if results[0] is not None else []
            if not found and len(running) == 1:
                end = self._files.at_output(0)
                found = [replace(end, reason="only one of them runs", witness=sample.words)]
            if found := found or self._files.differences(sample, *running):
                return found
        return []

    def _samples(self) -> Iterator[Tuple[Sample, bool]]:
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
                given: Dict[Port, Array] = {}
                pair = span.pair
                for ours, theirs, axes in zip(pair.left.inputs, pair.right.inputs, pair.input_axes):
                    array = np.asarray(values[left.tensors[ours]], right.program.type(theirs).dtype)
                    given[theirs] = array.transpose(axes) if axes else array
                try:
                    theirs = spans.runner(right, span.wanted[1], given)
                except RuntimeRefusedError:
                    continue  # the run of the whole file tells whether that matters
                if found := self._compared(pair, np.asarray(values[span.wanted[0]]), theirs):
                    return [replace(found, witness=sample.words)]
        return []

    def _is_reshaped(self, pair: FragmentPair) -> bool:
        """Whether the results have other shapes at the sizes in use too, as an output may."""
        ours, theirs = (
            self._sweep.left.type(pair.left.output),
            self._sweep.right.type(pair.right.output),
        )
        return not layouts.is_plain(
            layouts.shape_of(ours), pair.output_axes, layouts.shape_of(theirs)
        )

    def _compared(self, pair: FragmentPair, ours: Array, theirs: Array) -> Optional[FragmentPair]:
        different = replace(pair, status="different")
        if not layouts.is_plain(
            ours.shape, pair.output_axes, theirs.shape
        ) and not self._is_reshaped(pair):
            return replace(
                different, reason=f"the results are {list(ours.shape)} and {list(theirs.shape)}"
            )
        if ours.size != theirs.size:
            return None  # the run of the whole files shows that
        moved = layouts.to_right(ours, pair.output_axes, theirs.shape)
        # The mean of centred values is nothing but their rounding.
        is_mean = any(
            ops.family(n) in ("average", "sum")
            for n in spelling.nodes_of(self._sweep.left, pair.left)
        )
        leeway = self._files.leeway._replace(noise=1e-5 * is_mean, most_noise=np.inf)
        holds, error, _, gap = agreement(moved, theirs, leeway)
        if holds:
            return None
        return replace(
            different, error=error, gap=gap, reason="" if error is not None else NOT_FINITE
        )
