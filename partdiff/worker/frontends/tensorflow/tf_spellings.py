"""Rewrites what TVM's TensorFlow importer refuses or misreads, in TensorFlow's own operators."""

from __future__ import annotations

import math
from typing import Any, Callable, Container, Dict, Optional, Tuple

from partdiff.worker.frontends.faults import (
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


def _atan2(y: str, x: str) -> Any:
    turn = "SelectV2", ("Less", x, 0), ("SelectV2", ("Less", y, 0), -math.pi, math.pi), 0
    return "AddV2", ("Atan", _unless_zero(y, ("RealDiv", y, x))), turn


def _fake_quant(x: str, low: Any, high: Any, *, first: int, last: int) -> Any:
    scale = "RealDiv", ("Sub", high, low), last - first
    zero = "Minimum", ("Maximum", ("Sub", first, ("RealDiv", low, scale)), first), last
    zero = "Floor", ("AddV2", zero, 0.5)  # type: ignore[assignment]
    least, most = (("Mul", ("Sub", end, zero), scale) for end in (first, last))
    inside = "Sub", ("Minimum", ("Maximum", x, least), most), least
    return "AddV2", ("Mul", ("Floor", ("AddV2", ("RealDiv", inside, scale), 0.5)), scale), least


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
_WARNINGS = {
    **dict.fromkeys(("Round", "Rint"), ROUNDING),
    **dict.fromkeys(("LSTMBlockCell", "Dilation2D", "CombinedNonMaxSuppression"), UNCHECKED),
    "DecodeJpeg": "TVM passes over {}, and takes its operand for the decoded image.",
}


def work_around(source: Source, known: Container[str], faults: Faults) -> None:
    """A node keeps its name. The nodes that it needs besides come after all others."""
    nodes = tools.by_name(source.model)
    for name, node in list(nodes.items()):
        own, op = source.renamed.get(name, name), node.op

        def add(name: str = name, own: str = own) -> Any:
            part = source.model.node.add(name=unused(f"{name}/part_{len(nodes)}", nodes))
            nodes[part.name], source.renamed[part.name] = part, own
            return part

        found = [
            None if op in known else _lacking(node, add),
            _newer(node),
            _misread(node, nodes, add),
        ]
        for fault in filter(None, [*found, add_needed_defaults(node)]):
            faults.add(fault, own, op)
        if op in _WARNINGS:
            faults.warn(_WARNINGS[op], own, op)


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
    if node.op.startswith("FusedBatchNorm") and (
        "is_training" not in attr or attr["is_training"].b
    ):
        mean = tools.origin(nodes, node.input[3])[0]
        if mean.op == "Const" and all(d.size for d in mean.attr["value"].tensor.tensor_shape.dim):
            node.input[3:] = [tools.become_constant(add(), [], tools.FLOAT).name] * 2
            return misreads(
                "ignores is_training, and uses the moving mean and variance, not the batch's",
                "leave the moving ones out",
            )
    return None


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
