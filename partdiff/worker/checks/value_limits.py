"""The words for breaking a limit. The DPU model and rules files share them."""

from __future__ import annotations

from typing import Any, Optional

from partdiff.snapshot import RuleVerdict
from partdiff.snapshot.limit import Limit, show


def exactly(*choices: Any) -> Limit:
    return Limit(one_of=choices)


def refusal(subject: str, observed: Any, required: Any, noun: str = "") -> RuleVerdict:
    """`noun` is what the reason calls the subject. The caller adds the rule and the evidence."""
    seen = show(observed)
    reason = f"{noun or subject} is {seen}, needs {required}"
    found = RuleVerdict("refused", "unknown", "", reason, subject, seen, str(required))
    if isinstance(required, Limit):
        found.limit, found.choices = required, list(map(show, required.one_of))
    return found


def broken(subject: str, value: Any, limit: Limit, noun: str = "") -> Optional[RuleVerdict]:
    return None if limit.admits(value) else refusal(subject, value, limit, noun)
