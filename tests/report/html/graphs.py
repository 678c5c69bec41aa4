"""Snapshots of a chosen shape and size."""

from partdiff.snapshot import INPUT, Graph, ModelInfo, Node, Operand, Region, Snapshot, Tensor

DATA = Tensor((1, 8, 8, 8), "float32")
KERNEL = Operand(Tensor((8, 8, 1, 1), "float32"))


def snapshot_of(producers, regions, name="model"):
    """Operator i reads `producers[i - 1]` and is in `regions[i - 1]`. Node 0 is the input."""
    numbers = {r: n for n, r in enumerate(dict.fromkeys(r for r in regions if r is not None))}
    nodes = [Node(0, INPUT, [], [DATA], names=["x"])]
    for number, (reads, region) in enumerate(zip(producers, regions, strict=True), 1):
        inputs = [Operand(DATA, producer) for producer in reads]
        op, inputs = ("add", inputs) if inputs[1:] else ("nn.conv2d", [*inputs, KERNEL])
        nodes.append(
            Node(number, op, inputs, [DATA], names=[f"op{number}"], region=numbers.get(region))
        )
    graph = Graph(nodes, [Operand(DATA, len(nodes) - 1)], [Region(f"r{n}") for n in numbers])
    return Snapshot(ModelInfo(name, "onnx"), partitioned=graph)


def chain(length, on_host=(), name="model"):
    """Convolutions in a row. Each one on the host ends a region."""
    numbers = range(1, length + 1)
    regions = [None if n in on_host else sum(h < n for h in on_host) for n in numbers]
    return snapshot_of([[n - 1] for n in numbers], regions, name)
