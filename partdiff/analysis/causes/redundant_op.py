"""These operators change nothing, and they cut a region.

Exporters leave reshapes to the same shape, casts and transposes that undo each other, and the
like. If the backend does not take them, they stay on the host in the middle of the network.
partdiff ran them on inputs that reach each of their branches, zeros included, and got the input
back each time.

The fix drops them. With --no-fixes nothing is run, so they are reported under another code.
"""

from __future__ import annotations

from collections.abc import Hashable

from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, nodes_of, remedies_for
from partdiff.analysis.diagnosis.blame import maker
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import reason_for, sentence
from partdiff.analysis.wording.formula import formula, lines
from partdiff.snapshot import Graph
from partdiff.snapshot.fragments import Fragment


def _identity(blocker: Blocker) -> Fragment | None:
    if blocker.outcome == "accepted":
        return None
    found = next(filter(None, map(blocker.diagnosis.places.identity_at, blocker.suspects)), None)
    harmless = all(node.id in blocker.diagnosis.side.at_edge for node in blocker.suspects)
    return None if harmless or _is_part_of_more(blocker) else found


def _is_part_of_more(blocker: Blocker) -> bool:
    """Then dropping it would fix nothing: the rest of its fragment is refused too."""
    diagnosis = blocker.diagnosis
    counterpart = diagnosis.places.counterpart_at(blocker.node)
    nodes = diagnosis.places.nodes_in(counterpart.ours) if counterpart else []
    return any(not (diagnosis.side.supported(n) or diagnosis.places.identity_at(n)) for n in nodes)


def claim(blocker: Blocker) -> Hashable | None:
    found = _identity(blocker)
    return found and formula(blocker.diagnosis.side.snapshot, found)


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    side = diagnosis.side
    fragments = list(dict.fromkeys(filter(None, map(_identity, blockers))))
    own = [node for fragment in fragments for node in diagnosis.places.nodes_in(fragment)]
    first = fragments[0]
    kind = (side.snapshot.imported or Graph()).nodes[first.output.node].outputs[first.output.index]
    written = formula(side.snapshot, first)
    places = f", in {len(fragments)} places" if fragments[1:] else ""
    attempt = next((blocker.attempt for blocker in blockers if blocker.attempt), None)
    why = f"it stays on the host: {reason_for(attempt)}" if attempt else "it cuts a region"
    return diagnosis.finding(
        CAUSE.code,
        own + nodes_of(blockers),
        maker(side, own[0], []) if own else "unknown",
        sentence(f"this changes nothing: {written} ({kind} in and out{places}). {sentence(why)}"),
        check=attempt,
        help="remove it from the model",
        remedies=[*(diagnosis.known.identities[f] for f in fragments), *remedies_for(blockers)],
        fragments=(lines(side.snapshot, first), []),
    )


CAUSE = Cause(
    "redundant-op", __doc__, claim, describe, removable=True, minor=True, helps_by_remedy=True
)
