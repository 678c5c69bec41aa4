"""The pass timeline, with the sides in step."""

from __future__ import annotations

import difflib
from collections import Counter
from dataclasses import dataclass

from partdiff.analysis.results import Report
from partdiff.snapshot import INPUT, PassRecord, Snapshot


@dataclass
class PassRow:
    name: str
    effects: list[str]
    """One for each side; empty where the pass changed no operator."""

    @property
    def differs(self) -> bool:
        return len(set(self.effects)) > 1


def timeline(report: Report) -> list[PassRow]:
    snapshots = [side.snapshot for side in report.sides]
    if not any(snapshot.imported for snapshot in snapshots):
        return []
    lists = [[r for r in snapshot.passes if r.name != "InferType"] for snapshot in snapshots]
    rows = [PassRow("import", _imports(snapshots))]
    if len(lists) == 1:
        return rows + [PassRow(_name(record), [_effect(record)]) for record in lists[0]]
    left, right = lists
    names = [[record.name for record in records] for records in lists]
    matcher = difflib.SequenceMatcher(None, names[0], names[1], autojunk=False)
    for kind, start, stop, their_start, their_stop in matcher.get_opcodes():
        ours, theirs = left[start:stop], right[their_start:their_stop]
        if kind == "equal":
            pairs = zip(ours, theirs, strict=True)
            rows += [PassRow(_name(a), [_effect(a), _effect(b)]) for a, b in pairs]
        else:
            rows += [PassRow(_name(a), [_effect(a), "not run"]) for a in ours]
            rows += [PassRow(_name(b), ["not run", _effect(b)]) for b in theirs]
    return rows


def _name(record: PassRecord) -> str:
    return f"--before {record.name}" if record.by_user else record.name


def _effect(record: PassRecord) -> str:
    if record.skipped:
        return "skipped" + (f" (needs level {record.needs_level})" if record.needs_level else "")
    parts = [f"+{number} {op}" for op, number in sorted(record.added.items())]
    parts += [f"-{number} {op}" for op, number in sorted(record.removed.items())]
    parts += [f"{number} to {layout}" for layout, number in sorted(record.relaid.items())]
    return ", ".join(parts)


def _imports(snapshots: list[Snapshot]) -> list[str]:
    """For two sides, only what each has more of."""
    counts = [
        Counter(
            f"{node.op} {node.layout}".strip()
            for node in (snapshot.imported.nodes if snapshot.imported else ())
            if node.op != INPUT
        )
        for snapshot in snapshots
    ]
    if len(counts) == 2:
        counts = [counts[0] - counts[1], counts[1] - counts[0]]
    return [", ".join(f"{number} {op}" for op, number in sorted(side.items())) for side in counts]
