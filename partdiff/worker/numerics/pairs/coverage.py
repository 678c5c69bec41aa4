"""What the inputs must make happen inside a fragment before agreement on them means equality.

That is both sides of each branch, a tie for each comparison and ordering, zero under each
division, root and logarithm, and each row of a table that is not known to be the same.
"""

from __future__ import annotations

from typing import Any, Container, Dict, List, NamedTuple, Optional, Sequence, Set

import numpy as np

from partdiff.snapshot import Node, ops
from partdiff.snapshot.fragments import Fragment
from partdiff.worker.numerics import kinds, spelling
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.pairs.ranges import Range, Ranges, clip_bounds
from partdiff.worker.numerics.program import Program

HUGE = 3e38
"""A bound beyond this is a type's limit, and acts only on infinity."""
_SIGNS = {-1: "the lower side of", 0: "a tie in", 1: "the upper side of"}
_ZERO_UNDER = {"divide": 1, "sqrt": 0, "rsqrt": 0, "log": 0, "log2": 0, "log10": 0}


class InvalidInputError(Exception):
    """The model does not admit this input. TVM would read outside a table, or crash."""


class Branch(NamedTuple):
    """A place at which an operator acts by the sign of one operand minus something else."""

    operand: int
    other: Optional[int]
    """The operand that is subtracted. If None, `threshold` is."""
    threshold: float
    signs: Sequence[int]
    """Those that make a difference."""

    def gap(self, operands: Sequence[Array]) -> Any:
        subtracted = self.threshold if self.other is None else operands[self.other]
        with np.errstate(all="ignore"):
            first, second = np.asarray(operands[self.operand]), np.asarray(subtracted)
            return np.where(first == second, 0, first.astype(np.float64) - second)


def branches(program: Program, node: Node) -> List[Branch]:
    name = ops.meaning(node)
    if kinds.is_maximum_or_minimum(node):
        return [Branch(0, 1, 0, (-1, 1))]
    if not kinds.is_pointwise(node):
        return []
    if name in kinds.COMPARISONS:
        return [Branch(0, 1, 0, (-1, 0, 1))]
    if name in ("relu", "abs", "sign", "prelu", "leaky_relu", "leakyrelu"):
        return [Branch(0, None, 0, (-1, 1))]
    if ops.family(node) == "clip":
        bounds = [each for each in clip_bounds(program, node) if abs(each) < HUGE]
        return [Branch(0, None, bound, (-1, 1)) for bound in bounds]
    if name in _ZERO_UNDER and node.type.dtype.startswith("float"):
        return [Branch(_ZERO_UNDER[name], None, 0, (0,))]
    exponent = program.constant(node.id, 1) if name == "power" else None
    if exponent is not None and ((exponent < 0) | (exponent % 1 != 0)).any():
        return [Branch(0, None, 0, (0,))]
    return []


def table_rows(node: Node) -> int:
    """How many rows a lookup can choose from."""
    shape, axis = node.inputs[0].type.shape, node.attrs.get("axis")
    return (shape[axis] or 1) if isinstance(axis, int) else node.inputs[0].type.elements


def may_refuse(program: Program, node: Node) -> bool:
    """Whether some values of the right type are no valid operands for it."""
    divides = ops.meaning(node) in kinds.INTEGER_DIVISIONS and "int" in node.type.dtype
    return divides or is_lookup(program, node)


def require_valid(program: Program, node: Node, operands: Sequence[Array]) -> None:
    name = ops.meaning(node)
    if name in kinds.INTEGER_DIVISIONS and "int" in node.type.dtype and not operands[1].all():
        raise InvalidInputError
    if is_lookup(program, node) and node.attrs.get("mode") != "wrap":
        indices = operands[1]
        if indices.size and not 0 <= indices.min() <= indices.max() < table_rows(node):
            raise InvalidInputError


def is_lookup(program: Program, node: Node) -> bool:
    """Whether it picks rows by indices that depend on an input."""
    return (
        ops.meaning(node) in kinds.LOOKUPS
        and len(node.inputs) == 2
        and program.constant(node.id, 1) is None
    )


