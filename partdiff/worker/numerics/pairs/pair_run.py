"""Runs the two fragments of one pair on all their probes, and judges each element."""

from __future__ import annotations

import contextlib
import itertools
from dataclasses import replace
from typing import (
    Any,
    Callable,
    Dict,
    Iterable,
    Iterator,
    List,
    NamedTuple,
    Optional,
    Sequence,
    Tuple,
)

import numpy as np

from partdiff.snapshot import ops
from partdiff.snapshot.fragments import Fragment, FragmentPair, Port
from partdiff.snapshot.verification import NOT_FINITE
from partdiff.worker.numerics import layouts, spelling
from partdiff.worker.numerics.agreement import Leeway, agreement, magnitude, varies
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.pairs import coverage
from partdiff.worker.numerics.pairs.coverage import Coverage, InvalidInputError
from partdiff.worker.numerics.pairs.probes import Probe, Probes, number
from partdiff.worker.numerics.pairs.ranges import Range
from partdiff.worker.numerics.pairs.rounding import Rounding, error_bound
from partdiff.worker.numerics.pairs.standard import Standard
from partdiff.worker.numerics.pairs.witness import simplest
from partdiff.worker.numerics.program import NotRunnableError, Program
from partdiff.worker.numerics.seeds import Draw

Runner = Callable[[Dict[Port, Array]], Any]
"""Computes a fragment's result from its inputs in some other way than by the import."""

Witness = Tuple[Sequence[Port], Probe]
"""A probe that showed a difference, with the left tensors that it was for."""

_WITHOUT_A_BOUND = 1e-4
"""Of the largest value, where TVM cannot run what the runtime can."""
PLAIN_TO_SEE = 1e-3
_MOST_ROUNDING = {False: 0.01, True: 0.05}
"""Of the largest value, on ordinary inputs, by whether float16 is involved."""


class Outcome(NamedTuple):
    """Of one probe."""

    holds: bool
    error: Optional[float] = None
    gap: Optional[float] = None
    reason: str = ""
    result: Any = None
    """The left side's."""


