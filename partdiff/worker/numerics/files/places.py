"""Says what differs in pairs of fragments: which of the files' operators, and in what way."""

from __future__ import annotations

import difflib
from typing import Dict, Hashable, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from partdiff.snapshot import Node, ops
from partdiff.snapshot.fragments import Fragment, FragmentPair
from partdiff.snapshot.verification import ROUNDED_WEIGHTS, Place
from partdiff.worker.numerics import spelling
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.program import Program
from partdiff.worker.numerics.weights import Loan, Weight

Spellings = Dict[str, str]
"""For each node of a file by its name, a digest of the node and its constants as written there."""

_MOST_KERNELS = 3
_LEAST_HALF_STEP = 2.0**-23
_PLAINLY_OTHER = 0.01
"""Between two kernels' normalised rows. That is far more than folding or float16 changes."""


class _Operator(NamedTuple):
    """A node of the user's file."""

    name: str
    op: str
    nodes: List[Node]
    """What the importer made of it."""


class WeightCount(NamedTuple):
    differing: int
    total: int
    are_reordered: bool = False
    are_rounded: bool = False


class PlaceNamer:
    def __init__(self, left: Program, right: Program, spellings: Sequence[Spellings]) -> None:
        """`spellings` is empty if the files' runtimes were not asked."""
        self._programs, self._spellings = (left, right), spellings

    def place(self, pair: FragmentPair) -> Place:
        fragments = pair.left, pair.right
        sides = [_operators(*each) for each in zip(self._programs, fragments)]
        reason = pair.reason
        if spelling.has_other_shapes(*self._programs, pair):
            changed = self._changed(*sides)
            sides = changed if any(changed) else sides
            reason = reason or self._other_kernels(sides)
        (ours, our_ops), (theirs, their_ops) = map(_described, self._programs, fragments, sides)
        witness = pair.witness if reason == pair.reason else ""  # sizes need no input to show
        return Place(ours, theirs, pair.error, reason, our_ops, their_ops, witness)

    def differences(self, pairs: Sequence[FragmentPair]) -> List[Place]:
        """A layer with other weights is one place, together with its bias and its batch norm."""
        places: List[Place] = []
        retrained: Dict[int, Tuple[Place, WeightCount]] = {}
        """By the last left node of the place."""
        for pair in pairs:
            if places and self._only_follows_a_shape(pair):
                continue
            place, count = self.place(pair), self._other_weights(pair)
            earlier = retrained.get(self._layer_before(pair)) if count else None
            if count and earlier:
                _extend(earlier[0], place)
                place, before = earlier
                count = WeightCount(
                    count.differing + before.differing,
                    count.total + before.total,
                    are_rounded=count.are_rounded and before.are_rounded,
                )
            else:
                places.append(place)
            if count:
                place.other_weights, place.reason = not count.are_rounded, _in_words(count)
                retrained[pair.left.output.node] = place, count
        return places

    def _only_follows_a_shape(self, pair: FragmentPair) -> bool:
        """Whether it has the same operators on both sides, and gets inputs of other sizes."""
        left, right = self._programs
        inputs = zip(pair.left.inputs, pair.right.inputs)
        if all(left.type(ours).elements == right.type(theirs).elements for ours, theirs in inputs):
            return False
        changed = self._changed(_operators(left, pair.left), _operators(right, pair.right))
        return all(_only_moves(operator) for side in changed for operator in side)

    def _layer_before(self, pair: FragmentPair) -> int:
        """The left node whose result a fragment without a layer goes on from, or -1."""
        left = self._programs[0]
        if len(pair.left.inputs) != 1 or any(map(ops.is_layer, spelling.nodes_of(left, pair.left))):
            return -1
        node = left.graph.nodes[pair.left.inputs[0].node]
        while ops.only_moves_data(node):
            node = left.graph.nodes[left.reads(node)[0].node]
        return node.id

    def _other_weights(self, pair: FragmentPair) -> Optional[WeightCount]:
        """None unless the two have weights of the same sizes and other values."""
        left, right = self._programs
        loan = Loan(left, right, pair)
        outlines = [
            [
                spelling.outline(program, node, any_layout=True)
                for node in spelling.nodes_of(program, fragment)
                if not ops.only_moves_data(node)
            ]
            for program, fragment in ((left, pair.left), (right, pair.right))
        ]
        if loan.is_complete and loan.arrays and outlines[0] == outlines[1]:
            return _count(loan.ours, loan.theirs)
        kernels = [[w for w in side if w.is_kernel] for side in (loan.ours, loan.theirs)]
        if len(kernels[0]) == len(kernels[1]) == 1 and not spelling.has_other_shapes(
            *self._programs, pair
        ):
            return _count_up_to_scale(kernels[0][0], kernels[1][0])
        return None

    def _other_kernels(self, sides: List[List[_Operator]]) -> str:
        """Says how large the two sides' kernels are, if that differs."""
        kernels = []
        for program, operators in zip(self._programs, sides):
            nodes = [node for each in operators for node in each.nodes if ops.is_layer(node)]
            arrays = [program.constant(node.id, 1) for node in nodes if node.inputs[1:]]
            kernels.append([array for array in arrays if array is not None])
        if not all(0 < len(side) <= _MOST_KERNELS for side in kernels):
            return ""
        if [a.size for a in kernels[0]] == [a.size for a in kernels[1]]:
            return ""
        ours, theirs = (" and ".join(f"{a.size:,}" for a in side) for side in kernels)
        return f"the kernels have {ours} weights in the one, and {theirs} in the other"

    def _changed(self, ours: List[_Operator], theirs: List[_Operator]) -> List[List[_Operator]]:
        """Without the operators that are the same in both, and merely get another shape."""
        sides = [ours, theirs]
        for key in (self._as_written, self._as_imported):
            keys = [[key(at, operator) for operator in side] for at, side in enumerate(sides)]
            changed: List[List[_Operator]] = [[], []]
            matcher = difflib.SequenceMatcher(None, keys[0], keys[1], autojunk=False)
            for tag, start, end, their_start, their_end in matcher.get_opcodes():
                if tag != "equal":
                    changed[0] += sides[0][start:end]
                    changed[1] += sides[1][their_start:their_end]
            sides = changed
        computing = [[op for op in side if not _only_moves(op)] for side in sides]
        return computing if any(computing) else sides

    def _as_written(self, side: int, operator: _Operator) -> Hashable:
        """An importer works sizes into an operator, such as the padding that SAME stands for."""
        written = self._spellings[side] if self._spellings else {}
        return written.get(operator.name, (side, operator.name))

    def _as_imported(self, side: int, operator: _Operator) -> Hashable:
        return tuple(spelling.content(self._programs[side], operator.nodes))


