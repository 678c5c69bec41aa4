"""What every format says of a verification."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from partdiff.analysis.wording import accuracy, differences
from partdiff.analysis.wording.english import count
from partdiff.report.view.chart import Bar, Chart
from partdiff.snapshot.verification import ROUNDED_WEIGHTS, Place, Verification

MOST_PLACES = 10
_MOSTLY_NOISE = 0.5
_SHORT_PREFIX = 4


class LayerRow(NamedTuple):
    name: str
    other_name: str
    """In the right file, if that is another."""
    full_name: str
    """With all that a converter has joined to it."""
    operator: str
    figures: list[str]
    """Under the titles of `columns`."""
    reason: str
    """Why it has none."""
    is_marked: bool


def sides(result: Verification) -> tuple[str, str]:
    return ("TVM's import" if result.runtime else result.left), result.right


def verdict(result: Verification) -> tuple[str, str]:
    heading = {True: "Equal", False: "Different", None: "Cannot tell"}[result.same_outputs]
    return heading, differences.summary(result)


def remarks(result: Verification) -> list[tuple[str, str]]:
    """Labelled sentences, with code in backticks."""
    told = _places(result)
    if result.misreadings:
        told.append(("with a fix", differences.with_workarounds(result)))
    if result.layer_samples and result.worst_layer:
        told.append(("worst layer", differences.worst_layer(result, result.worst_layer)))
    if result.agreement:
        told += accuracy.remarks(result)
    elif places := result.outputs + result.layers * result.runtime:
        worst = max(places, key=lambda each: float("inf") if each.error is None else each.error)
        label = "operators" if result.runtime else "outputs"
        told.append(
            (label, f"The largest error is {differences.figure(worst.error)}, on {_input(result)}.")
        )
    if result.basis:
        told.append(("rests on", f"{result.basis[0].upper()}{result.basis[1:]}."))
    notes = [] if footnotes(result) else result.notes
    return told + [("note", note) for note in (*_caveats(result), *notes)]


def footnotes(result: Verification) -> list[str]:
    """The notes, if they can wait until after the table. Otherwise they may explain the verdict."""
    return result.notes if has_table(result) and result.same_outputs is not None else []


def has_table(result: Verification) -> bool:
    """Whether the layers are what the reader came for. Otherwise only the page has them."""
    return bool(result.layers) and bool(result.quantised or result.layer_samples)


def columns(result: Verification) -> list[str]:
    return ["own error", "running error", "clipped"] if result.layer_samples else ["error"]


def rows(result: Verification) -> list[LayerRow]:
    found = [_row(result, place) for place in result.layers]
    if prefix := _common_prefix([row.name for row in found]):
        found = [row._replace(name=_without(prefix, row.name)) for row in found]
    return found


def text_table(result: Verification, everything: bool) -> tuple[list[str], list[list[str]], str]:
    """The header, the rows, and what stands below. A layer is never left out."""
    shown = [
        row
        for place, row in zip(result.layers, rows(result), strict=True)
        if everything or place.is_layer or not _adds_nothing(result, place)
    ]
    reasons = list(dict.fromkeys(row.reason for row in shown if row.reason))
    lines = []
    for row in shown:
        figures = row.figures
        if row.reason:
            figures = [f"({reasons.index(row.reason) + 1})", *[""] * (len(columns(result)) - 1)]
        lines.append([row.name, row.operator + " *" * row.is_marked, *figures])
    below = [f"({number}) Not compared: {reason}." for number, reason in enumerate(reasons, 1)]
    if any(row.is_marked for row in shown):
        below.insert(0, f"* marks {marks(result)}.")
    if left_out := len(result.layers) - len(shown):
        below.append(f"--verbose also lists {count(left_out, 'operator')} with next to no error.")
    # Each character of a title is one fewer for the names.
    header = [sides(result)[0], "operator", *(title.split()[0] for title in columns(result))]
    return header, lines, " ".join([*below, caption(result)])


def marks(result: Verification) -> str:
    return "the worst layer" if _marks_the_worst(result) else "an operator that differs"


def charts(result: Verification) -> list[Chart]:
    measures = {"Error along the network": [place.error for place in result.layers]}
    if result.layer_samples:
        measures = {
            "Own error": [place.own_error for place in result.layers],
            "Running error": [place.running_error for place in result.layers],
        }
    table, found = rows(result), []
    for column, (title, errors) in enumerate(measures.items()):
        bars = [
            Bar(at, error, f"{row.name}: {row.figures[column]}", row.is_marked)
            for at, (row, error) in enumerate(zip(table, errors, strict=True))
            if not row.reason
        ]
        found.append(Chart(title, bars, len(table), may_be_logarithmic=not result.layer_samples))
    return found


def caption(result: Verification) -> str:
    if result.layer_samples:
        inputs = accuracy.samples(result)
        if result.layer_samples < result.samples:
            inputs = f"{result.layer_samples} of the {inputs}, the worst among them"
        return (
            "Each error is the RMS of the difference over that of the more precise file's tensor, "
            f"on {inputs}. For its own error a layer gets that file's input, and in the running "
            "error the layers' errors add up. Clipped is the share of that tensor's range that "
            "the other file cannot hold."
        )
    measure = "Each error is the largest difference over the tensor's largest value"
    if result.runtime:
        told = f"{measure}, on {_input(result)}. Each operator starts from the runtime's tensors."
    else:
        given = "the worst sample" if result.real_input and result.samples > 1 else _input(result)
        told = f"{measure}, in one run of TVM's imports on {given}. Errors add up."
        if result.agreement or "both files in" in result.basis:
            told += " The outputs' figures above are from the files' own runtimes."
    if any(place.left for place in result.differences):
        told += " A sentence above may give another error: that on the input which it names."
    return told


def _places(result: Verification) -> list[tuple[str, str]]:
    """Where every layer differs, only what differs besides is worth a sentence."""
    places, untested = result.differences, result.untested
    if result.unrelated or (result.quantised and result.layer_samples):
        return [("also", differences.sentence(result, each)) for each in places if not each.left]
    if differences.are_only_rounded(result):
        return []
    # Rounding is in every layer, and would hide what else differs.
    places = [place for place in places if place.reason != ROUNDED_WEIGHTS]
    shown = 1 if result.quantised else MOST_PLACES
    told = [
        ("also" if number else "first difference", differences.sentence(result, place))
        for number, place in enumerate(places[:shown])
    ]
    told += [("not tested", differences.sentence(result, each)) for each in untested[:shown]]
    hidden = len(places[shown:]) + len(untested[shown:])
    if hidden and not result.quantised:
        told.append(("also", f"{hidden} more, which the JSON report lists."))
    return told


def _caveats(result: Verification) -> list[str]:
    told = accuracy.seeded_inputs(result)
    if result.agreement and not result.real_input and not result.unrelated:
        told.append(f"{accuracy.WITHOUT_REAL_DATA} Give samples with --input NAME=FOLDER.")
    errors = [place.own_error or 0 for place in result.layers if place.is_layer and place.compared]
    if len(errors) > 1 and 2 * sum(error > _MOSTLY_NOISE for error in errors) > len(errors):
        told.append(
            "Most layers differ by far more than rounding explains. Check that both files were "
            "made from the same weights."
        )
    return told


def _row(result: Verification, place: Place) -> LayerRow:
    name = (place.left or place.right)[0]
    other_name = result.short(place.right[0]) if place.right else ""
    figures = [differences.figure(place.error)]
    if result.layer_samples:
        clipped = "" if place.clipped_range is None else accuracy.percent(place.clipped_range)
        figures = [
            differences.figure(place.own_error),
            differences.figure(place.running_error),
            clipped,
        ]
    return LayerRow(
        result.short(name),
        "" if other_name == result.short(name) else other_name,
        name,
        "".join((place.left_ops or place.right_ops)[:1]),
        figures if place.compared else [],
        "" if place.compared else place.reason,
        _is_marked(result, place),
    )


def _common_prefix(names: list[str]) -> str:
    """The longest path that nearly all of the names begin with, if it is worth leaving out."""
    prefixes = Counter(name[: at + 1] for name in names for at, c in enumerate(name) if c == "/")
    shared = [path for path, users in prefixes.items() if users >= max(0.75 * len(names), 2)]
    longest = max(shared, key=len, default="")
    return longest if len(longest) > _SHORT_PREFIX else ""


def _without(prefix: str, name: str) -> str:
    return f"…/{name.removeprefix(prefix)}" if name.startswith(prefix) else name


def _adds_nothing(result: Verification, row: Place) -> bool:
    """So little that it is no reason to read a longer table."""
    worst = result.worst_layer
    if not result.layer_samples or row.own_error is None or not worst:
        return False
    return row.own_error <= (worst.error or 1) / 100


def _marks_the_worst(result: Verification) -> bool:
    has_no_other = not result.differences or differences.are_only_rounded(result)
    return bool(result.layer_samples) and (result.quantised or has_no_other)


def _is_marked(result: Verification, row: Place) -> bool:
    if _marks_the_worst(result):
        worst = result.worst_layer
        return worst is not None and (row.left, row.right) == (worst.left, worst.right)
    return any(
        _shares_an_operator(place.left, place.left_ops, row.left)
        # A row that is named for an unchanged operator on the left would mark that one.
        or (not place.left_ops and _shares_an_operator(place.right, place.right_ops, row.right))
        for place in result.differences[: 1 if result.quantised else None]
        if place.reason != ROUNDED_WEIGHTS
    )


def _shares_an_operator(names: list[str], operators: list[str], row: list[str]) -> bool:
    """Without an operator of its own, a place only names the one before."""
    return len(names) == len(operators) and not set(names).isdisjoint(row)


def _input(result: Verification) -> str:
    return "the given input" if result.real_input else "a seeded input"
