"""What every format says of a verification."""

from __future__ import annotations

import math

from partdiff.analysis.wording.english import listing
from partdiff.snapshot.verification import Place, Verification

MOST_PLACES = 10
LEAST_ERROR = 1e-8
"""Where the chart's logarithmic axis starts. It ends at 1."""


def sides(result: Verification) -> tuple[str, str]:
    return ("TVM's import" if result.runtime else result.left), result.right


def verdict(result: Verification) -> tuple[str, str]:
    left = f"TVM's import of {result.left}" if result.runtime else result.left
    both = f"{left} and {result.right}"
    if result.same_outputs is None:
        return "Cannot tell", f"{both} could not be shown to compute the same, or to differ."
    if result.same_outputs:
        return "Equal", f"{both} compute the same."
    if result.quantised:
        return "Different", f"{both} differ, and only one of them is quantised."
    count = len(result.differences)
    return "Different", f"{both} differ in {count} place{'s' * (count != 1)}."


def error(place: Place) -> str:
    return "not finite" if place.error is None else f"{place.error:.2g}"


def remarks(result: Verification) -> list[tuple[str, str]]:
    """Labelled sentences, with code in backticks."""
    shown = 1 if result.quantised else MOST_PLACES
    told = [
        ("also" if number else "first difference", _sentence(result, place))
        for number, place in enumerate(result.differences[:shown])
    ]
    told += [("not tested", _sentence(result, each)) for each in result.untested[:shown]]
    hidden = sum(len(each[shown:]) for each in (result.differences, result.untested))
    if hidden and not result.quantised:
        told.append(("also", f"{hidden} more, which the JSON report lists."))
    if places := result.outputs + result.layers * result.runtime:
        worst = max(places, key=lambda each: math.inf if each.error is None else each.error)
        label = "operators" if result.runtime else "outputs"
        told.append((label, f"The largest error is {error(worst)}, on {_input(result)}."))
    if result.basis:
        told.append(("rests on", f"{result.basis[0].upper()}{result.basis[1:]}."))
    return told + [("note", note) for note in result.notes]


def caption(result: Verification) -> str:
    how = "Each operator starts from the runtime's tensors" if result.runtime else "Errors add up"
    return (
        f"Each error is the largest difference over the tensor's largest value, on "
        f"{_input(result)}. {how}."
    )


def rows(result: Verification) -> list[list[str]]:
    return [[*map(_short, each.left + each.right), error(each)] for each in result.layers]


def share(place: Place) -> float:
    """Of the chart's height."""
    size = 1.0 if place.error is None else min(max(place.error, LEAST_ERROR), 1.0)
    return 1 - math.log(size) / math.log(LEAST_ERROR)


def differs(result: Verification, row: Place) -> bool:
    """Whether the operator of this row is one of those that make a difference."""
    return any(
        (place.left_ops and row.left[0] in place.left)
        or (place.right_ops and row.right[0] in place.right)
        for place in result.differences[: 1 if result.quantised else None]
    )


def _short(name: str) -> str:
    """TFLite's converter joins the names of all that it fused."""
    return name.partition(";")[0] or name


def _input(result: Verification) -> str:
    return "the given input" if result.real_input else "a seeded input"


def _sentence(result: Verification, place: Place) -> str:
    why = place.reason or f"the error is {error(place)} of the largest value"
    if place.input:
        why += f" when {place.input}"
    if not place.left:
        return f"{why[0].upper()}{why[1:]}."
    if result.runtime:
        return f"At {_operators(place.left, place.left_ops)}, {why}."
    return (
        f"{result.left} has {_operators(place.left, place.left_ops)} where {result.right} has "
        f"{_operators(place.right, place.right_ops)}; {why}."
    )


def _operators(names: list[str], operators: list[str]) -> str:
    if len(names) != len(operators) or not operators:
        return f"{listing(operators) if operators else 'nothing'} after `{_short(names[0])}`"
    return listing([f"{op} `{_short(name)}`" for op, name in zip(operators, names, strict=True)], 5)
