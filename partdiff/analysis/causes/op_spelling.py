"""One computation is written with different operators, and the backend takes only one of the ways.

TVM's TensorFlow importer writes a bias as add, and its ONNX importer as nn.bias_add. One exporter
writes a sigmoid as 1 / (1 + exp(-x)), and another a 1x1 convolution as a matrix product. Relax's
importers lower some operators straight to call_tir, which no pattern can match.

partdiff says this only if it ran both fragments and they were equal, or if they are in its list of
equal spellings. The fix puts the spelling that the backend takes in place of the other.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from partdiff.analysis.diagnosis import Blocker, Cause, Diagnosis, nodes_of, remedies_for
from partdiff.analysis.diagnosis.blame import maker
from partdiff.analysis.diagnosis.knowledge import Counterpart
from partdiff.analysis.placed import attempt_of
from partdiff.analysis.results import Finding
from partdiff.analysis.wording.english import reason_for, sentence, spelling, stay
from partdiff.analysis.wording.formula import NOTHING, formula
from partdiff.catalog import step
from partdiff.catalog.spellings import spelling_at, spellings
from partdiff.rewrites.replacement import words
from partdiff.snapshot import Aspect, Graph, Node, SetOption, Step, ops
from partdiff.snapshot.fragments import Fragment

_SYNONYMS = (
    {"add", "bias_add"},
    {"mean", "global_avg_pool2d"},
    {"reshape", "squeeze", "expand_dims", "batch_flatten", "flatten"},
)


class _Respelling(NamedTuple):
    ours: str
    theirs: str
    nodes: list[Node]
    counterpart: Counterpart | None = None
    name: str = ""
    """Of a well-known function that is spelled out, such as "LayerNorm"."""


def _synonyms(first: str, second: str) -> bool:
    pair = {ops.bare(first), ops.bare(second)}
    return len(pair) == 2 and any(pair <= each for each in _SYNONYMS)


def _tested(diagnosis: Diagnosis, counterpart: Counterpart) -> _Respelling | None:
    assert diagnosis.view is not None
    ours, theirs = diagnosis.side.snapshot, diagnosis.view.other.snapshot

    def computing(graph: Graph | None, fragment: Fragment) -> list[str]:
        nodes = [(graph or Graph()).nodes[number] for number in fragment.nodes]
        return [node.op for node in nodes if ops.family(node) != "transpose"]

    if computing(ours.imported, counterpart.ours) == computing(theirs.imported, counterpart.theirs):
        return None  # the same operators: their attributes or their layout are what differs
    written = formula(ours, counterpart.ours), formula(theirs, counterpart.theirs)
    return _Respelling(*written, diagnosis.places.nodes_in(counterpart.ours), counterpart)


def _listed(diagnosis: Diagnosis, node: Node) -> _Respelling | None:
    side, view, engine = diagnosis.side, diagnosis.view, diagnosis.side.snapshot.settings.engine
    partners = view.partners(node) if view else []
    if len(partners) == 1 and _synonyms(node.op, partners[0].op):
        return _Respelling(spelling(node), spelling(partners[0]), [node])
    if view and not partners and ops.family(node) == "pad":
        readers = [p for r in side.outline.readers(node) for p in view.partners(r)]
        zeros = node.inputs[-1].value in (0, None) and node.attrs.get("pad_mode") != "reflect"
        padded = [r for r in readers if ops.is_layer(r) and any(r.attrs.get("padding") or ())]
        if zeros and padded:
            return _Respelling(spelling(node), f"the padding of {padded[0].op}", [node])
    if known := spelling_at(engine, side.graph, node):
        nodes = [side[number] for number in known.fragment.nodes]
        for partner in partners if view else ():
            other = view and spelling_at(engine, view.other.graph, partner)
            alike = other and (other.name, other.parameters) == (known.name, known.parameters)
            if other and alike and other.formula != known.formula:
                return _Respelling(known.formula, other.formula, nodes)
        usual = next(each.forms[:1] for each in spellings(engine) if each.name == known.name)
        operators = words.operators(usual[0].partition(" if ")[0]) if usual else []
        if not view and len(operators) == 1 and len(nodes) > 1 and "(" in usual[0]:
            return _Respelling(known.formula, operators[0], nodes, name=known.name)
    return _Respelling(spelling(node), "", [node]) if node.attrs.get("computes") else None


def _only_needs_a_setting(blocker: Blocker) -> bool:
    """Whether its check names a setting, and the backend has a rule for the operators around it."""
    side, whole = blocker.diagnosis.side, blocker.composite
    remedies = [remedy for refusal in blocker.refusals for remedy in refusal.remedies]
    lacks_a_rule = whole and any(attempt_of(side[n], "no-rule") for n in whole.fragment.nodes)
    return any(isinstance(remedy, SetOption) for remedy in remedies) and not lacks_a_rule


def _respelling(blocker: Blocker) -> _Respelling | None:
    diagnosis, attempt, neighbour = blocker.diagnosis, blocker.attempt, blocker.neighbour
    if blocker.outcome == "accepted" or (CAUSE.code, blocker.node.id) in diagnosis.known.refuted:
        return None
    counterparts = [diagnosis.places.counterpart_at(node) for node in blocker.suspects]
    for counterpart in counterparts:
        if (
            counterpart
            and counterpart.pair.status == "equal"
            and (found := _tested(diagnosis, counterpart))
        ):
            return found
    if attempt and attempt.aspect is Aspect.ARITY and blocker.partners:
        return None
    if any(len(refusal.covers) > 1 for refusal in blocker.refusals):
        return None  # a pattern matched this spelling, and its check then refused the whole
    if not diagnosis.view and _only_needs_a_setting(blocker):
        return None
    for node, counterpart in zip(blocker.suspects, counterparts, strict=True):
        differs = counterpart is not None and counterpart.pair.status == "different"
        if not differs and (found := _listed(diagnosis, node)):
            return found
    if attempt and attempt.outcome == "unmatched" and neighbour and not diagnosis.view:
        for wanted in (each for each in attempt.choices if _synonyms(each, neighbour.op)):
            return _Respelling(spelling(neighbour), wanted, [neighbour])
    return None


def claim(blocker: Blocker) -> Hashable | None:
    found = _respelling(blocker)
    return found and found[:2]


def describe(diagnosis: Diagnosis, blockers: list[Blocker]) -> Finding:
    found = [each for each in map(_respelling, blockers) if each]
    ours, theirs, own, counterpart, name = found[0]
    if not theirs:
        message = (
            f"TVM's importer lowered {ops.meaning(own[0])} to a kernel that no pattern matches."
        )
    elif name:
        message = f"{name} is written as {ours} here, and not as the one operator {theirs}."
    elif not diagnosis.view:
        message = f"What the backend knows as {theirs} is written as {ours} here."
    elif not own:
        message = f"This side needs no operator where {diagnosis.other_label} has {theirs}."
    elif theirs == NOTHING:
        message = f"{diagnosis.other_label} needs no operator where this side has {ours}."
    else:
        message = f"What is {theirs} in {diagnosis.other_label} is written as {ours} here."
    spelt = [node for each in found for node in each.nodes]
    nodes = list({node.id: node for node in spelt + nodes_of(blockers)}.values())
    host = [node for node in nodes if not diagnosis.side.supported(node)]
    attempt = next((blocker.attempt for blocker in blockers if blocker.attempt), None)
    effect = stay(host) if host else "it gets a region of its own"
    replacements = [each.counterpart.replacement for each in found if each.counterpart]
    others = remedies_for(blockers + [Blocker(diagnosis, node) for node in spelt])
    if replacements and all(replacements):  # a listed spelling would only get in their way
        others = [r for r in others if not (isinstance(r, Step) and r.name == step.NAME)]
    first = max(
        nodes, key=lambda n: (bool(n.attrs.get("computes")), not diagnosis.side.supported(n))
    )
    return diagnosis.finding(
        CAUSE.code,
        nodes,
        maker(diagnosis.side, first, diagnosis.view.partners(first) if diagnosis.view else []),
        f"{message} {sentence(f'{effect}: {reason_for(attempt)}' if attempt else effect)}",
        check=attempt,
        evidence="" if attempt else "inferred",
        notes=["the two were run side by side, and are equal"] if counterpart else [],
        help=f"write it as {theirs}"
        if theirs
        else "rewrite the kernel as an operator before partitioning",
        remedies=[
            *filter(None, replacements),
            *others,
        ],
        fragments=diagnosis.side_by_side(counterpart) if counterpart else None,
    )


CAUSE = Cause(
    "op-spelling", __doc__, claim, describe, refutable="without a reference", helps_by_remedy=True
)
