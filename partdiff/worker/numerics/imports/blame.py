"""Narrows two fragments that are not equal to the operators that make them differ."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, List, Tuple

import numpy as np

from partdiff.snapshot import Node, ops
from partdiff.snapshot.fragments import Fragment, FragmentPair, Port
from partdiff.worker.numerics import layouts, spelling
from partdiff.worker.numerics.imports.points import Points
from partdiff.worker.numerics.pairs.checker import Checker
from partdiff.worker.numerics.program import Program
from partdiff.worker.numerics.weights import Loan

_SCALING = ("multiply", "divide", "batch_norm")


def narrowed(points: Points, pair: FragmentPair, exact: bool) -> FragmentPair:
    """Up to the first layer or weight that differs, and without what both do alike at the end."""
    for ends in (*_after_weights(points, pair, exact), *_one_step_back(points, pair)):
        inner = points.cut(*ends)
        smaller = 0 < len(_nodes(points, inner)) < len(_nodes(points, pair))
        pads = all(ops.family(n) == "pad" or ops.only_moves_data(n) for n in _nodes(points, inner))
        fits = _fits(points, inner) or not (pads or _fits(points, pair))
        if smaller and fits and ends not in points.known and not only_reshapes(points, inner):
            return narrowed(points, inner, exact)
    return pair


def only_reshapes(points: Points, pair: FragmentPair) -> bool:
    """Whether it merely brings a tensor into the form in which the next operator wants it."""
    nodes = _nodes(points, pair)
    ours, theirs = points.left.type(pair.left.output), points.right.type(pair.right.output)
    shapes = layouts.shape_of(ours), layouts.shape_of(theirs)
    plain = any(layouts.is_plain(shapes[0], axes, shapes[1]) for axes in layouts.possible(*shapes))
    relaid = any(pair.input_axes) and len(ours.shape) != len(
        points.left.type(pair.left.inputs[0]).shape
    )
    return all(map(ops.only_moves_data, nodes)) and (relaid or not plain)


def judged(checker: Checker, points: Points, pair: FragmentPair) -> FragmentPair:
    """The verdict on a pair whose weights may differ without making it different."""
    sides = spelling.nodes_of(checker.left, pair.left), spelling.nodes_of(checker.right, pair.right)
    if len({any(map(ops.is_quantized, nodes)) for nodes in sides}) > 1:
        return replace(pair, reason="only one of them is quantised")
    loan = Loan(checker.left, checker.right, pair)
    unknown = replace(pair, reason="their weights differ", own_weights=False)
    if loan.is_needless and not loan.arrays:
        after_a_loan = not all(point.own_weights for point in points.above(pair))
        folded = [w for w in loan.ours + loan.theirs if ops.family(w.node) in _SCALING]
        return unknown if after_a_loan and folded and not loan.is_complete else checker.test(pair)
    layers = [[ops.family(node) for node in nodes if ops.is_layer(node)] for nodes in sides]
    one_kind = layers[0] == layers[1]
    if not loan.is_complete:
        kernels = [[w.array.size for w in side if w.is_kernel] for side in (loan.ours, loan.theirs)]
        resized = one_kind and len(layers[0]) == 1 and kernels[0] != kernels[1]
        return checker.test(pair) if resized else unknown
    with checker.right.with_constants(loan.arrays):
        tested = replace(checker.test(pair), own_weights=False)
    # The order of a dense layer's weights follows the layout of what was flattened for it.
    doubtful = not one_kind or ("matmul" in layers[0] and any(pair.input_axes))
    return unknown if doubtful and tested.status == "different" else tested


def _nodes(points: Points, pair: FragmentPair) -> List[Node]:
    return spelling.nodes_of(points.left, pair.left) + spelling.nodes_of(points.right, pair.right)


def _fits(points: Points, pair: FragmentPair) -> bool:
    ours, theirs = points.left.type(pair.left.output), points.right.type(pair.right.output)
    return ours.elements == theirs.elements


def _after_weights(points: Points, pair: FragmentPair, exact: bool) -> Iterator[Tuple[Port, Port]]:
    """The results of the layers, and then of the last operators that have weights."""
    nodes, loan = _nodes(points, pair), Loan(points.left, points.right, pair)
    if any(map(ops.is_quantized, nodes)):
        return
    kernels = [[Port(w.node.id) for w in side if w.is_kernel] for side in (loan.ours, loan.theirs)]
    scaled = any(ops.family(node) in _SCALING for node in nodes)
    lent = not exact and not loan.is_needless
    if len(kernels[0]) == len(kernels[1]) and (lent or not scaled):
        yield from zip(*kernels)
    if not loan.is_needless:
        yield Port(loan.ours[-1].node.id), Port(loan.theirs[-1].node.id)


def _one_step_back(points: Points, pair: FragmentPair) -> Iterator[Tuple[Port, Port]]:
    left, right = points.left, points.right
    ours, theirs = _last(left, pair.left), _last(right, pair.right)
    if ours and theirs and _alike(left, ours[0], right, theirs[0]):
        a, b = left.reads(ours[0]), right.reads(theirs[0])
        yield from zip(
            (port for port in a if not any((port, other) in points.known for other in b)),
            (port for port in b if not any((other, port) in points.known for other in a)),
        )
    if ours and ops.only_moves_data(ours[0]) and _computes(left, pair.left):
        yield left.reads(ours[0])[0], pair.right.output
    if theirs and ops.only_moves_data(theirs[0]) and _computes(right, pair.right):
        yield pair.left.output, right.reads(theirs[0])[0]


def _last(program: Program, fragment: Fragment) -> List[Node]:
    return spelling.nodes_of(program, fragment)[-1:]


def _computes(program: Program, fragment: Fragment) -> bool:
    return not all(map(ops.only_moves_data, spelling.nodes_of(program, fragment)))


def _alike(left: Program, ours: Node, right: Program, theirs: Node) -> bool:
    def values(program: Program, node: Node) -> List[bytes]:
        arrays = [each for each in spelling.constants(program, node) if each is not None]
        return [np.sort(each, None).tobytes() for each in arrays if each.dtype.kind == "f"]

    sums = ops.family(ours) == ops.family(theirs) == "add"
    same = spelling.outline(left, ours, True) == spelling.outline(right, theirs, True)
    return (sums or same) and values(left, ours) == values(right, theirs)
