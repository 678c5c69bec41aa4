"""Several operators that are one well-known function, such as SiLU, make one finding."""

from __future__ import annotations

from collections.abc import Hashable

from partdiff.analysis.causes import pattern_miss, rejected_by_check, unsupported_op
from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, nodes_of, remedies_for
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import count, reason_for

_CODES = {
    "no-rule": unsupported_op.CAUSE.code,
    "refused": rejected_by_check.CAUSE.code,
    "unmatched": pattern_miss.CAUSE.code,
}


def claim(blocker: Blocker) -> Hashable | None:
    known = blocker.composite if blocker.outcome in _CODES else None
    return known and known.name


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    instances = {each.fragment: each for each in (b.composite for b in blockers) if each}
    known = next(iter(instances.values()))
    first = min(blockers, key=lambda blocker: list(_CODES).index(blocker.outcome))
    reasons = list(dict.fromkeys(reason_for(b.attempt) for b in (first, *blockers) if b.attempt))
    whole = all(diagnosis.side[n].region is None for each in instances for n in each.nodes)
    return diagnosis.finding(
        _CODES[first.outcome],
        nodes_of(blockers),
        "backend" if first.outcome == "no-rule" else "unknown",
        f"{known.name}, written as {known.formula}, stays {'' if whole else 'partly '}on the host "
        f"in {count(len(instances), 'place')}: {reasons[0]}.",
        check=first.attempt,
        notes=[f"also, {reason}" for reason in reasons[1:]],
        help=f"add support for {known.name} to the backend, or leave it on the host",
        last_resort=f"add support for {known.name} to the backend, or replace it in the model "
        "with a function that the backend supports, which needs retraining",
        remedies=remedies_for(blockers),
    )


CLAIM = Cause("", __doc__, claim, describe)
