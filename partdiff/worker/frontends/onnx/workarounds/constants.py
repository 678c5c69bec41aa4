"""Works out the results of a node that depends only on constants, however large they are.

This is the last resort for a node that TVM cannot import. Any other stays in the graph, so that
the pipeline sees what it would see after a plain import.
"""

from __future__ import annotations

import math
from typing import Any, Dict, List, Optional

import onnx
import onnx_ir as ir
from onnx import helper, numpy_helper

from partdiff.worker.frontends.onnx.onnx_nodes import name_of, subgraphs
from partdiff.worker.frontends.onnx.workarounds.facts import RANDOM, TensorFacts

MOST_ELEMENTS = 1 << 26
"""In one computation's tensors together, and in all the results that one model gains."""
# A backend looks for the first two, and a weight would lose its quantisation with them.
_NEVER_FOLDED = ("QuantizeLinear", "DequantizeLinear", "Constant")


def constant_results(
    node: ir.Node, facts: TensorFacts, opsets: Dict[str, int]
) -> Optional[List[Any]]:
    """An array for each named result, as onnxruntime computes it. None if there is no telling."""
    if node.op_type in _NEVER_FOLDED:
        return None
    model = _model_of(node, facts)
    if model is None:
        return None
    model.opset_import.extend(helper.make_opsetid(*entry) for entry in opsets.items())
    # These are slow to load, and seldom needed.
    import onnxruntime

    from partdiff.worker.frontends.onnx.onnx_sessions import session_options

    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), session_options(), providers=["CPUExecutionProvider"]
        )
        results = session.run(None, {})
    except Exception:  # its errors share no base class; the node is then refused by name
        return None
    return results if all(hasattr(result, "dtype") for result in results) else None


def _model_of(last: ir.Node, facts: TensorFacts) -> Optional[onnx.ModelProto]:
    """The node with all that leads to it, unless that includes an input or is too large."""
    nodes, pending = {last}, [last]
    known: Dict[str, Any] = {}
    elements = 0
    while pending:
        node = pending.pop()
        if subgraphs(node) or node.op_type in RANDOM or _drops_at_random(node):
            return None
        for result in node.outputs:
            elements += math.prod(size or 1 for size in facts.shape(name_of(result)) or [])
        for tensor in filter(None, node.inputs):
            value, producer = facts.value(name_of(tensor)), tensor.producer()
            if value is not None:
                known[name_of(tensor)] = value
            elif producer is None:
                return None
            elif producer not in nodes:
                nodes.add(producer)
                pending.append(producer)
    if elements + sum(value.size for value in known.values()) > MOST_ELEMENTS:
        return None
    model = onnx.ModelProto(ir_version=8)
    model.graph.node.extend(map(ir.serde.serialize_node, nodes))  # onnxruntime sorts them
    made = {name for node in model.graph.node for name in node.output}
    for name in sorted(known.keys() - made):
        model.graph.initializer.append(numpy_helper.from_array(known[name], name))
    model.graph.output.extend(onnx.ValueInfoProto(name=t.name) for t in last.outputs if t.name)
    return model


def _drops_at_random(node: ir.Node) -> bool:
    return node.op_type == "Dropout" and len(node.inputs) > 2