class PairRun:
    """One pair on all of its probes."""

    def __init__(
        self,
        left: Program,
        right: Program,
        pair: FragmentPair,
        standard: Standard,
        *,
        limits: Sequence[Range] = (),
        runners: Sequence[Optional[Runner]] = (None, None),
    ) -> None:
        """Inputs stay within `limits`. A side that has a runner is computed by that."""
        self._sides = (left, pair.left), (right, pair.right)
        self._pair, self._standard, self._limits, self._runners = pair, standard, limits, runners
        self._probes = Probes(left, right, pair, standard.exact)
        nodes = [spelling.nodes_of(*side) for side in self._sides]
        halves = [
            any(kind.dtype == "float16" for node in side for kind in node.outputs) for side in nodes
        ]
        self.half = any(halves) if standard.half else all(halves)
        self._roundings = [Rounding(self.half, any(runners), o) for o in standard.overflow]
        quantised = [[node.op for node in side if ops.is_quantized(node)] for side in nodes]
        # The same operators on the same kernels round alike, so any step is then a difference.
        self._steps = int(any(quantised) and (quantised[0] != quantised[1] or any(runners)))
        self._coverage: List[Optional[Coverage]] = [None, None]
        self._overflowed = False
        self.telling: Optional[Draw] = None
        self.is_plain = False
        """Whether the most ordinary input already shows a large difference."""
        self.witness: Optional[Probe] = None

    def verdict(self, earlier: Iterable[Witness] = ()) -> FragmentPair:
        """Its `witness` has a placeholder for the name of each input."""
        try:
            return self._verdict(earlier)
        except NotRunnableError as error:
            return replace(self._pair, status="not-run", reason=str(error))

    def _verdict(self, earlier: Iterable[Witness]) -> FragmentPair:
        if not any(self._runners):
            self._coverage = [
                Coverage(program, fragment, swept, rows)
                for (program, fragment), swept, rows in zip(
                    self._sides, self._probes.swept_nodes, self._probes.rows
                )
            ]
        first, varied, worst, typical = None, False, 0.0, 0.0
        for count, probe in enumerate(self._all_probes(earlier)):
            outcome = self.run(probe, is_ordinary=not count)
            if outcome is None:
                continue
            if not outcome.holds:
                self.is_plain = not count and (outcome.error or 0) > PLAIN_TO_SEE
                return self._difference(probe, outcome)
            first = outcome.result if first is None or not np.isfinite(first).any() else first
            allowed = 2e-5 * min(magnitude(first), magnitude(outcome.result))
            varied = varied or (
                first.shape == outcome.result.shape and varies(first, outcome.result, allowed)
            )
            if not count:
                worst, typical = outcome.error or 0.0, outcome.gap or 0.0
        reason = self._doubt(varied)
        if reason:
            return replace(self._pair, status="not-run", reason=reason, is_uncovered=varied)
        return replace(
            self._pair,
            status="equal",
            error=worst,
            gap=typical,
            reason="",
            cures_overflow=self._overflowed,
        )

    def _all_probes(self, earlier: Iterable[Witness]) -> Iterator[Probe]:
        own = iter(self._probes)
        yield next(own)
        yield from filter(None, (self._probes.replayed(*each) for each in earlier))
        yield from own

    def _doubt(self, varied: bool) -> str:
        """Why agreement on all the probes is not yet equality."""
        if not varied:
            return "the result hardly depends on the input"
        for each in filter(None, self._coverage):
            if unreached := each.unreached():
                return unreached
        if self._standard.exact and (count := self._probes.hidden_differences):
            return f"{count} of their weights differ, though no input showed it"
        return ""

    def _difference(self, probe: Probe, outcome: Outcome) -> FragmentPair:
        self.telling, is_of_types = probe.draw, outcome.reason.startswith("the results are")
        self.witness = probe if is_of_types else simplest(self._probes, probe, self._fails)
        if self.witness is not probe:
            outcome = self.run(self.witness) or outcome
        return replace(
            self._pair,
            status="different",
            error=outcome.error,
            gap=outcome.gap,
            reason=outcome.reason,
            witness="" if is_of_types else self.witness.words,
        )

    def _fails(self, probe: Probe) -> Optional[bool]:
        outcome = self.run(probe)
        return None if outcome is None else not outcome.holds

    def can_run(self) -> bool:
        """Whether both sides take an ordinary input, or zeros."""
        return any(self.run(probe) for probe in itertools.islice(self._probes, 2))

    def run(self, probe: Probe, is_ordinary: bool = False) -> Optional[Outcome]:
        """None if the models do not admit the probe."""
        arrays = list(map(_limited, probe.arrays, self._limits)) if self._limits else probe.arrays
        feeds = fed(self._sides[0][0], self._sides[1][0], self._pair, arrays)
        sides = [_SideRun(*self._sides[at], feeds[at], self._runners[at]) for at in (0, 1)]
        results = [side.result(each) for side, each in zip(sides, self._coverage)]
        ours, theirs = results
        if ours is None or theirs is None:
            if probe.swept is None or ours is theirs:
                return None
            return Outcome(False, reason="only one of them accepts the input")
        axes = self._pair.output_axes
        if axes not in layouts.possible(ours.shape, theirs.shape) or not self._alike(ours, theirs):
            types = [f"{each.dtype}[{','.join(map(str, each.shape))}]" for each in (ours, theirs)]
            return Outcome(False, reason="the results are {} and {}".format(*types))
        ours = layouts.to_right(ours, axes, theirs.shape)
        if ours.dtype.kind != "f":
            # A wrong zero point moves every element by a step, and shows on any input.
            leeway = Leeway(steps=self._steps, most_rounded=0.25 if is_ordinary else 1.0)
            holds, error, _, gap = agreement(ours, theirs, leeway)
            return Outcome(holds, error, gap, result=ours)

        def left_bound() -> Any:
            return layouts.to_right(sides[0].bound(self._roundings[0]), axes, theirs.shape)

        bounds = [left_bound, lambda: sides[1].bound(self._roundings[1])]
        return self._compare(ours, theirs, bounds, is_ordinary)

    def _alike(self, ours: Array, theirs: Array) -> bool:
        return layouts.may_stand_for(ours.dtype.name, theirs.dtype.name, self._standard.half)

    def _compare(
        self, ours: Array, theirs: Array, bounds: Sequence[Callable[[], Any]], is_ordinary: bool
    ) -> Outcome:
        """Each element by its own tolerance. A bound costs a run, so it waits until needed."""
        step = max(self._roundings[0].step(each.dtype) for each in (ours, theirs))
        result = ours
        if ours.dtype != theirs.dtype or ours.dtype == np.float16:
            ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
        if np.array_equal(ours, theirs):
            return Outcome(True, 0.0, 0.0, result=result)
        with np.errstate(all="ignore"):
            gaps = np.abs(ours - theirs)
            finite = np.isfinite(ours) & np.isfinite(theirs)
            alike = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
            gaps = np.where(finite, gaps, np.where(alike, 0, np.inf))
            largest = max(magnitude(ours), magnitude(theirs), 1e-30)
            allowed = np.where(finite, np.abs(ours), 0) * (0 if self._probes.only_copies else step)
            most = _MOST_ROUNDING[self.half] * largest if is_ordinary else np.inf
            wrong = gaps > allowed
            for bound in bounds:
                if wrong.any():
                    allowed = allowed + bound()
                    wrong = gaps > np.where(finite, np.minimum(allowed, most), allowed)
        if not wrong.any():
            self._overflowed |= not self.half and not (finite | alike).all()
            gap = float(gaps[finite].max(initial=0))
            return Outcome(True, gap / largest, gap, result=result)
        if not finite[wrong].all():
            return Outcome(False, reason=NOT_FINITE)
        worst = np.argmax(np.where(wrong, gaps, 0))
        gap, reason = float(gaps.flat[worst]), ""
        if gap < PLAIN_TO_SEE * largest:  # as a share of the largest it would look like rounding
            reason = (
                f"an element is {number(ours.flat[worst])} against {number(theirs.flat[worst])}"
            )
        return Outcome(False, gap / largest, gap, reason)


