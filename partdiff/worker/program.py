"""A model that can be run one node at a time, on numpy arrays."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any, Callable, Dict, Hashable, Iterator, List, Mapping, Protocol, Sequence, Tuple

import numpy as np

from partdiff.snapshot import INPUT, Graph, Node
from partdiff.snapshot.fragments import Fragment, Port
from partdiff.worker import numpy_kernels

Kernel = Callable[[Sequence[Any]], List[Any]]
OUTPUTS = -1
"""In place of a node's id: the reader of the graph's outputs."""

_kernels: Dict[Hashable, Kernel] = {}


class NotRunnableError(Exception):
    """Its text is a clause, such as "TVM cannot run nms `n4`"."""


class Compiler(Protocol):
    """What an engine knows of a graph, and the Graph does not."""

    def literal(self, node: int, position: int) -> Any:
        """The value of an operand that no node computes."""

    def signature(self, node: Node, arrays: Sequence[Any]) -> Hashable:
        """What the kernel depends on besides the operator, its attributes and its types."""

    def compile(self, node: Node, arrays: Sequence[Any]) -> Kernel:
        """TVM's kernel for operands like these."""


class Program:
    def __init__(self, graph: Graph, compiler: Compiler, stock: bool = False) -> None:
        self.graph = graph
        self._compiler = compiler
        self._stock = stock
        self._folded: Dict[int, List[Any]] = {}
        self.static: set[int] = set()
        """The nodes that depend on no input."""
        for node in graph.nodes:
            if node.op != INPUT and self.static.issuperset(node.producers):
                self.static.add(node.id)

    @property
    def inputs(self) -> List[Node]:
        return [node for node in self.graph.nodes if node.op == INPUT]

    def constant(self, node: int, position: int) -> Any:
        """The value of a node's operand, which must not be changed. None if an input affects it."""
        operands = self.graph.outputs if node == OUTPUTS else self.graph.nodes[node].inputs
        source = operands[position].node
        if source is None:
            return self._compiler.literal(node, position)
        if source not in self.static:
            return None
        if source not in self._folded:
            producer = self.graph.nodes[source]
            self._folded[source] = self.evaluate(producer, self.operands(producer, {}))
        return self._folded[source][operands[position].index]

    def operands(self, node: Node, values: Mapping[Port, Any]) -> List[Any]:
        return [
            self.constant(node.id, position)
            if operand.node is None or operand.node in self.static
            else values[Port(operand.node, operand.index)]
            for position, operand in enumerate(node.inputs)
        ]

    def evaluate(self, node: Node, arrays: Sequence[Any]) -> List[Any]:
        """One node's results, given all of its operands."""
        results = None if self._stock else numpy_kernels.run(node, arrays)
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
        self, values: Dict[Port, Any], nodes: Sequence[int] | None = None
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

    def compute(self, fragment: Fragment, arrays: Sequence[Any]) -> Any:
        """A fragment's output, given its inputs."""
        values, output = dict(zip(fragment.inputs, arrays)), fragment.output
        found = values.get(output)
        for node, results in self.run(values, fragment.nodes):
            found = results[output.index] if node.id == output.node else found
        return found

    def reads(self, node: Node) -> List[Port]:
        """The operands that depend on an input."""
        return [
            Port(operand.node, operand.index)
            for operand in node.inputs
            if operand.node is not None and operand.node not in self.static
        ]
