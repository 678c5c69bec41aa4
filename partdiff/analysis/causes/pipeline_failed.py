"""The pipeline raised, crashed or timed out.

The finding gives the stage, the pass that was running and TVM's own message. Where the backend
knows which construct brings the failure about, it names that and says how to avoid it. All that
was known before the failure is still in the report, and the exit status is 2.

Several of TVM's pipelines assume NCHW and fail on a TensorFlow graph, so converting the layout
first is tried. After a time-out, raise --timeout. --verbose shows the whole traceback.
"""

from __future__ import annotations

from collections.abc import Iterator

from partdiff import catalog
from partdiff.analysis.diagnosis import Cause, Diagnosis
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import sentence
from partdiff.snapshot import Failure, Remedy

_ENDINGS = {"failed": "raised an error", "crashed": "crashed", "timeout": "timed out"}
_STAGES = {"import": "The import", "before": "A --before step", "partition": "The pipeline"}
_MAKERS = {"import": "importer", "before": "configuration", "partition": "backend"}


def survey(diagnosis: Diagnosis) -> Iterator[Finding]:
    snapshot = diagnosis.side.snapshot
    failure = snapshot.failure
    if failure is None:
        return
    during = f" in {failure.pass_name}" if failure.pass_name else ""
    place = f" ({failure.location})" if failure.location else ""
    message = (
        f"{_STAGES.get(failure.stage, 'The worker')} {_ENDINGS[snapshot.status]}{during}{place}"
    )
    timed_out = snapshot.status == "timeout"
    finding = diagnosis.finding(
        CAUSE.code,
        [],
        f"pass:{failure.pass_name}" if during else _MAKERS.get(failure.stage, "unknown"),
        " ".join(
            sentence(part) for part in (f"{message}: {failure.cause}", failure.trigger) if part
        ),
        help="raise --timeout" if timed_out else "--verbose shows all that was printed",
        remedies=[] if timed_out else _remedies(diagnosis, failure),
    )
    finding.nodes = list(map(diagnosis.side.short, failure.names))
    yield finding


def _remedies(diagnosis: Diagnosis, failure: Failure) -> list[Remedy]:
    """Replacements come last: between two frontends, many fragments differ harmlessly."""
    known, side = diagnosis.known, diagnosis.side
    local: list[Remedy] = [r.replacement for r in known.counterparts if r.replacement]
    local += known.identities.values()
    if failure.remedies or failure.stage != "partition":
        return [*failure.remedies, *local]
    whole = catalog.steps_after_failure(side.snapshot.settings.engine, side.graph)
    return whole + local if failure.names else whole or local


CAUSE = Cause("pipeline-failed", __doc__, survey=survey, removable=True)
