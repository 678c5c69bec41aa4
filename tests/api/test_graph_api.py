"""The graph of a live module or a file, from Python."""

import pytest
from nets import build, two_convs
from support import MNIST_ONNX
from tvm import relay
from tvm.relay.op.contrib.bnns import partition_for_bnns

import partdiff


def test_a_live_module_keeps_its_attributes_and_types():
    module, _ = build(lambda n, x: relay.nn.relu(n.conv(x, strides=(2, 2), padding=(0, 1, 2, 3))))
    graph = partdiff.load_graph(module)
    assert [node.op for node in graph.nodes] == ["input", "nn.conv2d", "nn.relu"]
    conv = graph.nodes[1]
    assert (conv.attrs["strides"], conv.attrs["padding"]) == ([2, 2], [0, 1, 2, 3])
    assert str(conv.type) == "float32[1,4,4,5]"
    assert list(partdiff.to_networkx(graph).edges()) == [(0, 1), (1, 2)]


def test_a_file_with_a_backend_has_regions():
    assert not partdiff.load_graph(MNIST_ONNX).regions
    graph = partdiff.load_graph(MNIST_ONNX, backend="bnns")
    assert [node.region for node in graph.nodes if node.op == "nn.conv2d"] == [0, 1, 2, 3]
    assert partdiff.to_dot(graph).count("subgraph") == 4


def test_two_modules_that_are_already_partitioned():
    whole, bare = partition_for_bnns(*build(two_convs)), build(two_convs)[0]
    assert partdiff.diff(whole, whole).same_placement
    report = partdiff.diff(whole, bare)
    assert [str(side.figures.layers) for side in report.sides] == ["2 of 2", "0 of 2"]
    assert report.same_placement is False


def test_the_callers_module_is_left_alone():
    module, params = build(two_convs, bound=False)
    before = str(module)
    assert str(partdiff.show((module, params), backend="bnns").sides[0].figures.layers) == "2 of 2"
    assert str(module) == before


def test_a_layer_that_two_patterns_copy_counts_once():
    def residual(net, x):
        a = net.add(net.conv(x))
        return relay.add(a, net.add(net.conv(a)))

    report = partdiff.show(build(residual), backend="dnnl", fixes=False)
    figures = report.sides[0].figures
    assert sum(region.ops["nn.conv2d"] for region in figures.regions) == 3
    assert str(figures.layers) == "2 of 2"


def test_so_does_one_whose_copies_a_later_pass_rebuilds():
    def residual(net, x):
        a = net.batch_norm(net.conv(x))
        return relay.add(a, net.batch_norm(net.conv(a)))

    figures = partdiff.show(build(residual), backend="clml", fixes=False).sides[0].figures
    assert sum(region.ops["nn.conv2d"] for region in figures.regions) == 3
    assert str(figures.layers) == "2 of 2"


def test_anything_else_is_refused():
    with pytest.raises(partdiff.PartdiffError, match="cannot read a int"):
        partdiff.load_graph(7)
