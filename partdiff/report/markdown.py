"""The report as GitHub-flavoured Markdown."""

from __future__ import annotations

import re
from collections.abc import Sequence

from partdiff.analysis.english import listing
from partdiff.analysis.results import DiffReport, Finding, Report
from partdiff.report import words

_SPECIAL = re.compile(r"[\\`*\[\]|~#$!{}]|(?<![0-9A-Za-z])_|_(?![0-9A-Za-z])|^[-+=]|^\d+(?=[.)])")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "&#64;"}


def escape(content: str) -> str:
    """Text that no Markdown reader takes for markup, a link or a mention."""
    escaped = _SPECIAL.sub(
        lambda m: m[0] + "\\" if m[0].isdigit() else "\\" + m[0], words.printable(content)
    )
    escaped = re.sub("[&<>@]", lambda m: _ENTITIES[m[0]], escaped)
    return escaped.replace("://", "&#58;//").replace("www.", "www&#46;")


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [list(map(escape, header)), ["---", *["---:"] * (len(header) - 1)]]
    lines += [list(map(escape, row)) for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def code_block(source: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", source))])
    return f"{fence}{language}\n{words.printable(source, keep=chr(10))}\n{fence}"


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
    blocks += ["### Findings", "\n".join(items)] if items else []
    blocks += ["### Fixes"] if report.fixes else []
    for fix in report.fixes:
        told = f"for {report.side(fix.side).label}: {fix.summary}. {words.outcome(fix)}"
        blocks.append(f"**{fix.status}** {escape(told)}")
        blocks += [code_block(fix.script, "python")] if fix.status == "confirmed" else []
    blocks += [f"Note: {escape(note)}" for note in report.notes]
    return "\n\n".join(blocks) + "\n"
