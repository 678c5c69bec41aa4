"""A fragment in words, and operator by operator."""

from __future__ import annotations

from partdiff.analysis.wording.english import spelling
from partdiff.catalog.spellings import spelling_at
from partdiff.rewrites.replacement import words
from partdiff.snapshot import Graph, Node, Operand, Snapshot, ops
from partdiff.snapshot.fragments import Fragment, Port

NOTHING = "nothing"
_TELLING = ("a_min", "a_max", "alpha", "axes", "axis", "dtype", "newshape", "pad_width", "method")


def formula(snapshot: Snapshot, fragment: Fragment, *, named: bool = False) -> str:
    """Such as "1 / (1 + exp(-x))". If `named`, a well-known one is "SiLU (x * sigmoid(x))"."""
    graph = snapshot.imported or Graph()
    if not fragment.nodes:
        return NOTHING
    nodes = [graph.nodes[number] for number in fragment.nodes]
    if len(nodes) == 1:
        return _with_bounds(nodes[0])
    calls = (_call(node, fragment, ops.meaning(node), ("a_min", "a_max")) for node in nodes)
    text = "; ".join(f"t{node.id} = {call}" for node, call in zip(nodes, calls, strict=True))
    written = words.formula(f"{text}; t{fragment.output.node}")
    known = spelling_at(snapshot.settings.engine, graph, nodes[-1])
    whole = known is not None and set(known.fragment.nodes) == set(fragment.nodes)
    if written == ops.meaning(nodes[0]):
        return f"{len(nodes)} {written} in a row"
    return f"{known.name} ({written})" if named and known and whole else written


def lines(snapshot: Snapshot, fragment: Fragment) -> list[str]:
    """For showing two fragments side by side."""
    nodes = [(snapshot.imported or Graph()).nodes[number] for number in fragment.nodes]
    return [f"t{n.id} = {_call(n, fragment, spelling(n), _TELLING)}: {n.type}" for n in nodes]


def _with_bounds(node: Node) -> str:
    numbers = [node.attrs[key] for key in ("a_min", "a_max", "alpha") if key in node.attrs]
    numbers += [operand.value for operand in node.inputs if operand.value is not None]
    told = ", ".join(f"{n:.4g}" if isinstance(n, float) else str(n) for n in numbers)
    return f"{spelling(node)}(x, {told})" if told else spelling(node)


def _call(node: Node, fragment: Fragment, op: str, attributes: tuple[str, ...]) -> str:
    def name(operand: Operand) -> str:
        port = Port(-1 if operand.node is None else operand.node, operand.index)
        if port in fragment.inputs:
            position = fragment.inputs.index(port)
            return "xyz"[position] if position < 3 else f"x{position}"
        if port.node in fragment.nodes:
            return f"t{port.node}"
        return "W" if operand.value is None else f"{operand.value:.6g}"

    given = (f"{key}={node.attrs[key]}" for key in attributes if node.attrs.get(key) is not None)
    return f"{op}({', '.join([*map(name, node.inputs), *given])})"
