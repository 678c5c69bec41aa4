"""A verification as text, JSON, Markdown or a page."""

from __future__ import annotations

import dataclasses
import functools

from rich.console import Console

from partdiff.report import json_report, markdown
from partdiff.report.console import paragraph, remark, table, to_text
from partdiff.report.view import verification as view
from partdiff.snapshot.verification import Verification


def draw(console: Console, result: Verification, verbose: bool = False) -> None:
    heading, sentence = view.verdict(result)
    colour = "green" if result.same_outputs else "red"
    paragraph(console, (f"{heading}: ", f"bold {colour}"), sentence)
    for label, content in view.remarks(result):
        remark(console, label, content)
    if result.layers and (verbose or result.quantised):
        console.print()
        table(console, [*view.sides(result), "error"], view.rows(result), numbers=2)
        paragraph(console, view.caption(result))


def render(result: Verification, format: str) -> str:
    if format == "html":
        from partdiff.report.html.page import render_verification

        return render_verification(result)
    if format == "text":
        return to_text(functools.partial(draw, result=result))
    return _json(result) if format == "json" else _markdown(result)


def _json(result: Verification) -> str:
    data = dataclasses.asdict(result)
    first = result.first_difference
    return json_report.dumps(
        {
            "schema": json_report.SCHEMA,
            "same_outputs": data.pop("same_outputs"),
            "first_difference": first
            and {"left": first.left, "right": first.right, "error": first.error},
            **data,
        }
    )


def _markdown(result: Verification) -> str:
    heading, sentence = view.verdict(result)
    blocks = [
        f"## {heading}",
        markdown.escape(sentence),
        "\n".join(f"- **{label}**: {markdown.prose(text)}" for label, text in view.remarks(result)),
    ]
    if result.layers and result.quantised:
        lines = markdown.table([*view.sides(result), "error"], view.rows(result)).splitlines()
        kept = markdown.within(markdown.MOST_BYTES // 2, lines, "later layers", "\n")
        blocks += [kept, markdown.escape(view.caption(result))]
    return markdown.within(markdown.MOST_BYTES, list(filter(None, blocks)), "the rest") + "\n"
