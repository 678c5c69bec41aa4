"""The report as GitHub-flavoured Markdown."""

from __future__ import annotations

import re
from collections.abc import Sequence

from partdiff.analysis.english import listing
from partdiff.analysis.results import DiffReport, Finding, Report
from partdiff.report import words
from partdiff.report.escaping import printable, visible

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


def finding_item(report: Report, finding: Finding) -> str:
    title = (
        f"**{words.ROLES[finding.role]}** `{finding.code}` {escape(words.origin(report, finding))}"
    )
    remarks = [("at", listing(finding.nodes)), ("check", words.check(finding))]
    remarks += [*(("note", note) for note in finding.notes), ("help", finding.help)]
    lines = [f"  - {kind}: {escape(content)}" for kind, content in remarks if content]
    return "\n".join([f"- {title}: {escape(finding.message)}", *lines])


def render(report: Report) -> str:
    heading, sentence = words.verdict(report)
    header = [words.backend(report), *(side.label for side in report.sides)]
    blocks = [
        f"## {heading}",
        escape(sentence),
        table(header, [[title, *cells] for title, cells in words.figure_rows(report)]),
    ]
    if isinstance(report, DiffReport) and not report.failed:
        blocks.append(escape(words.alignment(report)))
    items = [finding_item(report, finding) for finding in report.findings]
    for each in report.unexplained:
        told = f"in {report.side(each.side).label}: {each.message} At {listing(each.nodes)}."
        items.append(f"- **unexplained** {escape(told)}")
    blocks += (
        ["### Findings", within(MOST_BYTES // 2, items, "the other findings", "\n")]
        if items
        else []
    )
    blocks += ["### Fixes"] if report.fixes else []
    for fix in report.fixes:
        told = f"for {report.side(fix.side).label}: {fix.summary}. {words.outcome(fix)}"
        blocks.append(f"**{fix.status}** {escape(told)}")
        blocks += [code_block(fix.script, "python")] if fix.status == "confirmed" else []
    blocks += [f"Note: {escape(note)}" for note in report.notes]
    return within(MOST_BYTES, blocks, "the rest") + "\n"
