"""Runs samples through both files a layer at a time, and keeps a tensor only until it is read."""

from __future__ import annotations

import math
from collections import Counter
from typing import Dict, List, Mapping, Optional, Sequence

import numpy as np

from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.error_sums import ErrorSum
from partdiff.worker.numerics.layer_errors.layer_pairs import (
    LayerPair,
    RunningFile,
    shared_input,
)
from partdiff.worker.numerics.layer_errors.number_formats import Limits, NumberFormat, limits
from partdiff.worker.numerics.layer_errors.operators import CONVERSION, MOVE, RECTIFIERS, kind_of
from partdiff.worker.numerics.runtimes.client import RuntimeRefusedError


class Clipping:
    """How much of a precise tensor lies beyond what the reduced file can hold there."""

    def __init__(self, tensor: str, held: Limits) -> None:
        self.tensor, self._held = tensor, held
        self._least, self._greatest = math.inf, -math.inf
        self._beyond = self._count = 0

    def add(self, value: Array) -> None:
        value = np.asarray(value, np.float32)
        value = value[np.isfinite(value)]
        self._least = min(self._least, float(value.min(initial=math.inf)))
        self._greatest = max(self._greatest, float(value.max(initial=-math.inf)))
        self._beyond += int(np.count_nonzero((value < self._held[0]) | (value > self._held[1])))
        self._count += value.size

    @property
    def share_of_values(self) -> float:
        return self._beyond / max(self._count, 1)

    @property
    def share_of_range(self) -> float:
        if not self._beyond or self._least == self._greatest:
            return self.share_of_values
        kept = min(self._greatest, self._held[1]) - max(self._least, self._held[0])
        return 1 - max(kept, 0) / (self._greatest - self._least)


class MeasuredPair:
    def __init__(self, pair: LayerPair, clippings: List[Clipping]) -> None:
        self.pair, self.clippings = pair, clippings
        self.running, self.own = ErrorSum(), ErrorSum()
        self.obstacle = ""
        """Why the two cannot be compared, if they cannot."""


class LayerMeasurement:
    def __init__(
        self, precise: RunningFile, reduced: RunningFile, pairs: Sequence[LayerPair]
    ) -> None:
        self._precise, self._reduced = precise, reduced
        self.pairs = [MeasuredPair(pair, self._clippings(pair)) for pair in pairs]

    def add_sample(self) -> None:
        """That on which both runtimes have been started."""
        precise = _LiveTensors([each.pair.precise_reads for each in self.pairs])
        reduced = _LiveTensors([each.pair.reduced.starts for each in self.pairs])
        for measured in self.pairs:
            pair = measured.pair
            try:
                ours = self._precise.run(pair.precise, precise.values)
                theirs = self._reduced.run(pair.reduced, reduced.values)
                self._compare(measured, precise.values, ours, theirs)
            except RuntimeRefusedError as error:
                measured.obstacle = f"its runtime cannot run it alone: {error}"
                ours = np.asarray(self._precise.runtime.fetch([pair.precise.end])[0])
                theirs = np.asarray(self._reduced.runtime.fetch([pair.reduced.end])[0])
            precise.release(pair.precise_reads)
            reduced.release(pair.reduced.starts)
            precise.keep(pair.precise.end, ours)
            reduced.keep(pair.reduced.end, theirs)

    def _compare(
        self, measured: MeasuredPair, precise: Mapping[str, Array], ours: Array, theirs: Array
    ) -> None:
        pair, match = measured.pair, measured.pair.match
        given = {tensor: precise[tensor] for tensor in pair.precise_reads if tensor in precise}
        is_steady = all(
            given[each.precise.name].shape == each.precise.shape for each in pair.starts
        )
        if not (is_steady and match.fits(ours, theirs)):
            measured.obstacle = "its shape depends on the data"
            return
        measured.running.add(match.expected(ours), match.reduced.format.to_real(theirs))
        for clipping in measured.clippings:
            clipping.add({**given, pair.precise.end: ours}[clipping.tensor])
        shared = shared_input(pair.starts, given)
        if not all(np.array_equal(given[tensor], shared.precise[tensor]) for tensor in given):
            ours = self._precise.run(pair.precise, shared.precise)
        theirs = self._reduced.run(pair.reduced, shared.reduced)
        if match.fits(ours, theirs):
            measured.own.add(match.expected(ours), match.reduced.format.to_real(theirs))
        else:
            measured.obstacle = "its shape depends on the data"

    def _clippings(self, pair: LayerPair) -> List[Clipping]:
        """At its result, and at each input that the segment itself quantises."""
        found: Dict[str, Optional[Limits]] = {}
        for start in pair.starts:
            found[start.precise.name] = limits(self._formats_after(pair, start.reduced.name))
        found[pair.precise.end] = limits([pair.match.reduced.format, *self._formats_before(pair)])
        return [Clipping(tensor, held) for tensor, held in found.items() if held]

    def _formats_after(self, pair: LayerPair, start: str) -> List[NumberFormat]:
        tensors = [start]
        for step in pair.reduced.steps:
            if kind_of(step.op) in (CONVERSION, MOVE) and step.reads[0] in tensors:
                tensors += step.writes
        return self._quantised_formats(tensors[1:])

    def _formats_before(self, pair: LayerPair) -> List[NumberFormat]:
        """A result may be quantised both before its ReLU and after."""
        tensors = [pair.reduced.end]
        for step in reversed(pair.reduced.steps):
            if tensors[-1] in step.writes and kind_of(step.op) in (CONVERSION, MOVE, *RECTIFIERS):
                tensors.append(step.reads[0])
        return self._quantised_formats([t for t in tensors if t not in pair.reduced.starts])

    def _quantised_formats(self, tensors: List[str]) -> List[NumberFormat]:
        known = self._reduced.quantised
        return [NumberFormat(known[t].dtype, known[t]) for t in tensors if t in known]


class _LiveTensors:
    """The tensors that are still to be read."""

    def __init__(self, reads: Sequence[List[str]]) -> None:
        self.values: Dict[str, Array] = {}
        self._reads = Counter(tensor for tensors in reads for tensor in tensors)

    def keep(self, tensor: str, value: Array) -> None:
        if self._reads[tensor]:
            self.values[tensor] = value

    def release(self, tensors: List[str]) -> None:
        for tensor in tensors:
            self._reads[tensor] -= 1
            if not self._reads[tensor]:
                self.values.pop(tensor, None)
