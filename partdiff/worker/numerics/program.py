"""A model that can be run one node at a time, on numpy arrays."""

from __future__ import annotations

import contextlib
import functools
import json
from collections import Counter
from typing import Any, Callable, Dict, Hashable, Iterator, List, Mapping, Protocol, Sequence, Tuple

import numpy as np

from partdiff.snapshot import INPUT, Graph, Node, Tensor, ops
from partdiff.snapshot.fragments import Port, ports
from partdiff.worker.numerics import numpy_kernels
from partdiff.worker.numerics.arrays import Array

Kernel = Callable[[Sequence[Any]], List[Any]]
_LONG_SUM = 1 << 14
OUTPUTS = -1
"""In place of a node's id: the reader of the graph's outputs."""

_kernels: Dict[Hashable, Kernel] = {}


class NotRunnableError(Exception):
    """Its text is a clause, such as "TVM cannot run nms `n4`"."""


class Compiler(Protocol):
    """What an engine knows of a graph, and the Graph does not."""

    def literal(self, node: int, position: int) -> Any:
        """The value of an operand that no node computes."""

    def hidden(self, node: Node) -> Hashable:
        """What the operator computes, where its name and attributes do not say."""

    def signature(self, node: Node, arrays: Sequence[Array]) -> Hashable:
        """What the kernel depends on besides the operator, its attributes and its types."""

    def compile(self, node: Node, arrays: Sequence[Array]) -> Kernel:
        """TVM's kernel for operands like these."""

    def build(self, inputs: Sequence[Node]) -> Kernel:
        """The whole model as TVM builds it, from these inputs to all of its outputs."""


class Program:
    def __init__(self, graph: Graph, compiler: Compiler, stock: bool = False) -> None:
        self.graph = graph
        self._compiler = compiler
        self.stock = stock
        self.sums_as_tvm_does = False
        """numpy's kernels add in float64. That would hide what TVM loses in a long sum."""
        self._folded: Dict[int, List[Any]] = {}
        self.static: set[int] = set()
        """The nodes that depend on no input."""
        for node in graph.nodes:
            if node.op != INPUT and self.static.issuperset(node.producers):
                self.static.add(node.id)
        self._borrowed: Mapping[Tuple[int, int], Any] = {}
        self._readers: Dict[Port, List[Node]] = {
            Port(each.node, each.index): [] for each in graph.outputs if each.node is not None
        }
        for node in graph.nodes:
            for port in dict.fromkeys(self.reads(node)):
                self._readers.setdefault(port, []).append(node)

    @property
    def inputs(self) -> List[Node]:
        return [node for node in self.graph.nodes if node.op == INPUT]

    @functools.cached_property
    def is_quantised(self) -> bool:
        return any(map(ops.is_quantized, self.graph.nodes))

    def constant(self, node: int, position: int) -> Any:
        """The value of a node's operand, which must not be changed. None if an input affects it."""
        operands = self.graph.outputs if node == OUTPUTS else self.graph.nodes[node].inputs
        source = operands[position].node
        if (node, position) in self._borrowed:
            return self._borrowed[node, position]
        if source is None:
            return self._compiler.literal(node, position)
        if source not in self.static:
            return None
        if source not in self._folded:
            producer = self.graph.nodes[source]
            self._folded[source] = self.evaluate(producer, self.operands(producer, {}))
        return self._folded[source][operands[position].index]

    def operands(self, node: Node, values: Mapping[Port, Array]) -> List[Any]:
        return [
            self.constant(node.id, position)
            if operand.node is None or operand.node in self.static
            else values[Port(operand.node, operand.index)]
            for position, operand in enumerate(node.inputs)
        ]

    def evaluate(self, node: Node, arrays: Sequence[Array]) -> List[Any]:
        """One node's results, given all of its operands."""
        by_tvm = self.stock or (self.sums_as_tvm_does and _rounds_much(node, arrays))
        results = None if by_tvm else numpy_kernels.run(node, arrays)
        if results is not None:
            return results
        try:
            types = [(array.shape, str(array.dtype)) for array in arrays]
            key = json.dumps([node.op, node.attrs, types]), self._compiler.signature(node, arrays)
            if key not in _kernels:
                _kernels[key] = self._compiler.compile(node, arrays)
            return _kernels[key]([np.require(array, requirements=["C", "W"]) for array in arrays])
        except Exception as error:  # TVM raises many kinds
            raise NotRunnableError(f"TVM cannot run {node.op} `{node.label}` alone") from error

    def run(
        self, values: Dict[Port, Array], nodes: Sequence[int] | None = None
    ) -> Iterator[Tuple[Node, List[Any]]]:
        """Each of `nodes`, or of all that compute on an input, with its results.

        `values` holds their inputs at first, and later the tensors that are still to be read. The
        caller may replace those between two nodes.
        """
        if nodes is None:
            nodes = [n.id for n in self.graph.nodes if n.op != INPUT and n.id not in self.static]
        order = [self.graph.nodes[node] for node in nodes]
        readers = Counter(port for node in order for port in self.reads(node))
        for node in order:
            results = self.evaluate(node, self.operands(node, values))
            for port in self.reads(node):
                readers[port] -= 1
                if not readers[port]:
                    del values[port]
            for index, result in enumerate(results):
                if readers[Port(node.id, index)]:
                    values[Port(node.id, index)] = result
            yield node, results

    def run_built(self, feed: Mapping[Port, Array]) -> Dict[Port, Array]:
        """The outputs of TVM's build of the whole model, which owes nothing to `run`."""
        given = [np.require(feed[Port(node.id)], requirements=["C", "W"]) for node in self.inputs]
        try:
            results = zip(self.graph.outputs, self._built(given))
        except Exception as error:  # TVM raises many kinds
            raise NotRunnableError("TVM cannot build and run the whole model") from error
        return {Port(o.node, o.index): result for o, result in results if o.node is not None}

    @functools.cached_property
    def _built(self) -> Kernel:
        return self._compiler.build(self.inputs)

    @contextlib.contextmanager
    def with_constants(self, arrays: Mapping[Tuple[int, int], Any]) -> Iterator[None]:
        """Other values for some operands, by node and position."""
        self._borrowed = arrays
        try:
            yield
        finally:
            self._borrowed = {}

    def borrows(self, nodes: Sequence[int]) -> bool:
        return any(node in nodes for node, _ in self._borrowed)

    def type(self, port: Port) -> Tensor:
        outputs = self.graph.nodes[port.node].outputs
        return outputs[port.index] if port.index < len(outputs) else Tensor()

    def hidden(self, node: Node) -> Hashable:
        return self._compiler.hidden(node)

    def readers(self, port: Port) -> List[Node]:
        return self._readers.get(port, [])

    def is_read(self, port: Port) -> bool:
        return port in self._readers

    def reads(self, node: Node) -> List[Port]:
        """The operands that depend on an input."""
        return ports(node.inputs, self.static)


def _rounds_much(node: Node, arrays: Sequence[Array]) -> bool:
    """Whether it adds numbers in float16, or very many of any type."""
    if not (ops.is_layer(node) or ops.family(node) in ("average", "sum", "softmax")):
        return False
    return arrays[0].dtype == np.float16 or arrays[0].size > _LONG_SUM * node.type.elements
