"""The measured pairs as the rows of a report, in which every layer of both files appears."""

from __future__ import annotations

import math
from typing import List, Optional, Sequence, Set, Tuple

from partdiff.snapshot.verification import NOT_FINITE, Place
from partdiff.worker.frontends.dataflow import DataflowNode
from partdiff.worker.numerics.layer_errors.measuring import MeasuredPair
from partdiff.worker.numerics.layer_errors.network import FileNetwork, Segment
from partdiff.worker.numerics.layer_errors.operators import (
    CONVERSION,
    DYNAMIC_QUANTISATION,
    LAYER,
    MOVE,
    kind_of,
)

_NOT_ARITHMETIC = (CONVERSION, MOVE, DYNAMIC_QUANTISATION)


def rows(
    measured: Sequence[MeasuredPair], precise: FileNetwork, reduced: FileNetwork
) -> List[Place]:
    """The precise file is their left side."""
    found: List[Place] = []
    listed: Tuple[Set[str], Set[str]] = set(), set()
    for each in measured:
        pair = each.pair
        is_input = not pair.precise.heads and not pair.reduced.heads
        if is_input and not each.clippings and not each.own.relative():
            continue
        sides = _named(pair.precise, precise), _named(pair.reduced, reduced)
        row = _measured_row(each, *sides)
        for side, steps in zip(listed, sides):
            side.add(steps[0].name)
        reason = "no tensor was matched with its result, so it counts in the next row with figures"
        found += _unmeasured(_unlisted(sides[0], listed[0]), _unlisted(sides[1], listed[1]), reason)
        found.append(row)
    reason = "nothing in the other file was found to correspond to it"
    found += _unmeasured(_unlisted(precise.steps, listed[0]), [], reason)
    return found + _unmeasured([], _unlisted(reduced.steps, listed[1]), reason)


def _named(segment: Segment, network: FileNetwork) -> List[DataflowNode]:
    """The nodes that a row names. The first is its last layer, or else its last group's first."""
    main = (segment.layers or segment.heads)[-1:]
    if main:
        others = [step for step in segment.steps if kind_of(step.op) not in _NOT_ARITHMETIC]
        return [*main, *(step for step in others if step is not main[0])]
    inputs = [name for name, tensor in network.inputs.items() if tensor in segment.starts]
    if inputs:
        return [DataflowNode(inputs[0], "input", (), ())]
    return segment.steps[-1:] or [
        network.writer(segment.end) or DataflowNode(segment.end, "constant", (), ())
    ]


def _unlisted(steps: Sequence[DataflowNode], listed: Set[str]) -> List[DataflowNode]:
    """The layers among them that have no row yet, and are about to get one."""
    layers = [step for step in steps if kind_of(step.op) == LAYER and step.name not in listed]
    listed.update(step.name for step in layers)
    return layers


def _place(ours: Sequence[DataflowNode], theirs: Sequence[DataflowNode]) -> Place:
    place = Place([step.name for step in ours], [step.name for step in theirs])
    place.left_ops, place.right_ops = ([step.op for step in side] for side in (ours, theirs))
    place.is_layer = any(kind_of(step.op) == LAYER for step in (*ours, *theirs))
    return place


def _unmeasured(ours: List[DataflowNode], theirs: List[DataflowNode], reason: str) -> List[Place]:
    positions = range(max(len(ours), len(theirs)))
    places = [_place(ours[at : at + 1], theirs[at : at + 1]) for at in positions]
    for place in places:
        place.compared, place.reason = False, reason
    return places


def _measured_row(
    each: MeasuredPair, ours: List[DataflowNode], theirs: List[DataflowNode]
) -> Place:
    row = _place(ours, theirs)
    if each.obstacle:
        row.compared, row.reason = False, each.obstacle
        return row
    row.error = each.running.largest
    row.running_error = _finite(each.running.relative())
    row.own_error = _finite(each.own.relative(signal=each.running))
    if row.own_error is None:
        row.reason = NOT_FINITE
    if each.clippings:
        worst = max(each.clippings, key=lambda clipping: clipping.share_of_range)
        row.clipped_range, row.clipped_values = worst.share_of_range, worst.share_of_values
    return row


def _finite(error: float) -> Optional[float]:
    return error if math.isfinite(error) else None
