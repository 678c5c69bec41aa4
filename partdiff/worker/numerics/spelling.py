"""What can be told of operators without running them."""

from __future__ import annotations

import json
from typing import Any, Hashable, List, Optional, Sequence

import numpy as np

from partdiff.snapshot import Node, ops
from partdiff.snapshot.fragments import Fragment, FragmentPair, Port
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.program import Program

_ELEMENTWISE = (
    "add subtract multiply divide maximum minimum power negative abs exp log sqrt rsqrt erf tanh "
    "sigmoid relu relu6 leaky_relu leakyrelu clip cast astype where equal greater less floor ceil "
    "gelu gelu_tanh silu"
)
_IMPLIED = "data_layout kernel_layout out_layout layout out_dtype channels kernel_size units"
_BY_AXIS = "axis axes pad_width newshape begin end"
_SMALL = 64


def nodes_of(program: Program, fragment: Fragment) -> List[Node]:
    return [program.graph.nodes[node] for node in fragment.nodes]


def name_of(program: Program, port: Port) -> str:
    return _nearest_named(program, port).label


def operator_of(program: Program, port: Port) -> str:
    """The type, in the user's file, of the operator that `name_of` names."""
    node = _nearest_named(program, port)
    return node.source_op or ops.meaning(node)


def _nearest_named(program: Program, port: Port) -> Node:
    """An importer adds some operators of its own."""
    node = program.graph.nodes[port.node]
    while not node.names and program.reads(node):
        node = program.graph.nodes[program.reads(node)[0].node]
    return node


def is_elementwise(node: Node) -> bool:
    """Each element of the result comes from the same element of each tensor, and from scalars."""
    operands = all(o.type.elements == 1 or o.type.shape == node.type.shape for o in node.inputs)
    return operands and ops.meaning(node) in _ELEMENTWISE.split() and not ops.is_quantized(node)


def constants(program: Program, node: Node) -> List[Optional[Any]]:
    return [program.constant(node.id, at) for at in range(len(node.inputs))]


def scalars(program: Program, nodes: Sequence[Node]) -> List[float]:
    found = [value for node in nodes for value in node.attrs.values() if isinstance(value, float)]
    for array in (each for node in nodes for each in constants(program, node)):
        if array is not None and array.size and array.dtype.kind == "f" and is_uniform(array):
            found.append(float(array.flat[0]))
    return found


def is_weight(node: Node, array: Array) -> bool:
    """Whether training, or the calibration of a quantiser, chose this constant."""
    if ops.is_layer(node) or ops.is_quantized(node):
        return True
    if ops.meaning(node) in ("bias_add", "batch_norm", "prelu", "layer_norm"):
        return True
    one_channel = array.ndim and ops.family(node) == "add" and node.type.shape[-1:] == (1,)
    return array.dtype.kind == "f" and bool(one_channel or not is_uniform(array))


def is_uniform(array: Array) -> bool:
    return array.size < 2 or (
        array.flat[0] == array.flat[-1] and bool((array == array.flat[0]).all())
    )


def outline(program: Program, node: Node, any_layout: bool) -> Hashable:
    """The operator, its attributes and its scalars."""
    skipped = (_IMPLIED + f" {_BY_AXIS}" * any_layout).split()
    attrs = {key: value for key, value in node.attrs.items() if key not in skipped}
    operands: List[object] = []
    for array in constants(program, node):
        if array is None or is_weight(node, array):
            operands.append(array is None)
        elif array.dtype.kind == "f":
            operands.append((array.ravel()[:1].tolist(), array.ndim > 0, array.size > 1))
        elif not any_layout or array.ndim == 0:
            operands.append(array.tolist())
    return json.dumps([node.op, attrs, operands])


def is_respelled(left: Program, right: Program, pair: FragmentPair) -> bool:
    """Whether the two differ by more than their weights and their layouts."""
    sides = (left, nodes_of(left, pair.left)), (right, nodes_of(right, pair.right))
    moves = [sum(ops.family(node) == "transpose" for node in nodes) for _, nodes in sides]
    relaid = any(pair.input_axes) or bool(pair.output_axes) or other_layouts(left, right, pair)
    if not relaid and moves[0] != moves[1]:
        return True
    ours, theirs = (
        [outline(program, n, relaid) for n in nodes if not relaid or ops.family(n) != "transpose"]
        for program, nodes in sides
    )
    return ours != theirs or (not ours and max(moves) > 1)


def computes_alike(left: Program, right: Program, pair: FragmentPair) -> bool:
    """Whether the two have the same operators and the same numbers, but for moves and layouts."""
    return content(left, nodes_of(left, pair.left)) == content(right, nodes_of(right, pair.right))


def content(program: Program, nodes: Sequence[Node]) -> List[Hashable]:
    """The operators and their numbers, without what depends on the layout."""
    found: List[Hashable] = []
    for node in nodes:
        if not ops.only_moves_data(node):
            arrays = [a for a in constants(program, node) if a is not None and is_weight(node, a)]
            found += [outline(program, node, True), *(np.sort(a, None).tobytes() for a in arrays)]
    return found


def has_other_shapes(left: Program, right: Program, pair: FragmentPair) -> bool:
    """Whether one side reads or computes a tensor of a size that the other has nowhere."""
    sizes = []
    for program, fragment in (left, pair.left), (right, pair.right):
        nodes = [node for node in nodes_of(program, fragment) if ops.family(node) != "pad"]
        types = [*(node.type for node in nodes), *map(program.type, fragment.inputs)]
        sizes.append({kind.elements for kind in types})
    return sizes[0] != sizes[1]


def other_layouts(left: Program, right: Program, pair: FragmentPair) -> bool:
    ours, theirs = (
        {node.layout for node in nodes_of(*side) if node.layout}
        for side in ((left, pair.left), (right, pair.right))
    )
    return bool(ours and theirs and ours != theirs)


def identity_of(program: Program, fragment: Fragment, sized: bool) -> Optional[Hashable]:
    """What all fragments that compute alike share. None if it has large constants."""
    number = {port.node: -1 - at for at, port in enumerate(fragment.inputs)}
    number.update({node: at for at, node in enumerate(fragment.nodes)})
    parts: List[Any] = [number.get(fragment.output.node), fragment.output.index]
    for port in fragment.inputs:
        kind = program.type(port)
        parts.append((port.index, kind if sized else kind.dtype))
    for node in nodes_of(program, fragment):
        arrays = constants(program, node)
        if any(each is not None and each.size > _SMALL for each in arrays):
            return None
        values = tuple(each if each is None else (each.shape, each.tobytes()) for each in arrays)
        reads = tuple((number.get(port.node), port.index) for port in program.reads(node))
        parts.append((node.op, json.dumps(node.attrs), values, reads, program.hidden(node)))
    return tuple(parts)
