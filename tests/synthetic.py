"""Generated snapshots for testing pure analysis. A seed fixes the network; a style spells it."""

import random

from partdiff.snapshot import INPUT, Graph, ModelInfo, Node, Operand, Region, Snapshot, Tensor


class _Builder:
    def __init__(self, seed, style, weights, host_share):
        self.nodes = []
        self.layout = "NHWC" if style == "tf" else "NCHW"
        self.type = Tensor((1, 8, 8, 4) if style == "tf" else (1, 4, 8, 8), "float32")
        self._seed, self._weights, self._host_share = seed, weights, host_share

    def node(self, op, name, *inputs, **fields):
        on_host = op == INPUT or random.Random(f"{self._seed}{name}").random() < self._host_share
        number = len(self.nodes)
        region = None if on_host else 0
        self.nodes.append(
            Node(number, op, [*inputs], [self.type], names=[name], region=region, **fields)
        )
        return Operand(self.type, number)

    def layer(self, x, name, size):
        source = random.Random("" if self._weights == "alike" else self._weights + name)
        fingerprint = [] if self._weights == "none" else [source.random() * 2 for _ in range(8)]
        kernel, vector = Tensor((4, 4, size, size), "float32"), Operand(Tensor((4,), "float32"))
        attrs = {"data_layout": self.layout}
        y = self.node("nn.conv2d", name, x, Operand(kernel), attrs=attrs, fingerprint=fingerprint)
        y = self.node(
            "nn.batch_norm" if self.layout == "NHWC" else "nn.bias_add", f"{name}/b", y, vector
        )
        return self.node("nn.relu", f"{name}/relu", y)


def synthetic_snapshot(
    blocks, seed, *, style="tf", weights="distinct", host_share=0.0, swap_branches=False
):
    choices = random.Random(seed)
    builder = _Builder(seed, style, weights, host_share)
    x = builder.node(INPUT, "x")
    for block in range(blocks):
        kind, size = choices.choice(["plain", "residual", "twins"]), choices.choice([1, 3])
        if kind == "twins":
            order = "ba" if swap_branches else "ab"
            branches = [builder.layer(x, f"{block}{branch}", size) for branch in order]
            x = builder.node("add", f"{block}/join", *branches)
        else:
            y = builder.layer(x, str(block), size)
            x = builder.node("add", f"{block}/join", x, y) if kind == "residual" else y
    graph = Graph(builder.nodes, [x], [Region("region")])
    return Snapshot(ModelInfo(style, style), partitioned=graph)
