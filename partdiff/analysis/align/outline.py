"""A graph's activations: without duplicated nodes, and without sums done on weights alone."""

from __future__ import annotations

from partdiff.snapshot import INPUT, Graph, Node, Operand, ops, parts, work


class Outline:
    """What the rest of analysis walks. Its nodes keep the ids that they have in the graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.original = [n.id if n.copy_of is None else n.copy_of for n in graph.nodes]
        """For each node, the one of its copies that stands for them all."""
        self.static: set[int] = set()
        """Nodes that depend on no input."""
        self.nodes: list[Node] = []
        self.copies: dict[int, list[Node]] = {}
        """Each node of `nodes`, with its duplicates."""
        self.producers: dict[int, list[int]] = {}
        self.consumers: dict[int, list[int]] = {}
        for node in graph.nodes:
            producers = [self.original[p] for p in node.producers if p not in self.static]
            if not producers and node.op != INPUT:
                self.static.add(node.id)
            elif self.original[node.id] in self.copies:
                self.copies[self.original[node.id]].append(node)
            else:
                self.original[node.id] = node.id
                self.nodes.append(node)
                self.copies[node.id] = [node]
                self.producers[node.id] = list(dict.fromkeys(producers))
                self.consumers[node.id] = []
                for producer in self.producers[node.id]:
                    self.consumers[producer].append(node.id)
        self.layers = [node for node in self.nodes if ops.is_layer(node)]
        self.source_layers = parts.source_layers(self.layers)
        """The same, with the parts of a layer that a rewrite has split in one list."""
        self.heavy = [node for node in self.nodes if work.is_heavy(node)]
        """The layers, and the other operators that do as much work."""
        self.inputs = [node for node in self.nodes if node.op == INPUT]

    def __getitem__(self, node: int) -> Node:
        return self.graph.nodes[node]

    def weights(self, node: Node) -> list[Operand]:
        """The constant operands that are matrices or kernels, and not mere vectors."""
        return [
            operand
            for operand in node.inputs
            if operand.node is None or operand.node in self.static
            if sum(size != 1 for size in operand.type.shape) > 1
        ]

    def source(self, node: Node) -> Node | None:
        """The operator that computed a node's first activation, before any mere moves."""
        while producers := self.producers.get(self.original[node.id]):
            node = self[producers[0]]
            if not ops.only_moves_data(node):
                return node
        return None

    def readers(self, node: Node) -> list[Node]:
        """The operators that compute on a node's result, after any mere moves."""
        found: dict[int, Node] = {}
        pending = list(self.consumers.get(self.original[node.id], ()))
        while pending:
            reader = self[pending.pop()]
            if ops.only_moves_data(reader):
                pending += self.consumers[reader.id]
            else:
                found[reader.id] = reader
        return list(found.values())
