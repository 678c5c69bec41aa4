"""Rewrites what TVM's TensorFlow importer refuses or misreads, in TensorFlow's own operators."""

from __future__ import annotations

import functools
import math
from typing import Any, Callable, Container, Dict, Optional, Set, Tuple

from partdiff.worker.frontends.faults import (
    OVERFLOW,
    ROUNDING,
    UNCHECKED,
    Fault,
    Faults,
    lacks,
    misreads,
    refuses,
)
from partdiff.worker.frontends.names import unused
from partdiff.worker.frontends.source import Source
from partdiff.worker.frontends.tensorflow import tf_graphs as tools
from partdiff.worker.frontends.tensorflow.tf_defaults import add_needed_defaults


def _unless_zero(test: Any, otherwise: Any) -> Any:
    return "SelectV2", ("Equal", test, 0), 0, otherwise


def _is_signed(x: str) -> Any:
    """Whether it is negative, or -0."""
    return "Less", ("SelectV2", ("Equal", x, 0), ("RealDiv", 1, x), x), 0


def _atan2(y: str, x: str) -> Any:
    turn = "SelectV2", _is_signed(x), ("SelectV2", _is_signed(y), -math.pi, math.pi), 0
    return "AddV2", ("Atan", _unless_zero(y, ("RealDiv", y, x))), turn


def _round_to_even(x: str) -> Any:
    is_tie = "Equal", ("Abs", ("Sub", x, ("Round", x))), 0.5
    return "SelectV2", is_tie, ("Mul", ("Round", ("Mul", x, 0.5)), 2), ("Round", x)


def _softplus(x: str) -> Any:
    return "AddV2", ("Relu", x), ("Log", ("AddV2", ("Exp", ("Neg", ("Abs", x))), 1))


def _fake_quant(x: str, low: Any, high: Any, *, first: int, last: int) -> Any:
    """A range that training never reached is 0 to 0, and gives zeros."""
    scale = "RealDiv", ("Sub", high, low), last - first
    divisor = "SelectV2", ("Equal", scale, 0), 1, scale
    zero = "Minimum", ("Maximum", ("Sub", first, ("RealDiv", low, divisor)), first), last
    zero = "Floor", ("AddV2", zero, 0.5)  # type: ignore[assignment]
    least, most = (("Mul", ("Sub", end, zero), scale) for end in (first, last))
    inside = "Sub", ("Minimum", ("Maximum", x, least), most), least
    steps = "Floor", ("AddV2", ("RealDiv", inside, divisor), 0.5)
    return "AddV2", ("Mul", steps, scale), least


_FORMULAS: Dict[str, Tuple[str, Callable[..., Any]]] = {
    "Erfc": ("1 - Erf", lambda x: ("Sub", 1, ("Erf", x))),
    "DivNoNan": ("RealDiv and SelectV2", lambda x, y: _unless_zero(y, ("RealDiv", x, y))),
    "MulNoNan": ("Mul and SelectV2", lambda x, y: _unless_zero(y, ("Mul", x, y))),
    "Xdivy": ("RealDiv and SelectV2", lambda x, y: _unless_zero(x, ("RealDiv", x, y))),
    "Xlogy": ("Log, Mul and SelectV2", lambda x, y: _unless_zero(x, ("Mul", x, ("Log", y)))),
    "Reciprocal": ("1 / x", lambda x: ("RealDiv", 1, x)),
    "Inv": ("1 / x", lambda x: ("RealDiv", 1, x)),
    "OnesLike": ("ZerosLike + 1", lambda x: ("AddV2", ("ZerosLike", x), 1)),
}
"""A formula is an operator and its operands, which are tensors, numbers or formulas."""
_SYNONYMS = {"BatchMatMulV3": "BatchMatMulV2", "BiasAddV1": "BiasAdd", "Div": "RealDiv"}
_FAKE_QUANTS = [f"FakeQuantWithMinMax{form}" for form in ("Args", "Vars", "VarsPerChannel")]
RESPELLED = (*_FORMULAS, *_SYNONYMS, *_FAKE_QUANTS)
_NEWER = {
    "MatMul": ("grad_a", "grad_b"),
    "TopKV2": ("Tk", "index_type"),
    "GatherNd": ("bad_indices_policy",),
}
"""Attributes that change no value."""
_TAKE_A_VECTOR = {"Range", "Sub", "Add", "AddV2", "Mod", "FloorMod"}
"""The arithmetic on axes in which TensorFlow's own code uses a Rank. TVM gets that right."""
_WARNINGS = {
    **dict.fromkeys(("LSTMBlockCell", "CombinedNonMaxSuppression"), UNCHECKED),
    "DecodeJpeg": "TVM passes over {}, and takes its operand for the decoded image.",
}


