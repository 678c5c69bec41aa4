"""Finds the tensors of the reduced file that stand for tensors of the precise one.

Names say little: a quantiser renames tensors, and gives a convolution the name of the ReLU that it
has dropped. So each group of the reduced file is run on the precise file's tensors, and compared
with the groups that read those tensors there. An error above it cannot mislead that comparison.
"""

from __future__ import annotations

import math
from collections import OrderedDict
from typing import Any, Collection, Dict, Iterable, List, NamedTuple, Optional, Sequence, Set, Tuple

import numpy as np

from partdiff.worker.numerics import layouts
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.error_sums import ErrorSum
from partdiff.worker.numerics.layer_errors.layer_pairs import (
    LayerPair,
    RunningFile,
    TensorMatch,
    shared_input,
)
from partdiff.worker.numerics.layer_errors.network import Segment
from partdiff.worker.numerics.layer_errors.operators import LAYER, MOVE, kind_of
from partdiff.worker.numerics.runtimes.client import RuntimeRefusedError

_CLOSE = 0.05
"""A relative error that leaves no doubt that two tensors correspond."""
_NEAR = 0.2
"""One that coarse rounding may cause in a layer."""
_MOST_LAYERS = 4
"""In one segment. Beyond that, the files are taken to have parted for good."""
_MOST_CANDIDATES = 24
_KEPT_BYTES = 192 << 20


class Candidate(NamedTuple):
    match: TensorMatch
    segment: Segment
    """In the precise file."""
    error: float
    is_in_its_place: bool
    """Whether both are the same kind of operator, on the same tensors."""
    is_only_rounded: bool
    """Whether the reduced tensor's own range and steps explain the error."""


