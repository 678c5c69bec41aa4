"""A model's nodes and tensors in terms that all formats share."""

from __future__ import annotations

import re
import shlex
from typing import (
    Any,
    Callable,
    Container,
    Dict,
    Iterable,
    List,
    Mapping,
    NamedTuple,
    Optional,
    Sequence,
    Set,
    Tuple,
    TypeVar,
)

from partdiff.errors import PartdiffError
from partdiff.worker.frontends import ceilings
from partdiff.worker.frontends.names import listed
from partdiff.worker.frontends.source import Shape, spell_option

Key = TypeVar("Key")
_LAYER = re.compile("conv(?!ert)|matmul|gemm|fully_connected|einsum", re.IGNORECASE)
_OPTIONS = 8
"""The most that a suggested cut has of each kind."""


class DataflowNode(NamedTuple):
    name: str
    op: str
    reads: Sequence[str]
    writes: Sequence[str]


def is_layer(op: str) -> bool:
    return _LAYER.search(op) is not None


def keep(repeated: Any, wanted: Callable[[Any], bool]) -> None:
    """Filter in place, as building the list anew would copy the weights."""
    for index in reversed(range(len(repeated))):
        if not wanted(repeated[index]):
            del repeated[index]


def needed(
    path: str, steps: Sequence[DataflowNode], outputs: Iterable[str], available: Container[str]
) -> List[int]:
    """The steps that lead from the `available` tensors to `outputs`, producers first."""
    ceilings.require(path, len(steps), ceilings.NODES, "nodes")
    writer = {tensor: index for index, step in enumerate(steps) for tensor in step.writes}

    def writers(tensors: Iterable[str]) -> List[int]:
        try:
            return [writer[tensor] for tensor in tensors if tensor not in available]
        except KeyError as error:
            raise ceilings.damaged(path, f"nothing in it produces '{error.args[0]}'") from None

    depth: Dict[int, int] = {}
    entered: Set[int] = set()
    stack = writers(outputs)[::-1]
    while stack:
        index = stack[-1]
        operands = writers(steps[index].reads)
        waiting = [operand for operand in operands if operand not in depth]
        if not waiting:
            depth.setdefault(stack.pop(), 1 + max((depth[o] for o in operands), default=0))
        elif index in entered:
            raise ceilings.damaged(path, f"node '{steps[index].name}' is part of a cycle")
        else:
            entered.add(index)
            stack += reversed(waiting)
    ceilings.require(path, max(depth.values(), default=0), ceilings.CHAIN, "operators in one chain")
    return list(depth)


def require_inlinable(path: str, nodes: Sequence[Key], bodies: Mapping[Key, Sequence[Key]]) -> None:
    """Refuse functions that recurse or multiply without end. A node is what it would call."""
    sizes: Dict[Key, int] = {}

    def size(body: Sequence[Key], depth: int) -> int:
        ceilings.require(
            path, depth, ceilings.NESTING, "or more levels of functions within functions"
        )
        for key in body:
            if key in bodies and key not in sizes:
                sizes[key] = size(bodies[key], depth + 1)
        return sum(1 + sizes.get(key, 0) for key in body)

    ceilings.require(path, size(nodes, 0), ceilings.NODES, "nodes once its functions are inlined")


def require_operators(
    path: str,
    framework: str,
    steps: Sequence[DataflowNode],
    lacking: Mapping[int, Sequence[DataflowNode]],
    shapes: Optional[Mapping[str, Optional[Shape]]] = None,
) -> None:
    """`steps` has producers first. `lacking` gives, by position, the culprits in or at a step.

    The refusal suggests --stand-in. So with `ModelRequest.stand_in` a format does not call this.
    It turns each such step into a node of the same result types, imports that with the engine's
    `opaque.stand_in`, and tells `source.mention_stand_ins`.
    """
    culprits = [culprit for inner in lacking.values() for culprit in inner]
    if culprits:
        advice = way_round(steps, {index for index in lacking if lacking[index]}, shapes or {})
        raise PartdiffError(f"{path}: {lacks(framework, culprits)} {advice}")


def lacks(framework: str, culprits: Sequence[DataflowNode]) -> str:
    nodes: Dict[str, List[str]] = {}
    for culprit in culprits:
        nodes.setdefault(culprit.op, []).append(culprit.name)
    found = "; ".join(f"{op} (at {listed(nodes[op], most=20)})" for op in sorted(nodes))
    return f"TVM's {framework} importer lacks these operators: {found}."


def way_round(
    steps: Sequence[DataflowNode],
    lacking: Set[int],
    shapes: Mapping[str, Optional[Shape]],
    *,
    stand_in: bool = True,
) -> str:
    """The advice for steps that cannot be imported. `shapes` has what is known of the tensors."""
    starts, ends = _cut(steps, lacking)
    ways = []
    if starts:
        options = " ".join(spell_option(name, shapes.get(name)) for name in starts)
        unknown = any(shapes.get(name) is None for name in starts)
        hint = " (that tensor's sizes, or none for a scalar)" if unknown else ""
        ways.append(f"start the graph after them with {options}{hint}")
    if ends:
        options = " ".join(f"--output-node {shlex.quote(name)}" for name in ends)
        ways.append(f"end the graph before them with {options}")
    first = "Pass --stand-in to go on with opaque nodes in their place, or export"
    cut = f", or {' and '.join(ways)}" if ways else ""
    return f"{first if stand_in else 'Export'} the model without them{cut}."


def _cut(steps: Sequence[DataflowNode], lacking: Set[int]) -> Tuple[List[str], List[str]]:
    """Steps before the first layer are cut off at the front, and the others at the back.

    There is no cut unless what remains has a layer, and none of those steps.
    """
    after_layer: Set[str] = set()
    after_lacking: Set[str] = set()
    early: Set[str] = set()
    ends: Set[str] = set()
    for index, step in enumerate(steps):
        late = [tensor for tensor in step.reads if tensor in after_layer]
        if index in lacking and not late:
            early.update(step.writes)
        elif index in lacking or after_lacking.intersection(late):
            ends.update(tensor for tensor in late if tensor not in after_lacking)
            after_lacking.update(step.writes)
        if late or (is_layer(step.op) and index not in lacking):
            after_layer.update(step.writes)
    goals, read = sorted(ends)[:_OPTIONS], {tensor for step in steps for tensor in step.reads}
    last = (step.writes for step in steps if read.isdisjoint(step.writes))
    wanted, remaining = set(goals or (tensor for writes in last for tensor in writes)), set()
    for index in reversed(range(len(steps))):
        if wanted.intersection(steps[index].writes) - early:
            wanted.update(steps[index].reads)
            remaining.add(index)
    starts = sorted(wanted & early)
    works = remaining.isdisjoint(lacking) and any(is_layer(steps[i].op) for i in remaining)
    return (starts, goals) if works and len(starts) <= _OPTIONS else ([], [])
