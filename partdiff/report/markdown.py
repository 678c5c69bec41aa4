"""The report as GitHub-flavoured Markdown."""

from __future__ import annotations

import re
from collections.abc import Sequence

from partdiff.analysis.results import Report
from partdiff.report.escaping import CODE_SPAN, printable, visible
from partdiff.report.view import summary
from partdiff.report.view.entries import Entry, entries

_SPECIAL = re.compile(r"[\\`*\[\]|~#$!{}]|(?<![0-9A-Za-z])_|_(?![0-9A-Za-z])|^[-+=:]|^\d+(?=[.)])")
MOST_BYTES = 65_536
"""A comment on a pull request holds this many characters."""
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "&#64;"}


def escape(content: str) -> str:
    """Text that no Markdown reader takes for markup, a link or a mention."""
    escaped = _SPECIAL.sub(
        lambda m: m[0] + "\\" if m[0].isdigit() else "\\" + m[0], visible(content)
    )
    escaped = re.sub("[&<>@]", lambda m: _ENTITIES[m[0]], escaped)
    escaped = re.sub(r"^\s", lambda m: f"&#{ord(m[0])};", escaped)  # four would start a code block
    return escaped.replace("://", "&#58;//").replace("www.", "www&#46;")


def prose(content: str) -> str:
    """As `escape`, but what a message marks as code stays code."""
    first, *rest = CODE_SPAN.split(content)
    # The comma keeps `escape` from treating what follows the code as the start of a line.
    pairs = zip(rest[::2], rest[1::2], strict=True)
    return escape(first) + "".join(f"`{printable(a)}`{escape(f',{b}')[1:]}" for a, b in pairs)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [list(map(escape, header)), ["---", *["---:"] * (len(header) - 1)]]
    lines += [list(map(escape, row)) for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def code_block(source: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", source))])
    return f"{fence}{language}\n{printable(source, keep=chr(10))}\n{fence}"


def within(limit: int, parts: list[str], rest: str, separator: str = "\n\n") -> str:
    """As many whole parts as fit, so that no cut falls inside a fence or an escape."""
    notice = f"\n\nLeft out for size: {rest}. The JSON report has everything."
    room = limit - len(notice)
    for number, part in enumerate(parts):
        room -= len(part.encode()) + len(separator)
        if room < 0:
            return separator.join(parts[:number]) + notice
    return separator.join(parts)


def entry_block(entry: Entry) -> str:
    tag = f" `{entry.tag}`" if entry.tag else ""
    lines = [f"- **{entry.title}**{tag} {prose(entry.context)}. {prose(entry.text)}"]
    for label, content in entry.remarks:
        lines.append(f"  - {label}: {escape(content) if label == 'at' else prose(content)}")
    if entry.code and not entry.alternative:
        lines += ["", code_block(entry.code, "python")]
    return "\n".join(lines)


def render(report: Report) -> str:
    heading, sentence = summary.verdict(report)
    header = [summary.backend(report), *(side.label for side in report.sides)]
    blocks = [
        f"## {heading}",
        escape(sentence),
        table(header, [[title, *cells] for title, cells in summary.figure_rows(report)]),
        *map(escape, summary.captions(report)),
    ]
    told = entries(report)
    for title, fixes in (("Findings", False), ("Fixes", True)):
        if items := [entry_block(each) for each in told if each.is_fix == fixes]:
            blocks += [f"### {title}", within(MOST_BYTES * 2 // 5, items, f"other {title.lower()}")]
    blocks += [f"Note: {prose(note)}" for note in report.notes]
    return within(MOST_BYTES, blocks, "the rest") + "\n"
