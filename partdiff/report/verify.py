"""A verification as text, JSON, Markdown or a page."""

from __future__ import annotations

import dataclasses
import functools

from rich.console import Console

from partdiff.report import json_report, markdown
from partdiff.report.console import paragraph, remark, table, to_text
from partdiff.report.view import verification as view
from partdiff.snapshot.verification import Place, Verification


def draw(console: Console, result: Verification, verbose: bool = False) -> None:
    heading, sentence = view.verdict(result)
    colour = "green" if result.same_outputs else "red"
    paragraph(console, (f"{heading}: ", f"bold {colour}"), sentence)
    for label, content in view.remarks(result):
        remark(console, label, content)
    if view.has_table(result) or (verbose and result.layers):
        header, rows, below = view.text_table(result, everything=verbose)
        console.print()
        table(console, header, rows, numbers=2)
        paragraph(console, below)
    for note in view.footnotes(result):
        remark(console, "note", note)


def render(result: Verification, format: str) -> str:
    if format == "html":
        from partdiff.report.html.page import render_verification

        return render_verification(result)
    if format == "text":
        return to_text(functools.partial(draw, result=result))
    return _json(result) if format == "json" else _markdown(result)


def _json(result: Verification) -> str:
    data = dataclasses.asdict(result)
    del data["worst_layer"], data["short_names"]
    return json_report.dumps(
        {
            "schema": json_report.SCHEMA,
            "same_outputs": data.pop("same_outputs"),
            "first_difference": place_data(result.first_difference),
            "worst_layer": place_data(result.worst_layer),
            **data,
        }
    )


def place_data(place: Place | None) -> dict[str, object] | None:
    if place is None:
        return None
    return {"left": place.left, "right": place.right, "error": place.error}


def _markdown(result: Verification) -> str:
    heading, sentence = view.verdict(result)
    blocks = [
        f"## {heading}",
        markdown.escape(sentence),
        "\n".join(f"- **{label}**: {markdown.prose(text)}" for label, text in view.remarks(result)),
    ]
    if view.has_table(result):
        header, rows, below = view.text_table(result, everything=False)
        lines = markdown.table(header, rows).splitlines()
        kept = markdown.within(markdown.MOST_BYTES // 2, lines, "later layers", "\n")
        blocks += [kept, markdown.escape(below)]
    blocks += [f"Note: {markdown.prose(note)}" for note in view.footnotes(result)]
    return markdown.within(markdown.MOST_BYTES, list(filter(None, blocks)), "the rest") + "\n"
