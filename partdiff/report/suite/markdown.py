"""The suite as Markdown, for a pull request or a step summary."""

from __future__ import annotations

from partdiff.analysis.english import listing
from partdiff.gate.results import CheckResult, SuiteResult
from partdiff.report.markdown import code_block, escape, finding_item, table
from partdiff.report.suite import wording

MOST_BYTES = 1_000_000
"""GitHub drops a step summary of more than 1 MiB."""
_MOST_BYTES_A_CHECK = 50_000
_CUT = "Left out for size: {}. The JSON report has everything."


def render(result: SuiteResult) -> str:
    """The worst checks come first, so they are the last to be left out."""
    heading, sentence = wording.verdict(result)
    checks = sorted(result.checks, key=lambda check: wording.WORST_FIRST.index(check.status))
    blocks = [f"## partdiff: {heading}", escape(sentence)]
    if checks:
        lines = table(wording.HEADER, list(map(wording.row, checks))).split("\n")
        blocks.append(_within(MOST_BYTES // 3, lines, "\n", "the other rows"))
    blocks += [f"Note: {escape(note)}" for note in result.notes]
    blocks += [_check(check) for check in checks if check.messages or check.notes]
    return _within(MOST_BYTES, blocks, "\n\n", "the other checks") + "\n"


def _check(check: CheckResult) -> str:
    blocks = [f"### {escape(check.name)}: {check.status}", *map(escape, check.messages)]
    blocks += [f"Note: {escape(note)}" for note in check.notes]
    for report in map(wording.explanation, check.explained):
        blocks += [finding_item(report, finding) for finding in report.findings]
        for each in report.unexplained:
            blocks.append(
                f"- **unexplained** {escape(f'{each.message} At {listing(each.nodes)}.')}"
            )
        for fix in report.fixes:
            told = f"{fix.summary}. {wording.fix_outcome(report, fix)}"
            blocks += [f"**{fix.status} fix:** {escape(told)}", code_block(fix.script, "python")]
    return _within(_MOST_BYTES_A_CHECK, blocks, "\n\n", "the rest of this check")


def _within(limit: int, parts: list[str], separator: str, rest: str) -> str:
    """As many whole parts as fit, so that no cut falls inside a fence or an escape."""
    notice = f"\n\n{_CUT.format(rest)}"
    room = limit - len(notice)
    for number, part in enumerate(parts):
        room -= len(part.encode()) + len(separator)
        if room < 0:
            return separator.join(parts[:number]) + notice
    return separator.join(parts)
