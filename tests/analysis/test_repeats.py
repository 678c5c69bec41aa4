"""Which repeats of a block a search may leave out."""

from partdiff.analysis import repeats
from partdiff.snapshot import INPUT, Graph, Node, Operand, Tensor

KIND = Tensor((1, 8), "float32")


class Sketch:
    def __init__(self):
        self.graph = Graph()
        self.x = self(INPUT)

    def __call__(self, op, *sources, **attrs):
        inputs = [Operand(KIND, source) for source in sources]
        inputs += [Operand(Tensor((8, 8), "float32"))] * (op == "nn.dense")
        self.graph.nodes.append(Node(len(self.graph.nodes), op, inputs, [KIND], attrs))
        return len(self.graph.nodes) - 1

    def residual(self, x, *others, **attrs):
        inner = self("nn.dense", self("erf", self("add", self("nn.dense", x), *others), **attrs))
        return self("add", inner, x)

    def skips(self, *outputs):
        self.graph.outputs = [Operand(KIND, each) for each in outputs]
        return repeats.skips(self.graph)


def stacked(block, start, times):
    ends = [start]
    for _ in range(times):
        ends.append(block(ends[-1]))
    return ends


def test_one_repeat_stays_although_all_read_one_mask():
    net = Sketch()
    mask = net("cast", net(INPUT))
    ends = stacked(lambda x: net.residual(x, mask), net.x, 12)
    assert net.skips(ends[12]) == [(ends[12], ends[1])]


def test_two_stay_where_only_a_second_puts_an_operator_between_layers():
    net = Sketch()
    ends = stacked(lambda x: net("erf", net("nn.dense", x)), net.x, 30)
    assert net.skips(ends[30]) == [(ends[30], ends[2])]


def test_a_block_that_differs_in_one_attribute_stays():
    net = Sketch()
    first = stacked(net.residual, net.x, 6)
    second = stacked(net.residual, net.residual(first[6], odd=True), 6)
    assert net.skips(second[6]) == [(first[6], first[1]), (second[6], second[1])]


def test_a_repeat_that_is_an_output_stays():
    net = Sketch()
    ends = stacked(net.residual, net.x, 16)
    assert net.skips(ends[16], ends[8]) == [(ends[8], ends[1]), (ends[16], ends[10])]


def test_nothing_is_left_out_of_a_small_model():
    net = Sketch()
    assert net.skips(stacked(net.residual, net.x, 4)[4]) == []
