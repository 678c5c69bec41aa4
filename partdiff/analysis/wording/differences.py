"""Where two files differ, in sentences with code in backticks."""

from __future__ import annotations

from partdiff.analysis.wording import accuracy
from partdiff.analysis.wording.english import count, listing
from partdiff.snapshot.verification import ROUNDED_WEIGHTS, Place, Verification


def summary(result: Verification) -> str:
    if result.misreadings:
        return f"stock TVM misreads {result.left}, so your own build does not compute this model."
    left = f"TVM's import of {result.left}" if result.runtime else result.left
    both = f"{left} and {result.right}"
    if result.same_outputs is None:
        return f"{both} could not be shown to compute the same, or to differ."
    if result.same_outputs:
        return f"{both} compute the same."
    if result.unrelated:
        return f"{both} are unrelated networks: fewer than half of their layers match."
    if result.quantised:
        return f"{both} differ, and only one of them is quantised."
    places = [place for place in result.differences if place.reason != ROUNDED_WEIGHTS]
    besides = ", besides rounding to float16" if places != result.differences else ""
    if are_only_rounded(result):
        return f"{both} differ only in that {ROUNDED_WEIGHTS}."
    if places and all(place.other_weights for place in places):
        return f"{both} have other weights in {count(len(places), 'layer')}{besides}."
    return f"{both} differ in {count(len(places), 'place')}{besides}."


def are_only_rounded(result: Verification) -> bool:
    return {place.reason for place in result.differences} == {ROUNDED_WEIGHTS}


def with_workarounds(result: Verification) -> str:
    """For a file that stock TVM misreads."""
    if result.same_with_workarounds:
        return (
            f"With partdiff's workarounds, the import and {result.right} compute the same. "
            "`partdiff fix` writes them out, with `-o` for an ONNX file or with `--script`."
        )
    if result.same_with_workarounds is None:
        return "Whether partdiff's workarounds cure it could not be shown."
    return f"Even with partdiff's workarounds, the import differs from {result.right}."


def sentence(result: Verification, place: Place) -> str:
    why = place.reason or f"the error is {figure(place.error)} of the largest value"
    if place.input and not place.other_weights and place.reason != ROUNDED_WEIGHTS:
        why += f" when {place.input}"
    if not place.left:
        return f"{why[0].upper()}{why[1:]}."
    ours, theirs = (
        _operators(result, place.left, place.left_ops),
        _operators(result, place.right, place.right_ops),
    )
    if result.runtime:
        return f"At {ours}, {why}."
    if place.other_weights:
        twin = "" if ours == theirs else f" ({theirs} in {result.right})"
        return f"{ours}{twin} {'has' if len(place.left) == 1 else 'have'} {why}."
    return f"{result.left} has {ours} where {result.right} has {theirs}; {why}."


def _operators(result: Verification, names: list[str], operators: list[str]) -> str:
    if len(names) != len(operators) or not operators:
        return f"{listing(operators) if operators else 'nothing'} after `{result.short(names[0])}`"
    return listing(
        [f"{op} `{result.short(name)}`" for op, name in zip(operators, names, strict=True)], 5
    )


def worst_layer(result: Verification, place: Place) -> str:
    what = _operators(result, place.left[:1], place.left_ops[:1])
    if result.short(place.right[0]) != result.short(place.left[0]):
        what += f" (`{result.short(place.right[0])}` in {result.right})"
    if place.left[1:]:
        what += f", with {listing(place.left_ops[1:])},"
    if place.error is None:
        told = f"{what} gives NaN or infinity in only one of the files."
    else:
        told = f"{what} adds an error of {figure(place.error)} by itself."
    if place.clipped_range is None or place.clipped_values is None:
        return told
    if not place.clipped_values:
        return f"{told} None of its range is clipped."
    return (
        f"{told} {accuracy.percent(place.clipped_range)} of its range is clipped, which holds "
        f"{accuracy.percent(place.clipped_values)} of its values."
    )


def figure(error: float | None) -> str:
    return "not finite" if error is None else f"{error:.2g}"