class Matcher:
    """Both runtimes have been started on one sample."""

    def __init__(self, precise: RunningFile, reduced: RunningFile) -> None:
        self._precise, self._reduced = precise, reduced
        self._matches: Dict[str, TensorMatch] = {}
        """By the reduced tensor, producers first."""
        self._errors: Dict[str, float] = {}
        self._values: OrderedDict[str, Array] = OrderedDict()
        """Of precise tensors, with the one that was used last at the end."""

    def pairs(
        self, inputs: Sequence[TensorMatch], outputs: Sequence[Tuple[str, str, layouts.Axes]]
    ) -> List[LayerPair]:
        """Producers first. Each output has its precise tensor, its reduced one, and its axes."""
        self._matches = {match.reduced.name: match for match in inputs}
        pending, postponed = list(self._reduced.network.ends), set()
        while pending:
            end = pending.pop(0)
            if end in self._matches:
                continue
            segment = self._reduced.network.segment(end, self._matches)
            best = self._best(segment, self._matches)
            if best and best.error > _CLOSE and end not in postponed:
                # A damaged layer resembles its counterpart no more than it does that one's twins.
                postponed.add(end)
                if twins := [each for each in self._twins(segment) if each not in postponed]:
                    pending = [*twins, end, *(each for each in pending if each not in twins)]
                    continue
            if best and best.error > _CLOSE:
                best = self._without_rescaled_tensors(segment, best)
            if best:
                self._accept(best)
        for ends in outputs:
            self._match_output(*ends)
        return self._layer_pairs()

    def _twins(self, segment: Segment) -> List[str]:
        """The other groups that read the same tensors."""
        network = self._reduced.network
        below = network.ends_below(segment.starts, self._matches)
        others = [network.segment(end, self._matches) for end in below if end != segment.end]
        return [
            other.end
            for other in others
            if len(other.heads) == 1 and set(other.starts) == set(segment.starts)
        ]

    def _without_rescaled_tensors(self, segment: Segment, best: Candidate) -> Candidate:
        """Drops the matches above a segment if their errors cancel in it.

        Cross-layer equalisation scales the channels between two layers, and changes no result.
        """
        kept, least = dict(self._matches), best.error
        for _ in range(_MOST_LAYERS - 1):
            doubtful = [start for start in segment.starts if self._errors.get(start, 0) > _CLOSE]
            if not doubtful:
                break
            least = min(least, *(self._errors[start] for start in doubtful))
            kept = {tensor: match for tensor, match in kept.items() if tensor not in doubtful}
            segment = self._reduced.network.segment(segment.end, kept)
            wider = self._best(segment, kept)
            if wider and wider.error < min(least / 2, _NEAR):
                self._matches = kept
                return wider
        return best

    def _best(self, segment: Segment, matches: Dict[str, TensorMatch]) -> Optional[Candidate]:
        """The precise tensor that the segment's end stands for, if there is one."""
        if len(segment.layers) > _MOST_LAYERS:
            return None
        starts = [matches[tensor] for tensor in segment.starts if tensor in matches]
        shared = shared_input(starts, self._precise_values(m.precise.name for m in starts))
        try:
            result = self._reduced.run(segment, shared.reduced)
        except RuntimeRefusedError:
            return None
        if not self._reduced.held(segment.end, result).format.is_real:
            return None
        found: List[Candidate] = []
        for other, is_in_its_place in self._segments_like(segment, starts, matches):
            if not is_in_its_place and any(each.error <= _CLOSE for each in found):
                break
            found += self._tried(other, shared.precise, segment.end, result, is_in_its_place)
        return _chosen(segment, found)

    def _segments_like(
        self, segment: Segment, starts: List[TensorMatch], matches: Dict[str, TensorMatch]
    ) -> List[Tuple[Segment, bool]]:
        """Those of the precise file on the same tensors, each with whether it is of one kind."""
        network, wanted = self._precise.network, {match.precise.name for match in starts}
        taken = {match.precise.name for match in matches.values()}
        ends = network.ends_below(wanted, taken)
        # Once a group has found no counterpart, one file may have a layer more than the other.
        slack = 2 if len(segment.heads) > 1 else 0
        found = []
        for other in (network.segment(end, taken) for end in ends):
            extra = len(other.layers) - len(segment.layers)
            is_alike = bool(other.heads) == bool(segment.heads) and abs(extra) <= slack
            if is_alike and taken.intersection(other.starts) == wanted:
                found.append((other, not extra and other.last_kind == segment.last_kind))
        found.sort(key=lambda each: (not each[1], len(each[0].heads)))
        return found[:_MOST_CANDIDATES]

    def _tried(
        self, other: Segment, given: Dict[str, Array], end: str, result: Array, in_its_place: bool
    ) -> List[Candidate]:
        """One candidate for each layout in which the two tensors may correspond."""
        try:
            value = self._precise.run(other, given)
        except RuntimeRefusedError:
            return []
        precise, reduced = self._precise.held(other.end, value), self._reduced.held(end, result)
        real, found = reduced.format.to_real(result), []
        for axes in layouts.possible(value.shape, result.shape) if precise.format.is_real else ():
            match = TensorMatch(precise, reduced, axes)
            expected = match.expected(value)
            error = ErrorSum().add(expected, real).relative()
            is_only_rounded = (
                error > _CLOSE
                and ErrorSum().add(reduced.format.rounded(expected), real).relative() <= _CLOSE
            )
            found.append(Candidate(match, other, error, in_its_place, is_only_rounded))
        return found

    def _accept(self, candidate: Candidate) -> None:
        match, segment = candidate.match, candidate.segment
        self._matches[match.reduced.name] = match
        self._errors[match.reduced.name] = candidate.error
        value = self._precise.run(segment, self._precise_values(segment.starts))
        self._values[match.precise.name] = value

    def _match_output(self, precise: str, reduced: str, axes: layouts.Axes) -> None:
        """The outputs correspond whatever they hold, so nothing above them is left unmeasured."""
        segment = self._reduced.network.segment(reduced, self._matches)
        if all(kind_of(step.op) == MOVE for step in segment.steps):
            return
        (ours,) = self._precise.runtime.fetch([precise])
        (theirs,) = self._reduced.runtime.fetch([reduced])
        if ours is not None and theirs is not None and ours.size == theirs.size:
            tensors = self._precise.held(precise, ours), self._reduced.held(reduced, theirs)
            self._matches[reduced] = TensorMatch(*tensors, axes)

    def _layer_pairs(self) -> List[LayerPair]:
        pairs = []
        ours: Set[str] = set()
        theirs: Dict[str, TensorMatch] = {}
        for match in self._matches.values():
            precise = self._precise.network.segment(match.precise.name, ours)
            reduced = self._reduced.network.segment(match.reduced.name, theirs)
            starts = [theirs[tensor] for tensor in reduced.starts if tensor in theirs]
            pairs.append(LayerPair(match, precise, reduced, starts))
            ours.add(match.precise.name)
            theirs[match.reduced.name] = match
        return pairs

    def _precise_values(self, tensors: Iterable[str]) -> Dict[str, Any]:
        """One that was forgotten, to bound the memory, costs a run from the model's inputs."""
        found = {}
        for tensor in tensors:
            if tensor not in self._values:
                self._values[tensor] = np.asarray(self._precise.runtime.fetch([tensor])[0])
            self._values.move_to_end(tensor)
            found[tensor] = self._values[tensor]
        self._forget_all_but(found)
        return found

    def _forget_all_but(self, needed: Collection[str]) -> None:
        excess = sum(value.nbytes for value in self._values.values()) - _KEPT_BYTES
        for tensor in list(self._values):
            if excess > 0 and tensor not in needed:
                excess -= self._values.pop(tensor).nbytes


def _chosen(segment: Segment, candidates: List[Candidate]) -> Optional[Candidate]:
    """A layer in its place is the counterpart however wrong its weights are.

    Any other operator has to show it, since two files may spell a formula in another order.
    """

    def is_credible(candidate: Candidate) -> bool:
        if candidate.error <= (_NEAR if segment.layers else _CLOSE):
            return True
        if not candidate.is_in_its_place:
            return False
        if not segment.heads or segment.last_kind == LAYER or candidate.is_only_rounded:
            return True
        is_namesake = segment.heads[-1].name.startswith(candidate.segment.heads[-1].name)
        return is_namesake or math.isinf(candidate.error)

    def rank(candidate: Candidate) -> float:
        return candidate.error if candidate.is_in_its_place else 2 * candidate.error

    return min(filter(is_credible, candidates), key=rank, default=None)
