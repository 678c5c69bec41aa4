"""A pass of the pipeline did not run at this optimisation level.

TVM silently leaves out each pass whose level is above that of the surrounding PassContext. A plain
call of partition_for_* gets level 2, and ConvertLayout needs 3, so partition_for_tensorrt does not
convert an NHWC model although it lists the pass.

This is a root cause when the skipped pass asks for the very layout that the backend then missed,
or when a re-run at the higher level offloads more. Call the pipeline inside
tvm.transform.PassContext(opt_level=3).
"""

from __future__ import annotations

from collections.abc import Iterator

from partdiff.analysis.causes import layout_mismatch
from partdiff.analysis.diagnosis import Cause, Diagnosis
from partdiff.analysis.english import listing
from partdiff.analysis.results import Finding
from partdiff.snapshot import Level, PassRecord, Snapshot


def skipped_passes(snapshot: Snapshot) -> list[PassRecord]:
    """Those that the caller's level decides on, rather than a context of the pipeline's own."""
    level = snapshot.settings.opt_level
    return [r for r in snapshot.passes if r.needs_level is not None and r.skipped_at == level]


def finding_for(
    diagnosis: Diagnosis, records: list[PassRecord], effect: str, nodes: list[int]
) -> Finding:
    level = max(record.needs_level or 0 for record in records)
    names = listing(dict.fromkeys(record.name for record in records))
    return diagnosis.finding(
        CAUSE.code,
        [diagnosis.side[node] for node in nodes],
        "configuration",
        f"The pipeline skipped {names}, which needs optimisation level {level}, "
        f"at level {records[0].skipped_at}. {effect}",
        help=f"call the pipeline inside tvm.transform.PassContext(opt_level={level})",
        remedies=[Level(level)],
    )


def survey(diagnosis: Diagnosis) -> Iterator[Finding]:
    for record in skipped_passes(diagnosis.side.snapshot):
        cured = [
            f for f in diagnosis.findings if f.role == "root" and _would_cure(diagnosis, record, f)
        ]
        if cured and cured[0].check:
            for finding in cured:
                finding.role = "consequence"
            layouts = f"{cured[0].check.observed} layout to {cured[0].check.required}"
            nodes = [node for finding in cured for node in finding.node_ids]
            yield finding_for(diagnosis, [record], f"It would have converted the {layouts}.", nodes)


def _would_cure(diagnosis: Diagnosis, record: PassRecord, finding: Finding) -> bool:
    if finding.code != layout_mismatch.CAUSE.code or finding.check is None:
        return False
    asked = {
        layout for n in finding.node_ids for layout in record.converts.get(diagnosis.side[n].op, ())
    }
    return bool(asked.intersection(finding.check.choices))


CAUSE = Cause("pass-skipped", __doc__, survey=survey)
