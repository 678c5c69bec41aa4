"""Turns a Graph into PyXIR's layers."""

from __future__ import annotations

from typing import Dict, List, Sequence

from partdiff.snapshot import INPUT, Graph, Node, Operand
from partdiff.worker.dpu import elementwise, spatial
from partdiff.worker.dpu.layers import BATCH, PyxirError, XLayer, reorder
from partdiff.worker.dpu.shapes import host_shapes, static

_NOTE_OPERANDS_AT_ONCE = ("add", "concatenate", "qnn.concatenate", "stack", "einsum", "adv_index")


def translate(graph: Graph, version: str) -> XLayer:
    """The layer that gathers the model's outputs."""
    made: List[Sequence[XLayer]] = []

    def layer_of(operand: Operand) -> XLayer:
        if operand.node is None:
            return XLayer("Constant", None, [size or 0 for size in operand.type.shape] or [1])
        return made[operand.node][min(operand.index, len(made[operand.node]) - 1)]

    for node in graph.nodes:
        operands = [layer_of(operand) for operand in node.inputs]
        made.append(_layers(node, operands, version))
        _tie_to_deconvolution(node, graph, made)
    _require_single_visits(graph)
    return XLayer("Tuple", None, [], [layer_of(output) for output in graph.outputs])


def _layers(node: Node, operands: List[XLayer], version: str) -> Sequence[XLayer]:
    """One for each output that PyXIR tells apart."""
    if node.op == INPUT:
        return [XLayer("Input", node, [BATCH, *static(node, node.type)[1:]])]
    if node.op in spatial.BUILDERS:
        return [spatial.spatial_layer(node, operands[0], version)]
    if node.op in elementwise.BUILDERS:
        return [elementwise.BUILDERS[node.op](node, operands, version)]
    if node.op == "transpose":
        if node.attrs["axes"] is None:
            advice = "PyXIR cannot translate a transpose without axes. List them."
            raise PyxirError(TypeError, node, advice)
        return [spatial.transposed(operands[0], node.attrs["axes"], node)]
    if node.op == "layout_transform":
        source, wanted = node.attrs["src_layout"], node.attrs["dst_layout"]
        if not len(source) == len(wanted) <= len(operands[0].shape):
            advice = f"PyXIR cannot translate a change from {source} to {wanted}. Use NHWC."
            raise PyxirError(AssertionError, node, advice)
        return [XLayer("AnyOp", node, reorder(operands[0].shape, source, wanted), operands)]
    _require_translatable(node)
    shapes = host_shapes(node, [operand.shape for operand in operands], version)
    layer = XLayer("Other", node, shapes[0] if shapes else [], operands)
    if len(shapes) == 1:
        return [layer]
    return [XLayer("Item", None, shape, [layer]) for shape in shapes]


def _require_translatable(node: Node) -> None:
    if node.op == "control_flow":
        advice = "PyXIR cannot translate branches or loops. Cut the model above them."
        raise PyxirError(AttributeError, node, advice)
    if node.op == "nn.dense" and node.inputs[1].node is not None:
        raise PyxirError(
            ValueError,
            node,
            "PyXIR needs a dense layer's weights to be a constant, and these are computed. Cut "
            "the model above it, or use a batched matrix product.",
        )


def _tie_to_deconvolution(node: Node, graph: Graph, made: List[Sequence[XLayer]]) -> None:
    """Relay's transposes directly around a transposed convolution go wherever it goes."""
    if not node.inputs or node.inputs[0].node is None:
        return
    pair = {each.op: each for each in (node, graph.nodes[node.inputs[0].node])}
    if set(pair) == {"transpose", "nn.conv2d_transpose"}:
        layer = made[pair["nn.conv2d_transpose"].id][0]
        inner = layer.inputs[0] if layer.kind == "Transpose" else layer
        inner.takes_along.append(pair["transpose"].id)


def _require_single_visits(graph: Graph) -> None:
    """Most calls note their operands only once all are translated, so one may be met again."""
    first_reader: Dict[int, int] = {}
    path = [(-1, iter([output.node for output in graph.outputs if output.node is not None]))]
    while path:
        following = next((node for node in path[-1][1] if node not in first_reader), None)
        if following is None:
            path.pop()
        else:
            first_reader[following] = path[-1][0]
            path.append((following, iter(graph.nodes[following].producers)))
    for node, consumers in zip(graph.nodes, graph.consumers()):
        if spatial.wrapped_on_sight(node) and first_reader[node.id] >= 0:
            reader = graph.nodes[first_reader[node.id]]
            again = min(consumers) < reader.id or reader.producers.count(node.id) > 1
            if again and reader.op not in _NOTE_OPERANDS_AT_ONCE:
                raise PyxirError(
                    ValueError,
                    reader,
                    f"This {reader.op} reads a {node.op} directly, and again through a later "
                    "operand, as x * sigmoid(x) does. PyXIR then translates that layer twice. Put "
                    "a bias or a batch norm after the layer, or swap the operands.",
                )
