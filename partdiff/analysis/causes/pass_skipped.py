"""A pass of the pipeline did not run at this optimisation level.

TVM silently leaves out each pass whose level is above that of the surrounding PassContext. A plain
call of partition_for_* gets level 2, and ConvertLayout needs 3, so partition_for_tensorrt does not
convert an NHWC model although it lists the pass.

This is a root cause when the skipped pass asks for the very layout that the backend then missed,
unless a re-run at the higher level refutes that. Call the pipeline inside
tvm.transform.PassContext(opt_level=3).
"""

from __future__ import annotations

from collections.abc import Iterator

from partdiff.analysis.diagnosis import Cause, Diagnosis
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import listing
from partdiff.snapshot import Aspect, Level, Node, PassRecord, RuleVerdict, Snapshot


def skipped_passes(snapshot: Snapshot) -> list[PassRecord]:
    """Those that the caller's level decides on, rather than a context of the pipeline's own."""
    level = snapshot.settings.opt_level
    return [r for r in snapshot.passes if r.needs_level is not None and r.skipped_at == level]


def converting(diagnosis: Diagnosis, nodes: list[Node], refusal: RuleVerdict) -> PassRecord | None:
    """The skipped pass that asks for the very layout which a check then missed."""
    if refusal.aspect not in (Aspect.LAYOUT, Aspect.KERNEL_LAYOUT):
        return None
    if any((CAUSE.code, node.id) in diagnosis.known.refuted for node in nodes):
        return None
    for record in skipped_passes(diagnosis.side.snapshot):
        if any({*record.converts.get(node.op, ())} & {*refusal.choices} for node in nodes):
            return record
    return None


def finding_for(
    diagnosis: Diagnosis, records: list[PassRecord], effect: str, nodes: list[Node]
) -> Finding:
    level = max(record.needs_level or 0 for record in records)
    names = listing(dict.fromkeys(record.name for record in records))
    return diagnosis.finding(
        CAUSE.code,
        nodes,
        "configuration",
        f"The pipeline skipped {names}, which needs optimisation level {level}, "
        f"at level {records[0].skipped_at}. {effect}",
        help=f"call the pipeline inside tvm.transform.PassContext(opt_level={level})",
        remedies=[Level(level)],
    )


def survey(diagnosis: Diagnosis) -> Iterator[Finding]:
    missed: dict[str, tuple[PassRecord, RuleVerdict, list[Node]]] = {}
    for finding in diagnosis.findings:
        nodes = [diagnosis.side[node] for node in finding.node_ids]
        if finding.check and (record := converting(diagnosis, nodes, finding.check)):
            missed.setdefault(record.name, (record, finding.check, []))[2].extend(nodes)
    for record, check, nodes in missed.values():
        effect = f"That pass asks for {check.required}, and this model is {check.observed}."
        yield finding_for(diagnosis, [record], effect, nodes)


def suspect(diagnosis: Diagnosis) -> Finding | None:
    """With no other side to go by, a higher level that helps shows that the passes mattered."""
    records = skipped_passes(diagnosis.side.snapshot)
    return finding_for(diagnosis, records, "At that level it does better.", []) if records else None


CAUSE = Cause(
    "pass-skipped",
    __doc__,
    survey=survey,
    removable=True,
    refutable="always",
    suspect=suspect,
    helps_by_remedy=True,
)
