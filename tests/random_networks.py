"""Random networks as lists of steps that a test can edit, and their snapshots."""

import random
from dataclasses import dataclass, field

from partdiff.snapshot import (
    INPUT,
    Graph,
    ModelInfo,
    Node,
    Operand,
    Region,
    RuleVerdict,
    Snapshot,
    Tensor,
    ops,
)


@dataclass
class Step:
    name: str
    op: str
    sources: list
    block: int
    attrs: dict = field(default_factory=dict)
    host: bool = False
    cut: bool = False
    """Starts a new region although nothing is on the host."""


def random_step(rng, name, source, block, op=None):
    op = op or rng.choice(["nn.conv2d", "nn.conv2d", "nn.relu", "sigmoid", "nn.max_pool2d"])
    attrs = {}
    if op == "nn.conv2d":
        attrs = {"kernel_size": [rng.choice([1, 3])] * 2, "dilation": [rng.choice([1, 1, 2])] * 2}
    elif op == "nn.max_pool2d":
        attrs = {"pool_size": [rng.choice([3, 5])] * 2}
    return Step(name, op, [source], block, attrs, host=rng.random() < 0.2)


def random_network(rng):
    """Chains, residuals and branches that are often twins. It may shrink, and end in a dense."""
    steps, last = [], "x"
    for block in range(rng.randint(4, 7)):
        steps.append(random_step(rng, f"b{block}", last, block, "nn.conv2d"))
        if rng.random() < 0.3:
            steps[-1].attrs["strides"] = [2, 2]
        ends, twin = [], rng.random()
        for branch in range(rng.choice([1, 1, 2, 3])):
            chooser = random.Random(twin if twin < 0.5 else rng.random())
            end = f"b{block}"
            for depth in range(chooser.randint(0, 3)):
                steps.append(random_step(chooser, f"b{block}_{branch}_{depth}", end, block))
                steps[-1].host, end = rng.random() < 0.2, steps[-1].name
            ends.append(end)
        last, ends = ends[0], list(dict.fromkeys(ends))
        if ends[1:]:
            last = f"b{block}_join"
            steps.append(Step(last, "add", ends, block, host=rng.random() < 0.1))
    if rng.random() < 0.5:
        steps.append(Step("flat", "nn.batch_flatten", [last], -1))
        steps.append(Step("head", "nn.dense", ["flat"], -1, host=rng.random() < 0.3))
    return steps


def insert_after(steps, new):
    (source,) = new.sources
    for step in steps:
        step.sources = [new.name if each == source else each for each in step.sources]
    steps.insert([step.name for step in steps].index(source) + 1, new)


def as_snapshot(steps, *, size=(1, 256), weights=0, order=None, prefix="", merges=True):
    by_name, shuffler = {step.name: step for step in steps}, random.Random(order)
    nodes = [Node(0, INPUT, [], [Tensor((size[0], 4, size[1], size[1]), "float32")], names=["x"])]
    made, stages = {"x": nodes[0]}, {0: 0}

    def build(name):
        if name not in made:
            step = by_name[name]
            sources = step.sources[:]
            if order is not None:
                shuffler.shuffle(sources)
            above = list(map(build, sources))
            node = made[name] = _node(len(nodes), step, above, weights)
            node.names = [prefix + name]
            nodes.append(node)
            stages[node.id] = max(stages[each.id] for each in above) + (step.host or step.cut)
        return made[name]

    end = build(steps[-1].name)
    offloaded = [made[step.name] for step in steps if not step.host]
    regions = _draw_regions(nodes, offloaded, stages, merges)
    graph = Graph(nodes, [Operand(end.type, end.id)], regions)
    return Snapshot(ModelInfo(prefix + "net", "onnx"), partitioned=graph, merges_regions=merges)


def _node(number, step, above, weights):
    inputs, shape = [Operand(each.type, each.id) for each in above], above[0].type.shape
    if "strides" in step.attrs:
        shape = (*shape[:2], shape[2] // 2, shape[3] // 2)
    if step.op == "nn.conv2d":
        inputs.append(Operand(Tensor((4, 4, *step.attrs["kernel_size"]), "float32")))
    elif step.op == "nn.batch_flatten":
        shape = shape[0], above[0].type.elements // shape[0]
    elif step.op == "nn.dense":
        inputs.append(Operand(Tensor((10, shape[1]), "float32")))
        shape = shape[0], 10
    node = Node(number, step.op, inputs, [Tensor(shape, "float32")], dict(step.attrs))
    if ops.is_layer(node):
        source = random.Random(f"{weights}{step.name}")
        node.fingerprint = [source.random() * 2 for _ in range(8)]
    if step.host:  # a reason of its own, so that each has a finding of its own
        reason = f"{step.name} is not taken"
        node.attempts = [RuleVerdict("refused", "observed", step.name, reason, condition=reason)]
    return node


def _draw_regions(nodes, offloaded, stages, merges):
    """Neighbours merge unless a path between them leaves the accelerator."""
    components = {node.id: {node.id} for node in offloaded}
    for node in offloaded if merges else ():
        for producer in node.producers:
            if producer in components and stages[producer] == stages[node.id]:
                joined = components[node.id] | components[producer]
                components.update(dict.fromkeys(joined, joined))
    firsts = sorted({min(component) for component in components.values()})
    for number, component in components.items():
        nodes[number].region = firsts.index(min(component))
    return [Region(f"region_{first}") for first in firsts]
