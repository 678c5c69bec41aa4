"""An external operator is not marked opaque.

An operator that a plugin registers for an external code generator has no compute or schedule in
TVM. If its fusion pattern is elementwise or the like, FuseOps may fuse it with its neighbours
wherever it is not inside a region, and compilation then fails far from the cause.

Register it with relay.op.register_pattern(NAME, relay.op.OpPattern.OPAQUE).
"""

from __future__ import annotations

from collections.abc import Iterator

from partdiff.analysis.diagnosis import Cause, Diagnosis
from partdiff.analysis.results import Finding


def survey(diagnosis: Diagnosis) -> Iterator[Finding]:
    for op, pattern in sorted(diagnosis.side.snapshot.custom_ops.items()):
        if pattern != "opaque":
            effect = "will fail on it" if pattern == "unset" else "may fuse it with its neighbours"
            yield diagnosis.finding(
                CAUSE.code,
                [node for node in diagnosis.side.graph.nodes if node.op == op],
                "configuration",
                f"The fusion pattern of {op} is {pattern}, not opaque, so FuseOps {effect}.",
                role="advice",
                help=f"relay.op.register_pattern({op!r}, relay.op.OpPattern.OPAQUE)",
            )


CAUSE = Cause("fusable-external-op", __doc__, survey=survey)
