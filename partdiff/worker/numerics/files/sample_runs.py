"""Runs two files on the user's samples, or on seeded ones, and measures how far apart they are."""

from __future__ import annotations

import math
from typing import Any, List, NamedTuple, Sequence, Tuple

import numpy as np

from partdiff.errors import PartdiffError
from partdiff.snapshot.fragments import Counterparts, Port
from partdiff.snapshot.verification import Place
from partdiff.worker.numerics import feeds, layouts
from partdiff.worker.numerics.files import file_tensors
from partdiff.worker.numerics.files.output_agreement import OutputTally
from partdiff.worker.numerics.files.spans import FileSide
from partdiff.worker.numerics.given_samples import GivenSamples
from partdiff.worker.numerics.imports import whole
from partdiff.worker.numerics.imports.sweep import Sweep
from partdiff.worker.numerics.layer_errors import rows
from partdiff.worker.numerics.layer_errors.layer_pairs import RunningFile, TensorMatch
from partdiff.worker.numerics.layer_errors.matching import Matcher
from partdiff.worker.numerics.layer_errors.measuring import LayerMeasurement
from partdiff.worker.numerics.layer_errors.number_formats import dequantise
from partdiff.worker.numerics.runtimes.client import Runtime, RuntimeRefusedError

_SEEDED = 4
_MOST_FOR_LAYERS = 16
"""A sample costs several times as much in parts as it does whole."""
_COARSENESS = ("float", "float16", "quantised")


class _OutputPair(NamedTuple):
    positions: Tuple[int, int]
    axes: layouts.Axes
    """From the left output to the right one."""


class SampleRuns:
    def __init__(
        self,
        sweep: Sweep,
        runtimes: Sequence[Runtime],
        outputs: Sequence[Counterparts],
        given: GivenSamples,
    ) -> None:
        """`sweep` need not have been run: it only says how the inputs correspond."""
        self._sweep, self._given = sweep, given
        self._sides = [FileSide(*each, {}) for each in zip((sweep.left, sweep.right), runtimes)]
        self._outputs = list(map(self._output_pair, outputs))
        ranks = [_COARSENESS.index(runtime.interface.precision) for runtime in runtimes]
        self.differ_in_precision = ranks[0] != ranks[1]
        self._precise = int(ranks[0] > ranks[1])
        """The side whose values count as the signal."""
        self.count = len(given) or _SEEDED
        self.tallies = [
            OutputTally(*(r.interface.outputs[at] for r, at in zip(runtimes, pair.positions)))
            for pair in self._outputs
        ]

    def measure_outputs(self) -> None:
        """Runs the whole files on every sample."""
        for position in range(self.count):
            name = self._start(position)
            try:
                results = [self._real(0), self._real(1)]
            except RuntimeRefusedError as error:
                if not position:
                    raise
                raise PartdiffError(
                    f"{name or 'a seeded input'}: a runtime runs the samples before this one, and "
                    f"refuses it: {error}. Correct the sample, or give others with --input."
                ) from None
            for pair, tally, *both in zip(self._outputs, self.tallies, *results):
                if pair.axes in layouts.possible(both[0].shape, both[1].shape):
                    if self._precise:
                        both[0] = layouts.to_right(both[0], pair.axes, both[1].shape)
                    else:
                        both[1] = layouts.to_left(both[1], pair.axes, both[0].shape)
                tally.add(name, both[self._precise], both[1 - self._precise])

    def worst_samples(self) -> List[int]:
        """The position of each output's worst sample, with the very worst first."""
        ranked = sorted(self.tallies, key=lambda tally: -max(tally.errors))
        return list(dict.fromkeys(int(np.argmax(tally.errors)) for tally in ranked))

    def samples_for_layers(self) -> List[int]:
        """All, or else the worst one and others that are evenly apart."""
        if self.count <= _MOST_FOR_LAYERS:
            return list(range(self.count))
        chosen = self._given.spread(_MOST_FOR_LAYERS)
        for worst in self.worst_samples()[:1]:
            if worst not in chosen:
                chosen[-1] = worst
        return chosen

    def measure_layers(self) -> List[Place]:
        files = [RunningFile(side.runtime) for side in self._sides]
        precise, reduced = files[self._precise], files[1 - self._precise]
        samples = self.samples_for_layers()
        self._start(self._telling_sample(samples))
        outputs = [
            (
                precise.network.outputs[pair.positions[self._precise]],
                reduced.network.outputs[pair.positions[1 - self._precise]],
                self._from_precise(pair.axes),
            )
            for pair in self._outputs
        ]
        pairs = Matcher(precise, reduced).pairs(self._input_matches(files), outputs)
        measurement = LayerMeasurement(precise, reduced, pairs)
        for position in samples:
            self._start(position)
            measurement.add_sample()
        found = rows.rows(measurement.pairs, precise.network, reduced.network)
        return [row.mirrored() for row in found] if self._precise else found

    def _telling_sample(self, positions: List[int]) -> int:
        """One on which to tell the tensors apart. A blank image would make them all look alike."""

        def variety(position: int) -> int:
            arrays = [a for feed in self._given.read(position).feeds for a in feed.values()]
            return sum(len(np.unique(array)) for array in arrays)

        return max(positions, key=variety) if self._given else positions[0]

    def _start(self, position: int) -> str:
        """Gives both runtimes a sample, and returns its name."""
        if self._given:
            sample = self._given.read(position)
            name, both = sample.name, whole.paired_feeds(self._sweep, feeds.DRAWS[0], sample.feeds)
        else:
            draw = feeds.DRAWS[0]._replace(number=position)
            name, both = "", whole.paired_feeds(self._sweep, draw)
        for side, feed in zip(self._sides, both):
            side.runtime.start(file_tensors.by_label(side.program, feed))
        return name

    def _real(self, at: int) -> List[Any]:
        """One side's outputs, dequantised."""
        runtime = self._sides[at].runtime
        positions = [pair.positions[at] for pair in self._outputs]
        quantised, found = runtime.interface.quantised_outputs, []
        for position, array in zip(positions, runtime.fetch(positions)):
            value = np.asarray(math.nan if array is None else array)
            found.append(dequantise(value, quantised[position]) if position in quantised else value)
        return found

    def _output_pair(self, ends: Counterparts) -> _OutputPair:
        left, right = self._sides
        axes = layouts.expected(left.program, ends.left, right.program, ends.right)
        positions = left.output_position(ends.left), right.output_position(ends.right)
        return _OutputPair(positions, axes or ())

    def _input_matches(self, files: List[RunningFile]) -> List[TensorMatch]:
        names = [file_tensors.input_names(s.program, s.runtime.interface) for s in self._sides]
        matches = []
        for ends in self._sweep.landmarks.inputs:
            ports: Tuple[Port, Port] = ends.left, ends.right
            if ends.left not in names[0] or ends.right not in names[1]:
                continue
            held = []
            for file, own, port in zip(files, names, ports):
                tensor = file.network.inputs[own[port]]
                held.append(file.held(tensor, np.asarray(file.runtime.fetch([tensor])[0])))
            axes = self._from_precise(self._sweep.points.known[ports].axes or ())
            matches.append(TensorMatch(held[self._precise], held[1 - self._precise], axes))
        return matches

    def _from_precise(self, axes: layouts.Axes) -> layouts.Axes:
        """A transposition from the left to the right, as one from the precise side."""
        return tuple(map(int, np.argsort(axes))) if self._precise else axes