class _SideRun:
    """One fragment on one probe. With a runner, the import is evaluated only where that helps."""

    def __init__(
        self,
        program: Program,
        fragment: Fragment,
        feed: Dict[Port, Array],
        runner: Optional[Runner],
    ) -> None:
        self._program, self._fragment, self._feed, self._runner = program, fragment, feed, runner
        self._values: Dict[Port, Array] = {}
        self._result: Any = None

    def result(self, seen: Optional[Coverage]) -> Optional[Any]:
        """None if the input is not valid."""
        nodes = spelling.nodes_of(self._program, self._fragment)
        try:
            if self._runner is None:
                self._evaluate(seen)
                return self._values[self._fragment.output]
            if any(coverage.may_refuse(self._program, node) for node in nodes):
                with contextlib.suppress(NotRunnableError):
                    self._evaluate(None)  # a runtime may crash on what the import finds invalid
            self._result = self._runner(self._feed)
        except InvalidInputError:
            return None
        return self._result

    def bound(self, rounding: Rounding) -> Any:
        if self._runner is None:
            return error_bound(self._program, self._fragment, self._values, rounding)
        with contextlib.suppress(NotRunnableError, InvalidInputError):
            self._evaluate(None)
            found = error_bound(self._program, self._fragment, self._values, rounding)
            if found.shape == self._result.shape:
                return found
        return np.full(self._result.shape, _WITHOUT_A_BOUND * magnitude(self._result))

    def _evaluate(self, seen: Optional[Coverage]) -> None:
        if self._fragment.output not in self._values:
            self._values = dict(self._feed)
            evaluate(self._program, self._fragment, self._values, seen)


def with_verdict(left: Program, pair: FragmentPair, found: FragmentPair) -> FragmentPair:
    """`pair` with what a run of it, or of one like it, showed."""
    witness = found.witness
    own = {name for node in spelling.nodes_of(left, pair.left) for name in node.names}
    for at, port in enumerate(pair.left.inputs):
        name = spelling.name_of(left, port)
        # A tensor within one of the file's nodes has no name but that node's.
        witness = witness.replace(f"`{{{at}}}`", "its input" if name in own else f"`{name}`")
    return replace(
        pair,
        status=found.status,
        error=found.error,
        gap=found.gap,
        reason=found.reason,
        witness=witness,
        is_uncovered=found.is_uncovered,
        cures_overflow=found.cures_overflow,
    )


def fed(
    left: Program, right: Program, pair: FragmentPair, arrays: Sequence[Array]
) -> Tuple[Dict[Port, Array], Dict[Port, Array]]:
    """The inputs of both fragments. One tensor may stand in several places."""
    ours: Dict[Port, Array] = {}
    theirs: Dict[Port, Array] = {}
    for a, b, axes, array in zip(pair.left.inputs, pair.right.inputs, pair.input_axes, arrays):
        kind, other = left.type(a), right.type(b)
        if b in theirs:
            array = layouts.to_left(theirs[b], axes, layouts.shape_of(kind))
        with np.errstate(over="ignore"):
            # Both get the same numbers, so those are first rounded to the narrower type.
            array = array.astype(other.dtype, copy=False).astype(kind.dtype, copy=False)
        ours.setdefault(a, array)
        moved = layouts.to_right(ours[a], axes, layouts.shape_of(other))
        theirs[b] = moved.astype(other.dtype, copy=False)
    return ours, theirs


def evaluate(
    program: Program, fragment: Fragment, values: Dict[Port, Array], seen: Optional[Coverage]
) -> None:
    """Add each tensor that the fragment computes to `values`."""
    for node in spelling.nodes_of(program, fragment):
        operands = program.operands(node, values)
        coverage.require_valid(program, node, operands)
        results = program.evaluate(node, operands)
        if seen:
            seen.see(node, operands, results[0])
        for index, result in enumerate(results):
            if program.is_read(Port(node.id, index)):
                values[Port(node.id, index)] = result


def _limited(array: Array, limits: Range) -> Any:
    return array if limits == Range() else np.clip(array, *limits).astype(array.dtype)
