"""Derives a replacement from two equal fragments, of which the other model's is placed better.

The old side is the worse model's fragment. The new side is the better model's, in the worse one's
layout and with its weights, so that the step no longer needs the other model.
"""

from __future__ import annotations

from typing import Any, List, Sequence

from partdiff.catalog.engine import OperatorStyle
from partdiff.rewrites.replacement import on_graph
from partdiff.rewrites.replacement.syntax import Replacement
from partdiff.rewrites.replacement.writing import FragmentTree, NotWritableError, OldSideText
from partdiff.snapshot import INPUT
from partdiff.snapshot.fragments import Fragment, FragmentPair
from partdiff.worker.numerics.derived_replacements.constants import ConstantMapper, in_place
from partdiff.worker.numerics.derived_replacements.new_side import NewSideText
from partdiff.worker.numerics.derived_replacements.terms import Term, TermWriter
from partdiff.worker.numerics.program import NotRunnableError, Program
from partdiff.worker.numerics.weights import Loan


def derive_replacements(
    worse: Program,
    better: Program,
    pairs: Sequence[FragmentPair],
    worse_is_left: bool,
    style: OperatorStyle,
) -> List[str]:
    """A step's argument for each pair; empty where none can be written."""
    ours, theirs = on_graph.values(worse.graph), on_graph.values(better.graph)
    found = []
    for pair in pairs:
        own, other = (pair.left, pair.right) if worse_is_left else (pair.right, pair.left)
        try:
            own = _with_distinct_inputs(worse, own, other)
            lent: Any = (
                {} if pair.own_weights else Loan(worse, better, FragmentPair(own, other)).arrays
            )
            old = OldSideText(
                FragmentTree(worse.graph, own, ours), lambda value: in_place(worse, value)
            )
            constants = ConstantMapper(old, worse, better, pair.own_weights)
            new = NewSideText(
                FragmentTree(better.graph, other, theirs), constants, TermWriter(style)
            )
            with better.with_constants(lent):
                found.append(str(_replacement(old, new, pair, worse_is_left)))
        except (NotWritableError, NotRunnableError):
            found.append("")
    return found


def _with_distinct_inputs(program: Program, own: Fragment, other: Fragment) -> Fragment:
    """Two inputs may hold one tensor. What leads from one to the other is then part of the old
    side, which would otherwise match any two tensors."""
    inputs, nodes = list(own.inputs), set(own.nodes)
    for at, port in enumerate(own.inputs):
        twins = [
            each for each, theirs in zip(own.inputs, other.inputs) if theirs == other.inputs[at]
        ]
        inputs[at] = min(twins, key=lambda each: each.node)
        if program.type(port) != program.type(inputs[at]):
            raise NotWritableError
        pending = [port]
        while pending:
            node = program.graph.nodes[(last := pending.pop()).node]
            if last != inputs[at] and node.id not in nodes:
                if node.id <= inputs[at].node or node.op == INPUT:
                    raise NotWritableError
                nodes.add(node.id)
                pending += program.reads(node)
    return Fragment(tuple(inputs), own.output, tuple(sorted(nodes)))


def _replacement(
    old: OldSideText, new: NewSideText, pair: FragmentPair, worse_is_left: bool
) -> Replacement:
    terms, constants = new.terms, new.constants
    for at, (given, wanted) in enumerate(zip(old.part.inputs, new.part.inputs)):
        if new.part.reads[wanted] and not old.part.reads[given]:
            raise NotWritableError
        axes = pair.input_axes[at] if pair.input_axes else ()
        term = Term(old.names[given], given.shape)
        new.held.setdefault(wanted, terms.carried(term, axes, wanted.shape, worse_is_left))
    result = terms.carried(new.build(), pair.output_axes, old.part.root.shape, not worse_is_left)
    text = terms.whole(terms.settled(result))
    if text == old.text:  # they differ in their layouts alone
        raise NotWritableError
    any_shape = old.part.elementwise and new.part.elementwise
    any_shape = any_shape and not (terms.moved or old.named or constants.literal)
    return Replacement(old.text, text, " and ".join(old.guards(any_shape) + constants.guards()))