def _operators(program: Program, fragment: Fragment) -> List[_Operator]:
    found: Dict[str, _Operator] = {}
    for node in spelling.nodes_of(program, fragment):
        if node.names:
            name, op = node.names[0], node.source_op or ops.meaning(node)
            found.setdefault(name, _Operator(name, op, [])).nodes.append(node)
    return list(found.values())


def _described(
    program: Program, fragment: Fragment, operators: List[_Operator]
) -> Tuple[List[str], List[str]]:
    """A side that has no operator of its own there names the one before."""
    if operators:
        return [each.name for each in operators], [each.op for each in operators]
    if _operators(program, fragment) and fragment.inputs:  # all of them are in the other file too
        return [spelling.name_of(program, fragment.inputs[0])], []
    nodes = spelling.nodes_of(program, fragment)
    return [spelling.name_of(program, fragment.output)], list(map(ops.meaning, nodes))


def _only_moves(operator: _Operator) -> bool:
    return all(map(ops.only_moves_data, operator.nodes))


def _extend(place: Place, later: Place) -> None:
    sides = (
        (place.left, place.left_ops, later.left, later.left_ops),
        (place.right, place.right_ops, later.right, later.right_ops),
    )
    for names, operators, more_names, more_operators in sides:
        for name, operator in zip(more_names, more_operators):
            if name not in names:
                names.append(name)
                operators.append(operator)


def _count(ours: List[Weight], theirs: List[Weight]) -> Optional[WeightCount]:
    left, right = (np.concatenate([each.values for each in side]) for side in (ours, theirs))
    differing = int(np.count_nonzero(~np.isclose(left, right, rtol=1e-6, atol=0)))
    are_reordered = np.array_equal(np.sort(left), np.sort(right))
    are_rounded = _is_rounded(left, right) or _is_rounded(right, left)
    return WeightCount(differing, left.size, are_reordered, are_rounded) if differing else None


def _is_rounded(exact: Array, other: Array) -> bool:
    """To float16. An exporter's own rounding may have tipped a weight to the next value."""
    if exact.dtype.kind != "f" or other.dtype.kind != "f":
        return False
    half = np.finfo(np.float16)
    with np.errstate(over="ignore"):
        fits = np.array_equal(other, other.astype(np.float16))
    return fits and np.allclose(other, exact, rtol=float(half.eps), atol=_LEAST_HALF_STEP)


def _count_up_to_scale(ours: Weight, theirs: Weight) -> Optional[WeightCount]:
    """Where one file may have folded a batch norm in, and has its inputs in another order."""
    shapes = [[each.array.shape[axis] for axis in each.order] for each in (ours, theirs)]
    if shapes[0] != shapes[1] or {ours.array.dtype.kind, theirs.array.dtype.kind} != {"f"}:
        return None
    rows, in_any_order = [], []
    for weight in ours, theirs:
        sizes = np.abs(weight.values.reshape(shapes[0][0], -1).astype(np.float32))
        rows.append(sizes / np.maximum(sizes.max(axis=1, keepdims=True), 1e-30))
        in_any_order.append(np.sort(rows[-1], axis=1))
    is_other = (np.abs(in_any_order[0] - in_any_order[1]) > _PLAINLY_OTHER).any(axis=1)
    if is_other.mean() <= 0.5:  # a batch norm may have scaled some channels to nothing
        return None
    return WeightCount(int(np.count_nonzero(np.abs(rows[0] - rows[1]) > 1e-4)), rows[0].size)


def _in_words(count: WeightCount) -> str:
    if count.are_rounded:
        return ROUNDED_WEIGHTS
    if count.are_reordered:
        return "other weights: the same values, in another order"
    verb = "differs" if count.differing == 1 else "differ"
    return f"other weights: {count.differing:,} of {count.total:,} {verb}"
