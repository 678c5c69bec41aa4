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
    Sequence,
    Set,
    TypeVar,
)

from partdiff.errors import PartdiffError
from partdiff.worker.model_files import ceilings
from partdiff.worker.model_files.names import listed

Key = TypeVar("Key")
_LAYER = re.compile("conv(?!ert)|matmul|gemm|fully_connected|einsum", re.IGNORECASE)


class Step(NamedTuple):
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
    path: str, steps: Sequence[Step], outputs: Iterable[str], available: Container[str]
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
    path: str, framework: str, steps: Sequence[Step], lacking: Mapping[int, Sequence[Step]]
) -> None:
    """`steps` has producers first. `lacking` gives, by position, the culprits in or at a step."""
    nodes: Dict[str, List[str]] = {}
    for culprits in lacking.values():
        for culprit in culprits:
            nodes.setdefault(culprit.op, []).append(culprit.name)
    if nodes:
        found = "; ".join(f"{op} (at {listed(nodes[op], most=20)})" for op in sorted(nodes))
        advice = _way_round(steps, {index for index in lacking if lacking[index]})
        raise PartdiffError(
            f"{path}: TVM's {framework} importer lacks these operators: {found}. {advice}"
        )


def _way_round(steps: Sequence[Step], lacking: Set[int]) -> str:
    """Operators before the first layer are cut off at the front, and the others at the back."""
    after_layer: Set[str] = set()
    after_lacking: Set[str] = set()
    early, ends = [], []
    for index, step in enumerate(steps):
        late = [tensor for tensor in step.reads if tensor in after_layer]
        if index in lacking and not late:
            early.append(step)
        elif index in lacking or after_lacking.intersection(late):
            ends += [tensor for tensor in late if tensor not in after_lacking]
            after_lacking.update(step.writes)
        if late or (is_layer(step.op) and index not in lacking):
            after_layer.update(step.writes)
    skipped = {tensor for step in early for tensor in step.reads}
    for step in reversed(steps):
        if skipped.intersection(step.writes):
            skipped.update(step.reads)
    starts = [step.writes[0] for step in early if step.writes and step.writes[0] not in skipped]
    ways = []
    if starts:
        options = " ".join(f"--shape {shlex.quote(name)}=D0,D1,..." for name in sorted(starts)[:8])
        ways.append(f"start the graph after them with {options} (that tensor's sizes)")
    if ends:
        options = " ".join(f"--output-node {shlex.quote(name)}" for name in sorted(set(ends))[:8])
        ways.append(f"end the graph before them with {options}")
    return f"Export the model without them, or {' and '.join(ways) or 'cut the graph'}."
