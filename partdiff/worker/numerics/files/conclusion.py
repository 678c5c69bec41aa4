"""What the fragments and the whole runs of two models prove together."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Callable, Dict, List, Optional, Sequence, Tuple

import numpy as np

from partdiff.snapshot import Numerics, ops
from partdiff.snapshot.fragments import Counterparts, FragmentPair, Landmarks, Port, ports
from partdiff.snapshot.verification import NOT_FINITE, Place, Verification
from partdiff.worker.numerics import feeds, spelling
from partdiff.worker.numerics.files.judge import ERRORS_GROW, PLAIN_IN_A_WHOLE_RUN, Ruling
from partdiff.worker.numerics.files.places import PlaceNamer
from partdiff.worker.numerics.given_samples import GivenSample
from partdiff.worker.numerics.imports import whole
from partdiff.worker.numerics.imports.points import Point
from partdiff.worker.numerics.imports.sweep import Sweep
from partdiff.worker.numerics.layouts import Axes
from partdiff.worker.numerics.program import OUTPUTS, Program

_GONE = 1e-5


class Conclusion:
    def __init__(
        self, sweep: Sweep, real: Sequence[GivenSample], ruling: Optional[Ruling] = None
    ) -> None:
        """`ruling` is that of the files' own runtimes, if they were asked."""
        self._sweep, self._known, self._ruling = sweep, sweep.points.known, ruling
        self._pairs = [pair for pair in sweep.pairs if not ruling or pair not in ruling.cleared]
        self._real = [whole.run_both(sweep, feeds.DRAWS[0], sample.feeds) for sample in real]
        self._namer = PlaceNamer(sweep.left, sweep.right, ruling.spellings if ruling else [])
        self._given = [sample.words for sample in real]
        self._outputs = [self._known[ends.left, ends.right] for ends in sweep.landmarks.outputs]

    @functools.cached_property
    def _first_run(self) -> whole.Run:
        return self._real[0] if self._real else whole.run_both(self._sweep, feeds.DRAWS[0])

    @functools.cached_property
    def _runs(self) -> List[whole.Run]:
        """Those on the user's data come first."""
        draws = feeds.DRAWS[:3] if self._real else feeds.DRAWS[1:3]
        return [
            *(self._real or [self._first_run]),
            *(whole.run_both(self._sweep, draw) for draw in draws),
        ]

    def numerics(self) -> Numerics:
        in_files = self._ruling.differences if self._ruling else []
        different = in_files or self._different()
        if different and (in_files or not self._cancel(different)):
            pair, place = different[0], self._namer.place(different[0])
            how = pair.reason or f"it differs by {pair.error:.2g} of its largest value"
            how += f" when {pair.witness}" if pair.witness else ""
            return Numerics("different", pair.gap, pair.error, f"at `{place.left[-1]}` {how}")
        if different:
            return Numerics("not-run", reason="inner results differ, though the outputs agree")
        for pair in self._pairs:
            if pair.status == "not-run" and not self._is_shown_by_whole_runs(pair):
                reason = f"at `{self._namer.place(pair).left[-1]}` {pair.reason}"
                return Numerics("not-run", reason=reason)
        if doubt := self._doubt_of_whole_builds():
            return Numerics("not-run", reason=doubt)
        gap = max((pair.gap or 0.0 for pair in self._pairs), default=0.0)
        error = max((pair.error or 0.0 for pair in self._pairs), default=0.0)
        basis = f"{'both files in onnxruntime' if self._ruling else 'both imports'}, part by part"
        if any(pair.cures_overflow for pair in self._pairs):
            basis += ", except where the original's exponential overflows"
        return Numerics("equal", gap, error, basis=basis)

    def verification(self) -> Verification:
        sweep, ruling, in_imports = self._sweep, self._ruling, self._different()
        different = in_imports + (ruling.differences if ruling else [])
        different.sort(key=lambda pair: pair.left.output.node)
        untested = [pair for pair in self._pairs if pair.status == "not-run"]
        differences = self._namer.differences(different)
        result = Verification(
            differences=differences,
            untested=[] if different else list(map(self._namer.place, untested)),
            layers=self._rows(differences),
            outputs=self._output_rows(),
            notes=layout_notes(sweep.left, sweep.right, sweep.landmarks, self._axes),
            real_input=bool(self._real),
        )
        if different and len(different) == len(in_imports) and self._cancel(different):
            result.notes.append(
                "Inner results differ, and yet the outputs agree on every input that was tried. "
                "The differences may cancel, as when channels are reordered."
            )
        elif different:
            result.same_outputs = False
            if self._worst_output() < _GONE:
                result.notes.append(
                    "The whole runs' outputs do not show it, so other tests may not."
                )
        elif not untested and (doubt := self._doubt()):
            result.notes.append(doubt)
        elif not untested:
            result.same_outputs = True
        if ruling and ruling.misread:
            result.notes.append(
                "TVM's import of one of the files is wrong there, or of both. "
                "`partdiff verify MODEL` checks an import."
            )
        if ruling and ruling.fixed_axes:
            result.notes.append("One file fixes a size that the other leaves open.")
        return result

    def _doubt(self) -> str:
        if doubt := self._doubt_of_whole_builds():
            return f"With --stock, {doubt}."
        if self._ruling:
            return self._ruling.doubt
        if self._worst(self._outputs) > PLAIN_IN_A_WHOLE_RUN:
            return ERRORS_GROW
        return ""

    def _is_shown_by_whole_runs(self, pair: FragmentPair) -> bool:
        """For operators that cannot be run alone. A few runs do only if nothing was respelled."""
        left, right = self._sweep.left, self._sweep.right
        is_respelled = pair.is_uncovered or not spelling.computes_alike(left, right, pair)
        return not is_respelled and whole.depends_on_input(self._runs, self._end(pair))

    def _output_rows(self) -> List[Place]:
        if not self._ruling or not self._ruling.output_errors:
            return [self._row(point) for point in self._outputs if point in self._first_run]
        errors = zip(self._outputs, self._ruling.output_errors)
        return [Place(*self._names(point), error) for point, error in errors]

    def _worst_output(self) -> float:
        if self._ruling and self._ruling.output_errors:
            return self._ruling.worst_error
        return self._worst(self._outputs)

    def _doubt_of_whole_builds(self) -> str:
        """`--stock` takes no operator-by-operator run on trust."""
        if not self._sweep.left.stock:
            return ""
        if not all(self._runs):
            return "TVM cannot build and run the whole of both models"
        differ = self._worst(self._outputs) > PLAIN_IN_A_WHOLE_RUN
        return "each fragment is equal, but TVM's builds of the whole models differ" * differ

    def _different(self) -> List[FragmentPair]:
        """Whole runs speak where a fragment could not be run alone, and on the user's data."""
        found = []
        for pair in self._pairs:
            runs = self._runs if pair.status == "not-run" else self._real
            end, starts = self._end(pair), self._sweep.points.above(pair)
            for at, run in enumerate(runs if pair.status != "different" else ()):
                began_equal = all(run[point].agreement.holds for point in starts if point in run)
                if end in run and began_equal and not run[end].agreement.holds:
                    _, error, _, gap = run[end].agreement
                    reason = NOT_FINITE if error is None else ""
                    pair = replace(pair, status="different", error=error, gap=gap, reason=reason)
                    given = self._given[at] if at < len(self._given) else "random inputs"
                    pair = replace(pair, witness=f"the model gets {given}")
                    break
            found += [pair] * (pair.status == "different")
        return found

    def _cancel(self, different: List[FragmentPair]) -> bool:
        """Whether plain differences leave no trace in outputs that would have shown them."""
        return (
            len(different) > 1
            and all(self._worst([self._end(pair)]) > PLAIN_IN_A_WHOLE_RUN for pair in different[:1])
            and self._worst([self._end(different[-1]), *self._outputs]) < _GONE
            and self._worst_output() < _GONE
            and all(whole.depends_on_input(self._runs, point) for point in self._outputs)
        )

    def _worst(self, points: List[Point]) -> float:
        errors = [
            run[point].agreement.error for run in self._runs for point in points if point in run
        ]
        return max(
            (np.inf if each is None else each for each in errors), default=PLAIN_IN_A_WHOLE_RUN
        )

    def _end(self, pair: FragmentPair) -> Point:
        return self._known[pair.left.output, pair.right.output]

    def _rows(self, differences: List[Place]) -> List[Place]:
        """One for each operator that was compared. A layer or a changed one always has a row."""
        left, right, run = self._sweep.left, self._sweep.right, self._first_run
        points = {point.left.node: point for point in self._known.values()}
        points.update((point.left.node, point) for point in run)
        changed = {name for place in differences if place.left_ops for name in place.left}
        rows: Dict[str, Place] = {}
        for node in left.graph.nodes:
            name, point = spelling.name_of(left, Port(node.id)), points.get(node.id)
            is_needed = name not in rows and (ops.is_layer(node) or name in changed)
            if not node.inputs or node.id in left.static or not (point in run or is_needed):
                continue
            if point and point in run:
                row = self._row(point)
            elif point and point.axes is None:
                types = left.type(point.left), right.type(point.right)
                row = Place(*self._names(point), reason="the results are {} and {}".format(*types))
            elif point:
                row = Place(*self._names(point), reason="TVM could not run both up to here")
            else:
                row = Place(
                    [name], [], reason="no tensor of the other file was matched with its result"
                )
            row.compared = point in run
            row.is_layer = ops.is_layer(node) or (name in rows and rows[name].is_layer)
            row.left_ops = [spelling.operator_of(left, Port(node.id))]
            row.right_ops = [spelling.operator_of(right, point.right)] if point else []
            rows[name] = row
        return list(rows.values())

    def _row(self, point: Point) -> Place:
        return Place(*self._names(point), self._first_run[point].agreement.error)

    def _names(self, point: Point) -> Tuple[List[str], List[str]]:
        left, right = self._sweep.left, self._sweep.right
        return [spelling.name_of(left, point.left)], [spelling.name_of(right, point.right)]

    def _axes(self, ends: Counterparts) -> Optional[Axes]:
        return self._known[ends.left, ends.right].axes


