"""Follows two graphs from their inputs, from one pair of equal tensors to the next.

Each step is run alone on fresh inputs, so nothing above or below it can hide a difference. If
all steps are equal, so are the models.
"""

from __future__ import annotations

from dataclasses import replace
from typing import AbstractSet, Any, List, Optional, Set, Tuple

from partdiff.snapshot import Node, ops
from partdiff.snapshot.fragments import Counterparts, FragmentPair, Landmarks, Port
from partdiff.worker.numerics import kinds, layouts, spelling
from partdiff.worker.numerics.imports import blame
from partdiff.worker.numerics.imports.points import Point, Points, cone
from partdiff.worker.numerics.pairs.checker import Checker
from partdiff.worker.numerics.pairs.pair_run import PLAIN_TO_SEE
from partdiff.worker.numerics.pairs.standard import SPELLINGS, Standard
from partdiff.worker.numerics.program import Program
from partdiff.worker.numerics.weights import Loan

_MOST_TRIES = 12


class Sweep:
    def __init__(
        self,
        left: Program,
        right: Program,
        landmarks: Landmarks,
        standard: Standard = SPELLINGS,
        *,
        same_interface: bool = False,
    ) -> None:
        """With `same_interface`, the inputs and outputs must keep their layouts."""
        self.left, self.right, self.landmarks = left, right, landmarks
        self.pairs: List[FragmentPair] = []
        self.points = Points(left, right, self._may_be_retrained, standard.half)
        self.standard = standard
        self._exact, self._same_interface = standard.exact, same_interface
        self.checker = Checker(left, right, standard)
        self._unsettled: List[Counterparts] = []
        self._subtly_different: List[Tuple[FragmentPair, AbstractSet[Point]]] = []
        """The pairs that looked alike on one input and were not, each with the points it opened."""
        for ends in landmarks.inputs:
            self.points.add(Point(ends.left, ends.right, self._expected(ends)))

    def run(self) -> Sweep:
        for ends in self.landmarks.operands:
            self._reach(ends, last=False)
        for ends in self.landmarks.outputs:
            self._reach(ends, last=True)
            self._check_layout(ends)
        self.pairs.sort(key=lambda pair: pair.left.output.node)
        return self

    def respelled(self) -> List[FragmentPair]:
        return [
            pair
            for pair in self.pairs
            if pair.status == "different" or spelling.is_respelled(self.left, self.right, pair)
        ]

    def _may_be_retrained(self, node: Node) -> bool:
        retrained = [] if self._exact else self.landmarks.retrained
        return node.id in retrained if ops.is_layer(node) else bool(retrained)

    def _expected(self, ends: Counterparts) -> Optional[layouts.Axes]:
        guess = layouts.expected(self.left, ends.left, self.right, ends.right)
        return () if self._same_interface else guess

    def _reach(self, ends: Counterparts, last: bool) -> None:
        """What differs before a layer may be made up for in it, so judgement waits for one more."""
        while (ends.left, ends.right) not in self.points.known:
            if self._advance(ends, last):
                continue
            pair = self.points.cut(ends.left, ends.right)
            overdue = [each for each in self._unsettled if self._is_within(each, pair)]
            if not overdue and not last:
                self._unsettled.append(ends)
                return
            if self._advance_wider([*overdue[:1], ends], last) or self._advance_on_loan(ends, last):
                continue
            failed = overdue[0] if overdue else ends
            if not self._settle(failed, must=not overdue):
                self._unsettled.remove(failed)
                if not last and len(overdue) == 1 and self._is_stuck(pair):
                    self._settle(ends, must=True)

    def _is_within(self, ends: Counterparts, pair: FragmentPair) -> bool:
        sides = (ends.left, pair.left), (ends.right, pair.right)
        known = (ends.left, ends.right) in self.points.known
        return (
            not known
            and all(p.node in part.nodes or p in part.inputs for p, part in sides)
            and (any(p.node in part.nodes for p, part in sides))
        )

    def _is_stuck(self, pair: FragmentPair) -> bool:
        """Tensors that never get the same size again must not make the fragments grow for ever."""
        return sum(map(ops.is_layer, spelling.nodes_of(self.left, pair.left))) > 1

    def _advance_wider(self, targets: List[Counterparts], last: bool) -> bool:
        return any(
            self._advance(ends, last, opened)
            for ends in targets
            for opened in self.points.wider(ends.left, ends.right)
        )

    def _advance_on_loan(self, ends: Counterparts, last: bool) -> bool:
        if self._exact:
            return False
        loan = Loan(self.left, self.right, self.points.cut(ends.left, ends.right))
        with self.right.with_constants(loan.arrays):
            return bool(loan.arrays) and self._advance(ends, last)

    def _advance(
        self, ends: Counterparts, last: bool, opened: AbstractSet[Point] = frozenset()
    ) -> bool:
        """Find one more pair of equal tensors on the way to `ends`."""
        whole = self.points.cut(ends.left, ends.right, opened)
        tried: Set[Tuple[Port, Port]] = set()
        searched, pairs = None, []
        uncovered: List[FragmentPair] = []
        while not whole.reason and len(tried) < _MOST_TRIES:
            if searched != self.checker.telling:
                searched = self.checker.telling
                pairs = self._candidates(whole, opened, last)
            pair = next((p for p in pairs if (p.left.output, p.right.output) not in tried), None)
            if pair is None:
                break
            tried.add((pair.left.output, pair.right.output))
            pair = self.checker.test(pair)
            if pair.status == "equal" and not self._only_hides_a_difference(pair, opened):
                self._record(
                    replace(pair, own_weights=not self.right.borrows(pair.right.nodes)),
                    context=opened,
                )
                return True
            if pair.status == "different" and self.checker.has_changed_weights(pair):
                self._record(pair, context=opened)
                return True
            if pair.status == "different":
                self._subtly_different.append((pair, opened))
            elif pair.is_uncovered and not opened:
                uncovered.append(pair)
        # What comes before such a pair's end may well cancel, so it is not called different.
        for pair in uncovered:
            if not any(pair.contains(each) for each, _ in self._subtly_different):
                self._record(pair)
                return True
        return False

    def _only_hides_a_difference(self, wide: FragmentPair, opened: AbstractSet[Point]) -> bool:
        """Whether its other operators merely make it unlikely that a rare input comes up."""
        if self._exact and self._holds_a_changed_operator(wide):
            return True
        if not opened:
            return False
        narrow = self.points.cut(wide.left.output, wide.right.output)
        narrow = replace(narrow, output_axes=wide.output_axes)
        return not narrow.reason and self.checker.differs_subtly(narrow)

    def _holds_a_changed_operator(self, wide: FragmentPair) -> bool:
        """Whether it has the same operators on both sides somewhere, which a rare input parted.

        Only elementwise operators around those can be tried on all inputs, to show that harmless.
        """
        if all(kinds.is_pointwise(n) or ops.only_moves_data(n) for n in self.checker.nodes(wide)):
            return False
        for pair, opened in self._subtly_different:
            sides = (self.left, pair.left), (self.right, pair.right)
            ours, theirs = ([node.op for node in spelling.nodes_of(*side)] for side in sides)
            is_candidate = ours == theirs and not opened and wide.contains(pair)
            if is_candidate and self.checker.differs_subtly(pair):
                return True
        return False

    def _candidates(
        self, whole: FragmentPair, opened: AbstractSet[Point], last: bool
    ) -> List[FragmentPair]:
        """The smallest first, but an operator goes with the reshapes and transposes around it."""
        relaid = spelling.other_layouts(self.left, self.right, whole)
        has_layer = any(map(ops.is_layer, self.checker.nodes(whole)))
        ranked: List[Tuple[Any, FragmentPair]] = []
        for ours, theirs, axes in self.checker.lookalikes(whole):
            pair = replace(self.points.cut(ours, theirs, opened), output_axes=axes)
            shapes = map(layouts.shape_of, (self.left.type(ours), self.right.type(theirs)))
            plain = layouts.is_plain(next(shapes), axes, next(shapes))
            nodes = self.checker.nodes(self.points.cut(ours, theirs))
            moves = all(map(ops.only_moves_data, nodes))
            steady = axes in pair.input_axes
            final = last and (ours, theirs) == (whole.left.output, whole.right.output)
            # Whether such moves belong to a layer shows only once that layer is in view.
            waits = moves and not final and not (plain and (steady or last or has_layer))
            is_news = bool(nodes) or (ours, theirs) == (whole.left.output, whole.right.output)
            if (ours, theirs) not in self.points.known and is_news and not (waits and nodes):
                sizes = len(pair.left.nodes), len(pair.right.nodes)
                size = (-len(nodes), 0) if moves else (max(sizes), -min(sizes))
                ranked.append(((not plain, not (steady or relaid), size), pair))
        return [pair for _, pair in sorted(ranked, key=lambda each: each[0])]

    def _settle(self, ends: Counterparts, must: bool) -> bool:
        """Record the smallest pair that is to blame, and go on as if its results were equal."""
        pair = blame.narrowed(self.points, self.points.cut(ends.left, ends.right), self._exact)
        axes = layouts.expected(self.left, pair.left.output, self.right, pair.right.output)
        nodes = self.checker.nodes(pair)
        if not must and (axes is None or not nodes or blame.only_reshapes(self.points, pair)):
            return False
        pair = replace(pair, output_axes=axes or ())
        if not pair.reason:
            pair = (
                self.checker.test(pair)
                if self._exact
                else blame.judged(self.checker, self.points, pair)
            )
        if self._exact and (wider := self._with_its_producers(pair)):
            self._record(wider[0], context=wider[1])
        else:
            self._record(pair, fits=axes is not None)
        return True

    def _with_its_producers(
        self, pair: FragmentPair
    ) -> Optional[Tuple[FragmentPair, AbstractSet[Point]]]:
        """A wider pair with the same ends, if only rare inputs tell that one apart.

        Then what makes `pair` differ on ordinary inputs cannot happen in the model.
        """
        if pair.status != "different" or (pair.error or 0) < PLAIN_TO_SEE:
            return None
        ends = pair.left.output, pair.right.output
        alike = [e for e in self._subtly_different if (e[0].left.output, e[0].right.output) == ends]
        if not alike or any(pair.contains(each) for each, _ in alike):
            return None
        return min(alike, key=lambda each: len(self.checker.nodes(each[0])))

    def _record(
        self, pair: FragmentPair, fits: bool = True, context: AbstractSet[Point] = frozenset()
    ) -> None:
        equal = pair.status == "equal"
        if equal:  # a wider pair takes the place of those within it
            self.pairs = [
                old for old in self.pairs if not pair.contains(old) or old.status != "equal"
            ]
        self.pairs.append(pair)
        axes = pair.output_axes if fits else None
        self.points.add(
            Point(pair.left.output, pair.right.output, axes, equal, pair.own_weights, context)
        )

    def _check_layout(self, ends: Counterparts) -> None:
        """An output that has the same shape on both sides must not be transposed for no reason."""
        axes = self.points.known[ends.left, ends.right].axes
        inputs = [self.points.known[each.left, each.right].axes for each in self.landmarks.inputs]
        same_shape = self.left.type(ends.left).shape == self.right.type(ends.right).shape
        if not axes or not same_shape or axes in (self._expected(ends), *inputs):
            return
        above = set(cone(self.left, ends.left, lambda _: False).nodes)
        for at, pair in reversed(list(enumerate(self.pairs))):
            ours = pair.left.output
            if pair.output_axes not in pair.input_axes and (
                ours.node in above or not pair.left.nodes
            ):
                reason = "the output comes out transposed"
                self.pairs[at] = replace(pair, status="different", error=None, reason=reason)
                return