class Coverage:
    """Of one fragment, over all the inputs that it is run on."""

    def __init__(
        self,
        program: Program,
        fragment: Fragment,
        swept: Container[int],
        rows: Dict[int, Set[int]],
    ) -> None:
        """`swept` will be the nodes that got every value they can get. `rows` is by lookup."""
        self._program, self._swept = program, swept
        self._signs: Dict[int, Dict[Branch, Set[int]]] = {}
        self._others: Dict[int, Set[Any]] = {node: set(each) for node, each in rows.items()}
        nodes = spelling.nodes_of(program, fragment)
        ranges = Ranges(program, fragment.nodes)
        self._has_lookup = any(is_lookup(program, node) for node in nodes)
        is_quantised = any(map(ops.is_quantized, nodes))
        for node in nodes:
            name = ops.meaning(node)
            saturates = is_quantised and "int" in node.type.dtype
            if saturates:
                continue
            self._signs[node.id] = {
                branch: _possible(branch, ranges, node) for branch in branches(program, node)
            }
            if name in kinds.FINITENESS_TESTS:
                self._others[node.id] = {False, True}
            elif name in kinds.ORDERINGS and node.inputs[0].type.elements > node.type.elements:
                self._others[node.id] = {"tie"}

    def see(self, node: Node, operands: Sequence[Array], result: Array) -> None:
        for branch, missing in self._signs.get(node.id, {}).items():
            if missing:
                signs = np.sign(branch.gap(operands))
                missing -= {sign for sign in missing if (signs == sign).any()}
        missing_others = self._others.get(node.id)
        if not missing_others:
            return
        name = ops.meaning(node)
        if name in kinds.ORDERINGS:
            # Equal elements throughout are a tie along any axis.
            missing_others -= {"tie"} if np.ptp(operands[0].astype(float)) == 0 else set()
        else:
            seen = result if name in kinds.FINITENESS_TESTS else operands[1]
            missing_others -= set(np.unique(seen).tolist())

    def unreached(self) -> str:
        """The first thing that no input made happen, as a clause. Empty if there is none."""
        for number, by_branch in self._signs.items():
            for branch, missing in by_branch.items():
                if missing and not self._is_settled_by_sweep(number, missing):
                    what = "zero under" if branch.signs == (0,) else _SIGNS[min(missing)]
                    return f"no input reached {what} {self._named(number)}"
        for number, others in self._others.items():
            name = ops.meaning(self._program.graph.nodes[number])
            if others and name in kinds.LOOKUPS:
                return f"no input reached row {min(others)} of {self._named(number)}"
            if others:
                what = "a tie in" if name in kinds.ORDERINGS else "both outcomes of"
                return f"no input reached {what} {self._named(number)}"
        return ""

    def _is_settled_by_sweep(self, number: int, missing: Set[int]) -> bool:
        """Whether what is missing there cannot happen, since bisection would have found it.

        A comparison that always came out one way may have a threshold between the values that
        were swept, as `x % 1000 == 999` has. Indices are swept only where they are valid.
        """
        if number not in self._swept:
            return False
        is_comparison = ops.meaning(self._program.graph.nodes[number]) in kinds.COMPARISONS
        return not is_comparison or len(missing) < 2 or self._has_lookup

    def _named(self, number: int) -> str:
        node = self._program.graph.nodes[number]
        return f"{node.source_op or ops.meaning(node)} `{node.label}`"


def _possible(branch: Branch, ranges: Ranges, node: Node) -> Set[int]:
    """The signs that matter, without those that the operands' ranges rule out."""
    if branch.other is None:
        subtracted = Range(branch.threshold, branch.threshold)
    elif node.inputs[branch.operand] == node.inputs[branch.other]:
        return set()
    else:
        subtracted = ranges.operand(node, branch.other)
    operand = ranges.operand(node, branch.operand)
    constants = [each.low for each in (operand, subtracted) if each.low == each.high]
    if any(abs(each) >= HUGE for each in constants):
        return set()  # only infinity lies beyond it, and that is tried
    if ops.meaning(node) in _ZERO_UNDER and len(constants) == 2:
        return set()
    gap = operand.minus(subtracted)
    possible = {-1: gap.low < 0, 0: gap.low <= 0 <= gap.high, 1: gap.high > 0}
    return {sign for sign in branch.signs if possible[sign]}
