"""Turns the executor's steps into a Graph that does not depend on how they were numbered."""

from __future__ import annotations

import re

from partdiff.formats.dumps.dump import compiler_of, some
from partdiff.formats.dumps.executor.document import Document, Entry, ExecutorStep
from partdiff.formats.dumps.executor.fused import REST, open_function
from partdiff.formats.dumps.executor.names import parse_name
from partdiff.formats.dumps.executor.wiring import Wiring
from partdiff.formats.dumps.operators import LAYERS
from partdiff.formats.dumps.order import post_order
from partdiff.formats.dumps.size_caps import check_nodes
from partdiff.snapshot import EXTERNAL, INPUT, Graph, Node, Operand, Region

_BOUND_WEIGHT = re.compile(r"p\d+")


class ExecutorGraphBuilder:
    def __init__(self, document: Document) -> None:
        self.graph = Graph()
        self._steps = steps = document.steps
        self._results: dict[int, int] = {}
        """For each step but the weights, the node that gives its results."""
        live = post_order(
            (number for number, _ in document.heads),
            lambda number: (source for source, _ in steps[number].inputs),
        )
        self._names = {n: parse_name(steps[n].function) for n in live if steps[n].function}
        variables = [number for number in live if not steps[number].function]
        self._bound = {n for n in variables if _BOUND_WEIGHT.fullmatch(steps[n].name)}
        self._unbound = self._read_as_weights().intersection(variables) - self._bound
        if len(self._bound) + len(self._unbound) == len(variables):
            self._bound -= {min(self._bound, default=0)}  # the input is named like a weight
        weights = self._bound | self._unbound
        computed = {number: steps[number] for number in live if number not in weights}
        wiring = Wiring(computed)
        for number, step in computed.items():
            self._add(number, step)
            self.graph.nodes[-1].attrs |= wiring.of(number)
        self.graph.outputs = [self._operand(head) for head in document.heads]

    def caveats(self) -> list[str]:
        nodes = self.graph.nodes
        caveats = [
            "Graph JSON names only the operators of each fused function. Their attributes are "
            "unknown, and the edges among them are assumed. A changed attribute shows as a changed "
            "`hash`, which is comparable only between builds by the same TVM."
        ]
        if self.graph.regions:
            caveats.append(
                "Each external function is one opaque node: its layers and MACs are not counted, "
                "and a change inside it is not seen. `print(mod)` after partitioning opens them."
            )
        if partial := [node.label for node in nodes if node.op == REST]:
            caveats.append(
                f"The names of {some(partial)} do not give all their operators; "
                f"the rest of each is one node, `{REST}`."
            )
        if any(node.op.endswith("_without_weight_transform") for node in nodes):
            caveats.append("The build repacked some convolutions, so their MACs are not reliable.")
        return caveats

    def _read_as_weights(self) -> set[int]:
        """The steps that are only ever the kernel of a layer, or the bias that follows it."""
        weights: set[int] = set()
        data: set[int] = set()
        for number, fused in self._names.items():
            ops = fused.ops if fused else []
            has_kernel = bool(ops) and ops[0] in LAYERS and "matmul" not in ops[0]
            parameters = has_kernel + (has_kernel and ops[1:2] == ["nn.bias_add"])
            for position, (source, _) in enumerate(self._steps[number].inputs):
                (weights if 1 <= position <= parameters else data).add(source)
        return weights - data

    def _add(self, number: int, step: ExecutorStep) -> None:
        nodes, regions = self.graph.nodes, self.graph.regions
        arguments = [self._operand(entry) for entry in step.inputs]
        fused = self._names.get(number)
        if not step.function:
            nodes.append(Node(len(nodes), INPUT, [], step.outputs, names=[step.name]))
        elif fused and "Compiler" not in step.attrs:
            check_nodes(len(nodes) + len(fused.ops))
            nodes += open_function(step, fused, arguments, len(nodes))
        else:
            # Its hash is left out: that covers the function's symbol, which has a number in it.
            node = Node(len(nodes), EXTERNAL, arguments, step.outputs, names=[step.name])
            node.region = len(regions)
            compiler = step.attrs.get("Compiler") or compiler_of(step.function)
            regions.append(Region(step.function, compiler, returns_tuple=len(step.outputs) > 1))
            nodes.append(node)
        self._results[number] = len(nodes) - 1

    def _operand(self, entry: Entry) -> Operand:
        number, index = entry
        kind = self._steps[number].outputs[index]
        if number in self._results:
            return Operand(kind, self._results[number], index)
        return Operand(kind, unbound=number in self._unbound)
