"""The suite as Markdown, for a pull request or a step summary."""

from __future__ import annotations

from partdiff.analysis.english import listing
from partdiff.gate.results import CheckResult, SuiteResult
from partdiff.report.markdown import MOST_BYTES, code_block, escape, finding_item, table, within
from partdiff.report.suite import wording

_LEAST_BYTES_A_CHECK = 8_000


def render(result: SuiteResult) -> str:
    """The worst checks come first, so they are the last to be left out."""
    heading, sentence = wording.verdict(result)
    checks = sorted(result.checks, key=lambda check: wording.WORST_FIRST.index(check.status))
    blocks = [f"## partdiff: {heading}", escape(sentence)]
    if checks:
        lines = table(wording.HEADER, list(map(wording.row, checks))).split("\n")
        blocks.append(within(MOST_BYTES // 4, lines, "the other rows", "\n"))
    notes = [f"Note: {escape(note)}" for note in result.notes]
    blocks += [within(MOST_BYTES // 8, notes, "the other notes")] if notes else []
    told = [check for check in checks if check.messages or check.notes]
    blocks += [
        _check(each, max(MOST_BYTES // 2 // len(told), _LEAST_BYTES_A_CHECK)) for each in told
    ]
    return within(MOST_BYTES, blocks, "the other checks") + "\n"


def _check(check: CheckResult, limit: int) -> str:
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
    return within(limit, blocks, "the rest of this check")
