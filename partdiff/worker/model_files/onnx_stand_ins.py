"""Turns an ONNX node into an opaque one, which carries the types of its results."""

from __future__ import annotations

import json
from typing import Any, Dict, List, Tuple

import onnx
from onnx import helper

from partdiff.worker.model_files.dataflow import keep
from partdiff.worker.model_files.onnx_graphs import reads
from partdiff.worker.model_files.onnx_mends.facts import Facts
from partdiff.worker.model_files.onnx_mends.limits import is_foreign
from partdiff.worker.model_files.source import Shape

STAND_IN = "PartdiffStandIn"
"""The operator, for which each engine adds a converter."""


def stand_in(node: Any, kind: str, facts: Facts) -> None:
    """In place. A type that TVM lacks becomes uint8."""
    inputs = [name for name in dict.fromkeys(reads(node)) if not facts.is_stored(name)]
    outputs = list(filter(None, node.output))
    results = [(facts.shape(name), _dtype(facts.element(name))) for name in outputs]
    node.CopyFrom(
        helper.make_node(
            STAND_IN, inputs, outputs, node.name, kind=kind, results=json.dumps(results)
        )
    )


def drop_foreign_types(graph: Any) -> None:
    """Once stand-ins have replaced their readers."""
    for value in graph.input:
        if is_foreign(value.type.tensor_type.elem_type):
            value.type.tensor_type.elem_type = onnx.TensorProto.UINT8
    used = {name for node in graph.node for name in reads(node)}
    used.update(value.name for value in graph.output)
    keep(graph.initializer, lambda tensor: tensor.name in used)


def described(attrs: Dict[str, Any]) -> Tuple[str, List[Tuple[Shape, str]]]:
    """The operator that was replaced, and each result's shape and type."""
    return attrs["kind"].decode(), [(shape, dtype) for shape, dtype in json.loads(attrs["results"])]


def has_unknown_sizes(node: Any) -> bool:
    if node.op_type != STAND_IN:
        return False
    _, results = described({attribute.name: attribute.s for attribute in node.attribute})
    return any(None in shape for shape, _ in results)


def _dtype(element: int) -> str:
    known = element and not is_foreign(element)
    return str(helper.tensor_dtype_to_np_dtype(element)) if known else "uint8"
