"""Opens a fused function into its operators.

The name gives their order but not their edges, which follow from how TVM fuses: a layer or pool
reads only the function's arguments, all that follows it is elementwise, and arguments are listed
in order of first use. Where that leaves a choice, the operators are taken to form a chain.
"""

from __future__ import annotations

from collections import deque

from partdiff.formats.dumps import operators
from partdiff.formats.dumps.executor.document import ExecutorStep
from partdiff.formats.dumps.executor.names import Fused
from partdiff.snapshot import Node, Operand, Tensor

REST = "fused"
"""The `op` of the one node that stands for the operators that a name does not give."""

_HEAVY = operators.LAYERS | operators.POOLS
_LAYOUTS = ("data_layout", "kernel_layout", "out_layout", "layout")
_LAYOUTS_OF = {
    **dict.fromkeys((op for op in operators.LAYERS if "conv" in op), _LAYOUTS[:3]),
    **dict.fromkeys(operators.POOLS, _LAYOUTS[2:]),
    "nn.contrib_dense_pack": ("weight_layout",),
    "layout_transform": ("src_layout", "dst_layout"),
}


def open_function(
    step: ExecutorStep, fused: Fused, arguments: list[Operand], first_id: int
) -> list[Node]:
    """The last node gives the function's results."""
    ops = [*fused.ops, REST] if fused.rest else fused.ops
    nodes = [Node(first_id + at, op, names=[step.name]) for at, op in enumerate(ops)]
    heavy = next((node for node in nodes if node.op in _HEAVY), None)
    _give_types(nodes, step.outputs, heavy)
    _connect(nodes, deque(arguments), heavy)
    for node in nodes:
        # The function has one value for each key, which cannot describe two such operators.
        if node.op in _LAYOUTS_OF and ops.count(node.op) == 1:
            node.attrs = {key: step.attrs[key] for key in _LAYOUTS_OF[node.op] if key in step.attrs}
        if node.op in operators.LOWERED_LAYERS:
            node.attrs["computes"] = operators.LOWERED_LAYERS[node.op]
    if fused.rest:
        nodes[-1].attrs["operators"] = fused.rest
    if "hash" in step.attrs:
        (heavy or nodes[-1]).attrs["hash"] = step.attrs["hash"]
    return nodes


def _give_types(nodes: list[Node], results: list[Tensor], heavy: Node | None) -> None:
    """Only the results' types are recorded. They hold further up while nothing can change them."""
    nodes[-1].outputs = list(results)
    dtype = results[0].dtype
    same = len(results) == 1
    for node, reader in zip(nodes[-2::-1], nodes[:0:-1], strict=True):
        same &= reader.op in operators.SAME_TYPE
        if reader.op in operators.RETYPING or reader.op == REST:
            dtype = ""
        known = same or (node is heavy and len(results) == 1)
        node.outputs = [Tensor(results[0].shape, dtype) if known else Tensor()]


def _connect(nodes: list[Node], unread: deque[Operand], heavy: Node | None) -> None:
    computed: list[Operand] = []
    wanted_later = sum(operators.ARITY.get(node.op, 1) - 1 for node in nodes)
    for node in nodes:
        arity = operators.ARITY.get(node.op, 1)
        wanted_later -= arity - 1
        if node is nodes[-1] or node.op in operators.VARIADIC:
            inner, outer = len(computed), len(unread) - wanted_later
        else:
            follows_heavy = heavy is not None and computed[-1:] and computed[-1].node == heavy.id
            branches_off = node is heavy or (follows_heavy and node.op not in operators.ELEMENTWISE)
            inner = 0 if branches_off and unread else min(arity, len(computed))
            outer = arity - inner
        taken = [computed.pop() for _ in range(inner)][::-1]
        node.inputs = taken + [unread.popleft() for _ in range(min(outer, len(unread)))]
        computed.append(Operand(node.type, node.id))
