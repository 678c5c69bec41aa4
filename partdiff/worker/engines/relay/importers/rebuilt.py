"""A network made again from the graph of a dump or a snapshot, with seeded weights."""

from __future__ import annotations

import math
import zlib
from pathlib import Path
from typing import Any, Dict, List

import numpy as np
import tvm
from tvm import relay

from partdiff.protocol.requests import ModelRequest
from partdiff.rewrites.replacement.tensors import call_operator
from partdiff.snapshot import INPUT, Graph, Node, Operand, Tensor, ops, storage
from partdiff.worker.engines.relay.importers.imported import ImportedRelay
from partdiff.worker.engines.relay.seeded_weights import UNKNOWN_SCALAR
from partdiff.worker.process.journal import Journal

_JOINS = ("concatenate", "stack", "adv_index", "einsum", "meshgrid")


def load(request: ModelRequest, journal: Journal) -> ImportedRelay:
    data = Path(request.path).read_bytes()
    graph = storage.loads(data, request.path).partitioned
    assert graph is not None
    builder = ModuleRebuilder(zlib.crc32(data))
    module = builder.module(graph)
    sources = {name: node.source_op for node in graph.nodes for name in node.names}
    return ImportedRelay(module, builder.params, sources)


class ModuleRebuilder:
    def __init__(self, seed: int) -> None:
        self.params: Dict[str, Any] = {}
        self._results: List[Any] = []
        self._random = np.random.default_rng(seed)

    def module(self, graph: Graph) -> Any:
        for node in graph.nodes:
            if node.copy_of is not None:
                self._results.append(self._results[node.copy_of])
            else:
                self._results.append(self._input(node) if node.op == INPUT else self._call(node))
        ends = [self._operand(output, Node(0, "")) for output in graph.outputs]
        body = ends[0] if len(ends) == 1 else relay.Tuple(ends)
        return relay.transform.InferType()(tvm.IRModule.from_expr(body))

    def _input(self, node: Node) -> List[Any]:
        kinds = list(map(_type, node.outputs))
        whole = relay.var(node.label, relay.TupleType(kinds) if kinds[1:] else kinds[0])
        return _fields(whole, len(kinds))

    def _call(self, node: Node) -> List[Any]:
        operands = [self._operand(operand, node) for operand in node.inputs]
        if node.op in _JOINS:
            operands = [relay.Tuple(operands)]
        elif node.op == "qnn.concatenate":  # data, scales and zero points, and the result's two
            count = len(operands) // 3
            groups = [relay.Tuple(operands[at * count : (at + 1) * count]) for at in range(3)]
            operands = [*groups[:1], *map(list, groups[1:]), *operands[-2:]]
        attrs = {k: float(v) if v in ("inf", "-inf") else v for k, v in node.attrs.items()}
        try:
            call = call_operator(relay, node.op, operands, attrs)
            call = getattr(call, "tuple_value", call)
            name = relay.SourceName(node.label)
            span = relay.Span(name, 0, 0, 0, 0) if node.names else None
            whole = relay.Call(tvm.ir.Op.get(node.op), call.args, call.attrs, None, span)
        except Exception as error:
            raise ValueError(f"{node.op} cannot be made from what is recorded of it") from error
        return _fields(whole, len(node.outputs), always=node.op == "split")

    def _operand(self, operand: Operand, reader: Node) -> Any:
        if operand.node is not None:
            return self._results[operand.node][operand.index]
        array = tvm.nd.array(self._seeded(operand, reader).astype(operand.type.dtype))
        if not operand.unbound:
            return relay.Constant(array)
        name = f"seeded_weight_{len(self.params)}"
        self.params[name] = array
        return relay.var(name, _type(operand.type))

    def _seeded(self, operand: Operand, reader: Node) -> Any:
        """Activations keep their scale, and what may be a divisor or a variance is positive."""
        shape: Any = operand.type.shape
        if operand.value is not None:
            return np.full(shape, operand.value)
        if "float" not in operand.type.dtype:
            is_weight = operand.type.dtype.endswith("int8") and ops.is_layer(reader)
            return np.asarray(self._random.integers(0, 16 if is_weight else 1, shape))
        if operand.type.elements == 1:
            return np.full(shape, UNKNOWN_SCALAR)
        if not ops.is_layer(reader) or len(shape) < 2:
            centre = 0 if ops.family(reader) == "add" else 1
            return np.asarray(self._random.uniform(centre - 0.5, centre + 0.5, shape))
        fan_in = max(1, ops.macs(reader) // max(1, reader.type.elements))
        return self._random.standard_normal(shape, np.float32) * math.sqrt(2 / fan_in)


def _type(kind: Tensor) -> Any:
    return relay.TensorType([relay.Any() if s is None else s for s in kind.shape], kind.dtype)


def _fields(whole: Any, count: int, always: bool = False) -> List[Any]:
    several = always or count > 1
    return [relay.TupleGetItem(whole, at) for at in range(count)] if several else [whole]
