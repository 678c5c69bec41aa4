"""One computation is spelled with different operators, and the backend takes only one spelling.

TVM's TensorFlow importer writes a bias as add, and its ONNX importer as nn.bias_add. A global
average is a mean in one file and a pool in the other. A frozen graph may pad explicitly where ONNX
pads inside the convolution. Relax's importers lower some operators straight to call_tir, which no
pattern can match.

The fix that is tried rewrites the operator into the other spelling.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from partdiff.analysis.blame import maker
from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, nodes_of, remedies_for
from partdiff.analysis.english import listing, sentence, spelling, stay, verdict
from partdiff.analysis.results import Finding
from partdiff.snapshot import Aspect, Node, ops


class _Respelling(NamedTuple):
    node: Node
    theirs: str


def _spelt_otherwise(diagnosis: Diagnosis, node: Node) -> _Respelling | None:
    partners = diagnosis.view.partners(node) if diagnosis.view else []
    theirs = list(dict.fromkeys(map(spelling, partners)))
    if partners and ops.bare(node.op) not in {ops.bare(partner.op) for partner in partners}:
        return _Respelling(node, listing(theirs))
    if diagnosis.view and not partners and ops.family(node) == "pad":
        readers = [
            p for r in diagnosis.side.outline.readers(node) for p in diagnosis.view.partners(r)
        ]
        if any(any(reader.attrs.get("padding") or ()) for reader in readers):
            return _Respelling(node, f"the padding of {readers[0].op}")
    return _Respelling(node, "") if node.attrs.get("computes") else None


def _respelling(blocker: Blocker) -> _Respelling | None:
    diagnosis, attempt, neighbour = blocker.diagnosis, blocker.attempt, blocker.neighbour
    if blocker.outcome == "accepted" or (
        attempt and attempt.aspect is Aspect.ARITY and blocker.partners
    ):
        return None
    if any(len(refusal.covers) > 1 for refusal in blocker.refusals):
        return None  # a pattern matched this spelling, and its check then refused the whole
    for node in blocker.suspects:
        if found := _spelt_otherwise(diagnosis, node):
            return found
    if attempt and attempt.outcome == "unmatched" and neighbour and not diagnosis.view:
        for wanted in attempt.choices:
            if wanted != neighbour.op and ops.family_of(wanted) == ops.family(neighbour):
                return _Respelling(neighbour, wanted)
    return None


def claim(blocker: Blocker) -> Hashable | None:
    found = _respelling(blocker)
    if found is None:
        return None
    several = len(blocker.partners) > 1 or (
        blocker.diagnosis.view is not None and found.node.id in blocker.diagnosis.view.ours.respelt
    )
    return (None if several else spelling(found.node)), found.theirs


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    found = [each for each in map(_respelling, blockers) if each]
    node, theirs = found[0]
    ours = listing(dict.fromkeys(spelling(each.node) for each in found))
    if not theirs:
        message = (
            f"The importer lowered {ops.meaning(node)} to {node.op}, which no pattern matches."
        )
    elif diagnosis.view:
        message = f"What is {theirs} in {diagnosis.other_label} is {ours} here."
    else:
        message = f"The backend expects {theirs} where this model has {ours}."
    host = [each for each in nodes_of(blockers) if each.region is None]
    effect = sentence(f"so {stay(host)}") if host else "so it gets a region of its own."
    attempt = next((blocker.attempt for blocker in blockers if blocker.attempt), None)
    nodes = [each.node for each in found] + nodes_of(blockers)
    return diagnosis.finding(
        CAUSE.code,
        list({each.id: each for each in nodes}.values()),
        maker(diagnosis.side, node, diagnosis.view.partners(node) if diagnosis.view else []),
        f"{message[:-1]}, {effect}",
        check=attempt,
        evidence="" if attempt else "inferred",
        notes=[verdict(attempt)] if attempt else [],
        help=f"spell it as {theirs}" if theirs else "",
        remedies=remedies_for(blockers + [Blocker(diagnosis, each.node) for each in found]),
    )


CAUSE = Cause("op-spelling", __doc__, claim, describe)
