"""Holds one node against the checks of a rules file."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Callable, Dict, List, Optional, Sequence

from partdiff.snapshot import Graph, Node, RuleVerdict, Tensor, ops
from partdiff.snapshot.graph import Concept
from partdiff.snapshot.limit import Limit
from partdiff.worker.checks.value_limits import broken, exactly, refusal
from partdiff.worker.pipeline.call_sites import GraphReading

Check = Dict[str, Any]
COMMUTATIVE = ("add", "multiply")
_CONCEPTS: Dict[str, Concept] = {"rank": "rank", "axis N": "batch-dimension"}


def refusals(checks: Sequence[Check], node: Node, graph: Graph) -> List[RuleVerdict]:
    checks = [part for check in checks for part in _parts(check)]
    found = [(check, _TESTS[check["test"]](check, node, graph)) for check in checks]
    return [replace(a, evidence="observed", rule=check["key"]) for check, a in found if a]


def refusals_alone(rules: Dict[str, Any], reading: GraphReading) -> Dict[int, List[RuleVerdict]]:
    """For each node that neither its own table nor a pattern that it starts would take: why."""
    found, graph = {}, reading.graph
    for node in (each for each in graph.nodes if each.inputs):
        tables = [rules["ops"][node.op]["checks"]] if node.op in rules["ops"] else []
        for pattern in rules["patterns"]:
            first, *rest = pattern["links"]
            # A layer keeps the bias and the activation that follow it. A new operator has none.
            if node.op in first["ops"] and (ops.is_layer(node) or all(r["optional"] for r in rest)):
                tables.append(pattern["checks"][node.op])
        answers = [refusals(checks, node, graph) for checks in tables]
        if all(answers):
            found[node.id] = answers[0] if answers else [RuleVerdict("no-rule", "observed")]
    return found


def _parts(check: Check) -> List[Check]:
    """A shape is a limit on the rank, and one on each dimension."""
    if check["test"] != "shape":
        return [check]
    rank = {**check, "test": "rank", "limit": {"one_of": (len(check["limits"]),)}}
    return [rank, *({**check, "index": index} for index in range(len(check["limits"])))]


def _attribute(check: Check, node: Node, _: Graph) -> Optional[RuleVerdict]:
    name = check["name"]
    value = node.attrs.get(name)
    if value is None and ops.family(node) in ("conv", "deconv"):
        value = _from_weights(name, node)
    if value in ("inf", "-inf"):
        value = float(value)
    return broken(name, value, Limit(**check["limit"]))


def _from_weights(name: str, node: Node) -> Any:
    """Relay lets a convolution leave these two unset."""
    if name == "channels":
        return node.type.shape[ops.channel_axis(node, len(node.type.shape))]
    sizes = dict(zip(node.attrs.get("kernel_layout", ""), node.inputs[1].type.shape))
    return [sizes[axis] for axis in "DHW" if axis in sizes] if name == "kernel_size" else None


def _dtypes(check: Check, node: Node, _: Graph) -> Optional[RuleVerdict]:
    limit = Limit(**check["limit"])
    computed = [operand.type.dtype for operand in node.inputs if operand.node is not None]
    return next(filter(None, (broken("dtype", dtype, limit) for dtype in computed)), None)


def _constants(check: Check, node: Node, graph: Graph) -> Optional[RuleVerdict]:
    orders = [node.inputs, node.inputs[::-1]] if node.op in COMMUTATIVE else [node.inputs]
    wanted = [position for position in check["positions"] if position < len(node.inputs)]
    if any(all(order[position].node is None for position in wanted) for order in orders):
        return None
    position, producer = next(
        (position, operand.node)
        for position, operand in enumerate(node.inputs)
        if position in wanted and operand.node is not None
    )
    found = refusal("constant", graph.nodes[producer].op, "a constant")
    found.reason = f"operand {position} comes from {found.observed}, needs a constant"
    found.concept = "not-constant"
    return found


def _producers(check: Check, node: Node, graph: Graph) -> Optional[RuleVerdict]:
    allowed = check["allowed"]
    for producer in (graph.nodes[number] for number in node.producers):
        if producer.op not in allowed:
            found = refusal("producer", producer.op, exactly(*allowed), "the producer")
            found.stopped_at = producer.id
            return found
    return None


def _tensor(check: Check, node: Node) -> Tensor:
    return node.inputs[0].type if check["side"] == "input" and node.inputs else node.type


def _size(check: Check, noun: str, size: Optional[int], limit: Limit) -> Optional[RuleVerdict]:
    if limit.admits(size):
        return None
    found = refusal("shape", "symbolic" if size is None else size, limit, f"{check['side']} {noun}")
    found.symbolic = size is None
    found.concept = _CONCEPTS.get(noun, "") if size is not None else "dynamic-shape"
    return found


def _dtype(check: Check, node: Node, _: Graph) -> Optional[RuleVerdict]:
    noun = f"{check['side']} dtype"
    return broken("dtype", _tensor(check, node).dtype, Limit(**check["limit"]), noun)


def _rank(check: Check, node: Node, _: Graph) -> Optional[RuleVerdict]:
    return _size(check, "rank", len(_tensor(check, node).shape), Limit(**check["limit"]))


def _elements(check: Check, node: Node, _: Graph) -> Optional[RuleVerdict]:
    shape = _tensor(check, node).shape
    count = None if None in shape else math.prod(size or 0 for size in shape)
    return _size(check, "element count", count, Limit(**check["limit"]))


def _axis(check: Check, node: Node, _: Graph) -> Optional[RuleVerdict]:
    layout = (check["side"] == "output" and node.attrs.get("out_layout")) or node.layout
    sizes, axis = dict(zip(layout, _tensor(check, node).shape)), check["name"]
    if axis not in sizes or not layout.isupper() or not layout.isalpha():
        return refusal("layout", layout, f"a plain layout with the axis {axis}")
    return _size(check, f"axis {axis}", sizes[axis], Limit(**check["limit"]))


def _shape(check: Check, node: Node, _: Graph) -> Optional[RuleVerdict]:
    shape, limits, index = _tensor(check, node).shape, check["limits"], check["index"]
    if len(shape) != len(limits):
        return None
    return _size(check, f"dimension {index}", shape[index], Limit(**limits[index]))


_TESTS: Dict[str, Callable[[Check, Node, Graph], Optional[RuleVerdict]]] = {
    "attribute": _attribute,
    "axis": _axis,
    "constants": _constants,
    "dtype": _dtype,
    "dtypes": _dtypes,
    "elements": _elements,
    "producers": _producers,
    "rank": _rank,
    "shape": _shape,
}
