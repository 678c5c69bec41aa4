"""An operator that --stand-in made opaque is on the host because TVM cannot import it."""

from __future__ import annotations

from collections.abc import Hashable

from partdiff.analysis.causes import unsupported_op
from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, nodes_of
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import listing


def claim(blocker: Blocker) -> Hashable | None:
    stood_in = set(blocker.node.names) & set(blocker.diagnosis.side.snapshot.stand_ins)
    return True if stood_in and blocker.gap is None else None


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    nodes = nodes_of(blockers)
    operators = listing(dict.fromkeys(node.source_op or "an operator" for node in nodes))
    return diagnosis.finding(
        unsupported_op.CAUSE.code,
        nodes,
        "importer",
        f"TVM cannot import {operators} as written here, so a stand-in is on the host instead.",
        help="export the model without it, or register a converter for it with --plugin",
    )


CLAIM = Cause("", __doc__, claim, describe)
