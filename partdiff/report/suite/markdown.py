"""The suite as Markdown, for a pull request or a step summary."""

from __future__ import annotations

from partdiff.gate.results import SuiteResult
from partdiff.report.markdown import (
    MOST_BYTES,
    entry_block,
    escape,
    plan_block,
    prose,
    table,
    within,
)
from partdiff.report.view.suite import HEADER, CheckView, check_view, heading, tally, worst_first

_LEAST_BYTES_A_CHECK = 8_000


def render(result: SuiteResult) -> str:
    """The worst checks come first, so they are the last to be left out."""
    checks = worst_first(list(map(check_view, result.checks)))
    blocks = [f"## partdiff: {heading(result)}", tally(checks)]
    if checks:
        lines = table(HEADER, [check.row for check in checks]).split("\n")
        blocks.append(within(MOST_BYTES // 4, lines, "the other rows", "\n"))
    notes = [f"Note: {prose(note)}" for note in result.notes]
    blocks += [within(MOST_BYTES // 8, notes, "the other notes")] if notes else []
    told = [check for check in checks if check.has_news]
    blocks += [
        _check(each, max(MOST_BYTES // 2 // len(told), _LEAST_BYTES_A_CHECK)) for each in told
    ]
    return within(MOST_BYTES, blocks, "the other checks") + "\n"


def _check(check: CheckView, limit: int) -> str:
    blocks = [f"### {escape(check.name)}: {check.label}", *map(prose, check.messages)]
    blocks += [f"Note: {prose(note)}" for note in check.notes]
    blocks += map(plan_block, check.plans)
    blocks += map(entry_block, check.entries)
    return within(limit, blocks, "the rest of this check")
