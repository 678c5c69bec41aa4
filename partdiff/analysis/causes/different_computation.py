"""The sides compute different things here.

partdiff ran the few operators in which the two graphs differ, on the same inputs, and their
results differ. If that leaves operators on the host, it is a root cause, and no respelling can fix
it. Otherwise it is advice: the placement is the same, but the files are not one network.

Export both files again from one model. `partdiff verify` compares all of both, weights included.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from partdiff.analysis.causes import quantization
from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, distinct, nodes_of, remedies_for
from partdiff.analysis.diagnosis.knowledge import Counterpart
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import reason_for, sentence, stay
from partdiff.analysis.wording.formula import formula


def _counterpart(blocker: Blocker) -> Counterpart | None:
    found = (blocker.diagnosis.places.counterpart_at(node) for node in blocker.suspects)
    return next((each for each in found if each and each.pair.status == "different"), None)


def _contrast(diagnosis: Diagnosis, counterpart: Counterpart) -> str:
    assert diagnosis.view is not None
    ours = formula(diagnosis.side.snapshot, counterpart.ours, named=True)
    theirs = formula(diagnosis.view.other.snapshot, counterpart.theirs, named=True)
    if not counterpart.theirs.nodes:
        return f"This side computes {ours}, which {diagnosis.other_label} does not"
    if not counterpart.ours.nodes:
        return f"This side lacks the {theirs} of {diagnosis.other_label}"
    if ours == theirs:
        return f"The {ours} here is not the one in {diagnosis.other_label}"
    return f"This side computes {ours} where {diagnosis.other_label} computes {theirs}"


def _evidence(counterparts: Sequence[Counterpart]) -> str:
    pair = max((counterpart.pair for counterpart in counterparts), key=lambda pair: pair.error or 0)
    when = f" when {pair.witness}" if pair.witness else ""
    if pair.reason or pair.error is None:
        return f"Run side by side, they differ: {pair.reason}{when}."
    return f"Run side by side, they differ by up to {pair.error:.2g} of the largest value{when}."


def claim(blocker: Blocker) -> Hashable | None:
    counterpart = None if blocker.outcome == "accepted" else _counterpart(blocker)
    if counterpart is None or quantization.schemes_differ(blocker.diagnosis):
        return None
    return _contrast(blocker.diagnosis, counterpart)


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    counterparts = list(dict.fromkeys(filter(None, map(_counterpart, blockers))))
    own = [
        node for counterpart in counterparts for node in diagnosis.places.nodes_in(counterpart.ours)
    ]
    nodes = distinct(own + nodes_of(blockers))
    host = [node for node in nodes if not diagnosis.side.supported(node)]
    attempt = next((blocker.attempt for blocker in blockers if blocker.attempt), None)
    effect = stay(host) if host else "it gets a region of its own"
    return diagnosis.finding(
        CAUSE.code,
        nodes,
        "unknown",
        f"{_contrast(diagnosis, counterparts[0])}. {_evidence(counterparts)} "
        + sentence(f"{effect}: {reason_for(attempt)}" if attempt else effect),
        check=attempt,
        help="if the files should be one network, export both again; if not, this side needs "
        "an operator that the backend supports",
        remedies=remedies_for(blockers),
        fragments=diagnosis.side_by_side(counterparts[0]),
    )


def elsewhere(diagnosis: Diagnosis, told: Sequence[Finding]) -> Iterator[Finding]:
    """The differences that move nothing on either side."""
    view = diagnosis.view
    if view is None or view.unrelated or quantization.schemes_differ(diagnosis):
        return
    sides = {view.side.name: view.side, view.other.name: view.other}
    blamed = {
        (f.side, sides[f.side][n].origin) for f in told if f.code == CAUSE.code for n in f.node_ids
    }
    counterparts = [
        counterpart
        for counterpart in diagnosis.known.counterparts
        if counterpart.pair.status == "different"
        if not any((view.side.name, node) in blamed for node in counterpart.ours.nodes)
        if not any((view.other.name, node) in blamed for node in counterpart.theirs.nodes)
    ]
    by_contrast: dict[str, list[Counterpart]] = {}
    for counterpart in counterparts:
        by_contrast.setdefault(_contrast(diagnosis, counterpart), []).append(counterpart)
    for contrast, alike in by_contrast.items():
        own = [
            node for counterpart in alike for node in diagnosis.places.nodes_in(counterpart.ours)
        ]
        places = {counterpart.ours.output.node for counterpart in alike}
        yield diagnosis.finding(
            CAUSE.code,
            own or [node for node in view.side.graph.nodes if node.origin in places],
            "unknown",
            f"{contrast}. {_evidence(alike)}",
            role="advice",
            help="`partdiff verify` compares the two files throughout",
            fragments=diagnosis.side_by_side(alike[0]),
            proof="comparison",
        )


CAUSE = Cause("different-computation", __doc__, claim, describe)