def work_around(source: Source, known: Container[str], faults: Faults) -> None:
    """A node keeps its name. The nodes that it needs besides come after all others."""
    nodes = tools.by_name(source.model)
    for name, node in list(nodes.items()):
        own, op = source.renamed.get(name, name), node.op
        add = functools.partial(_add_part, source, nodes, name)
        found = [
            None if op in known else _lacking(node, add),
            _newer(node),
            _misread(node, nodes, add),
        ]
        for fault in filter(None, [*found, add_needed_defaults(node)]):
            faults.add(fault, own, op)
        if op in _WARNINGS:
            faults.warn(_WARNINGS[op], own, op)


def work_around_converter(source: Source, faults: Faults) -> None:
    """For the TFLite converter, which writes Softplus as Relay's importer does."""
    nodes = tools.by_name(source.model)
    for name, node in list(nodes.items()):
        if node.op == "Softplus" and not _is_in_a_mish(node, nodes):
            _write(
                node, _softplus(node.input[0]), functools.partial(_add_part, source, nodes, name)
            )
            stock = f"{OVERFLOW.stock}, as the TFLite converter writes it"
            faults.add(OVERFLOW._replace(stock=stock), source.renamed.get(name, name), "Softplus")


def _add_part(source: Source, nodes: tools.Nodes, name: str) -> Any:
    """An empty node that goes by the same name in reports."""
    part = source.model.node.add(name=unused(f"{name}/part_{len(nodes)}", nodes))
    nodes[part.name], source.renamed[part.name] = part, source.renamed.get(name, name)
    return part


def _lacking(node: Any, add: Callable[[], Any]) -> Optional[Fault]:
    op, attr = node.op, node.attr
    if op in _SYNONYMS:
        node.op = _SYNONYMS[op]
        return lacks(op, node.op)
    if op in _FORMULAS and tools.dtype_of(node) in tools.NUMBERS:
        _write(node, _FORMULAS[op][1](*node.input), add)
        return lacks(op, _FORMULAS[op][0])
    if op in _FAKE_QUANTS:
        ends = node.input[1:] or [
            attr[k].f if k in attr else d for k, d in (("min", -6), ("max", 6))
        ]
        first, last = int(attr["narrow_range"].b), (1 << (attr["num_bits"].i or 8)) - 1
        _write(node, _fake_quant(node.input[0], *ends, first=first, last=last), add)
        return lacks("fake quantisation", "clipping and rounding")
    return None


def _newer(node: Any) -> Optional[Fault]:
    keys = [key for key in _NEWER.get(node.op, ()) if key in node.attr]
    for key in keys:
        del node.attr[key]
    return (
        refuses("does not know the attributes that newer TensorFlow writes", "drop them")
        if keys
        else None
    )


def _misread(node: Any, nodes: tools.Nodes, add: Callable[[], Any]) -> Optional[Fault]:
    attr = node.attr
    if node.op == "TopKV2" and "sorted" in attr and not attr["sorted"].b:
        attr["sorted"].b = True
        return refuses("needs the results to be sorted", "sort them")
    if node.op == "Atan2":
        _write(node, _atan2(*node.input), add)
        return misreads("computes Atan(y / x), which is off by pi where x < 0", "add the half turn")
    if node.op in ("Round", "Rint") and tools.dtype_of(node) not in (tools.INT32, tools.INT64):
        _write(node, _round_to_even(node.input[0]), add)
        return ROUNDING
    if node.op == "Rank" and not _readers(node, nodes) <= _TAKE_A_VECTOR:
        shape = tools.become(add(), "Shape", node.input, T=attr["T"].type, out_type=tools.INT32)
        tools.become(node, "Size", [shape.name], T=tools.INT32, out_type=tools.INT32)
        return misreads("makes a vector of the rank", "take the size of the shape")
    if node.op == "Softplus" and not _is_in_a_mish(node, nodes):
        _write(node, _softplus(node.input[0]), add)
        return OVERFLOW
    return None


def _is_in_a_mish(node: Any, nodes: tools.Nodes) -> bool:
    """Backends match that form, and tanh turns the overflow into 1."""
    return _readers(node, nodes) == {"Tanh"}


def _readers(node: Any, nodes: tools.Nodes) -> Set[str]:
    """Their operators. An output counts as an Identity."""
    return {each.op for each in nodes.values() if node.name in tools.producers(each)} or {
        "Identity"
    }


def _write(node: Any, formula: Any, add: Callable[[], Any]) -> None:
    dtype, made = tools.dtype_of(node), {}

    def tensor(part: Any) -> str:
        if isinstance(part, str):
            return part
        if part not in made:
            made[part] = (
                fill(add(), part)
                if isinstance(part, tuple)
                else tools.become_constant(add(), part, dtype)
            )
        return str(made[part].name)

    def fill(target: Any, part: Any) -> Any:
        return tools.become(target, part[0], [tensor(each) for each in part[1:]], T=dtype)

    fill(node, formula)