def layout_notes(
    left: Program,
    right: Program,
    marks: Landmarks,
    axes_of: Callable[[Counterparts], Optional[Axes]],
) -> List[str]:
    """On the inputs and outputs that were matched in spite of their types, layouts or order."""
    notes = []
    for kind, each in (("input", marks.inputs), ("output", marks.outputs)):
        for ends in each:
            ours, theirs, axes = left.type(ends.left), right.type(ends.right), axes_of(ends)
            if axes or (axes is not None and ours != theirs):
                how = f", transposed by {list(axes)}" if axes else ""
                a, b = spelling.name_of(left, ends.left), spelling.name_of(right, ends.right)
                notes.append(f"The {kind} `{a}`, {ours}{how}, was matched with `{b}`, {theirs}.")
    if [ends.right for ends in marks.outputs] != ports(right.graph.outputs, right.static):
        notes.append("The outputs come in another order, and were matched by what they follow.")
    return notes


def unlike_outputs(left: Program, right: Program) -> Optional[str]:
    """What the fragments would not see."""
    counts = [len(program.graph.outputs) for program in (left, right)]
    if counts[0] != counts[1]:
        return f"the numbers of outputs are {counts[0]} and {counts[1]}"
    ours, theirs = (
        [a for a in (p.constant(OUTPUTS, at) for at in range(counts[0])) if a is not None]
        for p in (left, right)
    )
    same = len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))
    return None if same else "an output that is constant differs"
