"""Runs two models from end to end, in step, so that each tensor is soon freed."""

from __future__ import annotations

import contextlib
from collections import Counter
from typing import Any, Dict, Iterator, List, NamedTuple, Sequence, Tuple

import numpy as np

from partdiff.snapshot.fragments import Port
from partdiff.worker.numerics import feeds, layouts
from partdiff.worker.numerics.agreement import WHOLE, Agreement, agreement, sample_of, varies
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.imports.points import Point, cone
from partdiff.worker.numerics.imports.sweep import Sweep
from partdiff.worker.numerics.program import NotRunnableError, Program
from partdiff.worker.numerics.seeds import Draw


class Measured(NamedTuple):
    agreement: Agreement
    sample: Any


Run = Dict[Point, Measured]


def paired_feeds(
    sweep: Sweep, draw: Draw, real: Sequence[feeds.Feed] = ({}, {})
) -> Tuple[feeds.Feed, feeds.Feed]:
    """The same input for both models, each in its own layout and type."""
    left, right = sweep.left, sweep.right
    ours, theirs = feeds.seeded_feed(left, draw), feeds.seeded_feed(right, draw)
    ours.update(real[0])
    theirs.update(real[1])
    for ends in sweep.landmarks.inputs:
        a, b = ends.left, ends.right
        axes = sweep.points.known[a, b].axes or ()
        from_right = b in real[1] or (right.is_quantised and not left.is_quantised)
        if from_right and a not in real[0]:
            ours[a] = layouts.to_left(_carried(right, b, theirs[b], left, a), axes, ours[a].shape)
        elif b not in real[1]:
            theirs[b] = layouts.to_right(
                _carried(left, a, ours[a], right, b), axes, theirs[b].shape
            )
    return ours, theirs


def run_both(sweep: Sweep, draw: Draw, real: Sequence[feeds.Feed] = ({}, {})) -> Run:
    """How the two imports agree at each point, as far as TVM can run them."""
    left, right = sweep.left, sweep.right
    ours, theirs = paired_feeds(sweep, draw, real)
    points = list(sweep.points.known.values())
    tensors = zip(
        points,
        _tensors(left, ours, [point.left for point in points]),
        _tensors(right, theirs, [point.right for point in points]),
    )
    found = {}
    with contextlib.suppress(NotRunnableError):
        for point, x, y in tensors:
            if x.dtype != y.dtype or (left.is_quantised and right.is_quantised):
                x, y = (
                    feeds.dequantised(left, point.left, x),
                    feeds.dequantised(right, point.right, y),
                )
            alike = (x.dtype.kind == "f") == (y.dtype.kind == "f")
            if alike and point.axes is not None and x.size == y.size:
                moved = layouts.to_right(x, point.axes, y.shape)
                found[point] = Measured(agreement(moved, y, WHOLE), sample_of(x))
    return found


def depends_on_input(runs: List[Run], point: Point) -> bool:
    measured = [run[point] for run in runs if point in run]
    finite = [each for each in measured if np.isfinite(each.sample).any()]
    return any(
        a.sample.shape == b.sample.shape and varies(a.sample, b.sample, b.agreement.allowed)
        for a, b in zip(finite, finite[1:])
    )


def _carried(source: Program, port: Port, array: Array, target: Program, other: Port) -> Any:
    return feeds.as_input(target, other, feeds.dequantised(source, port, array))


def _tensors(program: Program, feed: feeds.Feed, ports: List[Port]) -> Iterator[Any]:
    """The tensor at each of `ports`. No operator runs before one of them needs it."""
    order: Dict[int, None] = {}
    for port in ports:
        order.update(dict.fromkeys(cone(program, port, lambda each: each.node in order).nodes))
    wanted, held = Counter(ports), dict(feed)
    built = program.run_built(feed) if program.stock else {}
    running = program.run(dict(feed), list(order))
    for port in ports:
        while port not in held:
            node, results = next(running)
            made = ((Port(node.id, index), result) for index, result in enumerate(results))
            held.update(each for each in made if wanted[each[0]])
        wanted[port] -= 1
        yield built.get(port, held[port] if wanted[port] else held.pop(port))
