"""The graph executor's JSON, against the fused modules that TVM made it from."""

import collections
import json

import pytest
from formats.dumps.builds import build
from formats.dumps.dump_support import graph_of, read, renumbered, without
from formats.dumps.programs import COMPILER, conv, live_graph, networks, partition, typed, weights
from hypothesis import given, settings
from hypothesis import strategies as st
from tvm import relay

from partdiff.analysis.align import align
from partdiff.errors import PartdiffError
from partdiff.formats.dumps.executor.names import parse_name
from partdiff.snapshot import Tensor, ops

X = relay.var("x", shape=(1, 4, 6, 6))


def model(dilation=1, activation=relay.nn.relu, skip=0, units=5):
    first = relay.nn.relu(relay.nn.bias_add(conv(X), weights(4)))
    second = activation(conv(first, dilation=(dilation,) * 2, padding=(dilation,) * 2))
    third = conv(second, 1) + (first, X)[skip]
    return typed(relay.nn.dense(relay.nn.batch_flatten(third), weights(units, 144), units=units))


@pytest.fixture(scope="module")
def built():
    return build(model())[0]


def differences(left, right):
    """The operators that have no partner, or whose partner differs."""
    pairs = align(left, right).pairs

    return [
        (node.id, node.op)
        for node in left.nodes
        if node.id not in pairs or node.attrs != right.nodes[pairs[node.id]].attrs
    ]


@settings(max_examples=6)
@given(networks(), st.randoms(use_true_random=False))
def test_operators_and_macs_survive_a_build_and_any_numbering(module, random):
    text, fused = build(module)
    graph, truth = graph_of(text), live_graph(fused)
    assert without(graph_of(renumbered(text, random)), names=[]) == without(graph, names=[])
    assert [o.type for o in graph.outputs] == [o.type for o in truth.outputs]
    assert sorted(filter(None, map(ops.macs, graph.nodes))) == sorted(
        filter(None, map(ops.macs, truth.nodes))
    )
    # A function that only reshapes has no name, and a truncated name hides some operators.
    found, real = (
        collections.Counter(n.op for n in g.nodes if ops.family(n) != "reshape" and n.op != "fused")
        for g in (graph, truth)
    )
    assert found <= real if any(n.op == "fused" for n in graph.nodes) else found == real
    shapes = {(node.op, node.type.shape) for node in truth.nodes}
    for node in graph.nodes:
        if node.type != Tensor() and node.op not in ("reshape", "fused"):
            assert (node.op, node.type.shape) in shapes


def test_a_plain_network_gets_its_true_edges_and_weights():
    module = model()
    graph = graph_of(relay.build(module, "llvm").get_graph_json())
    truth = live_graph(module)

    def wiring(g):
        return [
            (ops.family(n), [(o.node, o.type.shape) for o in n.inputs][1:], n.producers)
            for n in g.nodes
        ]

    assert wiring(graph) == wiring(truth)
    assert graph.nodes[1].layout == "NCHW"


@pytest.mark.parametrize(
    ("change", "located"),
    [
        ({}, []),
        ({"dilation": 2}, [(4, "nn.conv2d")]),
        ({"activation": relay.tanh}, [(4, "nn.conv2d"), (5, "nn.relu")]),
        ({"skip": 1}, [(0, "input"), (3, "nn.relu"), (7, "add")]),
        ({"units": 7}, [(9, "nn.dense")]),
    ],
)
def test_a_real_change_is_located(built, change, located):
    assert differences(graph_of(built), graph_of(build(model(**change))[0])) == located


def test_operands_that_change_places_are_a_change():
    document = json.loads(build(typed(relay.concatenate([conv(X), conv(X, 1)], 1)))[0])
    before = graph_of(json.dumps(document))
    document["nodes"][-1]["inputs"].reverse()
    assert differences(before, graph_of(json.dumps(document))) == [(3, "concatenate")]


def test_external_functions_are_regions():
    y = relay.exp(conv(relay.tanh(relay.nn.relu(conv(X)))))
    module = partition(typed(y), ["nn.conv2d", "nn.relu"])
    regions = live_graph(module).regions
    text = build(module)[0]
    for spelling in (text, text.replace('"Compiler"', '"other"')):
        snapshot = read(spelling)
        assert snapshot.settings.backend == COMPILER
        assert snapshot.partitioned.regions == regions
        assert [(n.op, n.region) for n in snapshot.partitioned.nodes] == [
            ("input", None),
            ("external", 0),
            ("tanh", None),
            ("external", 1),
            ("exp", None),
        ]


def test_weights_that_were_never_bound_are_not_inputs():
    kernel, bias = relay.var("kernel", shape=(4, 4, 1, 1)), relay.var("bias", shape=(4,))
    data = relay.var("p0", shape=(1, 4, 6, 6))
    y = relay.nn.bias_add(relay.nn.conv2d(data, kernel, channels=4, kernel_size=(1, 1)), bias)
    graph = graph_of(build(typed(y))[0])
    assert [node.names for node in graph.nodes if node.op == "input"] == [["p0"]]
    assert [o.unbound for n in graph.nodes for o in n.inputs if o.node is None] == [True, True]


def test_a_truncated_name_gives_only_the_operators_that_it_holds_in_full():
    y = conv(X)
    for _ in range(12):
        y = relay.nn.bias_add(y, weights(4))
    snapshot = read(build(typed(y))[0])
    found = [node.op for node in snapshot.partitioned.nodes]
    assert found == ["input", "nn.conv2d", *["nn.bias_add"] * 5, "fused"]
    assert ops.macs(snapshot.partitioned.nodes[1]) == 36 * 144
    assert any("do not give all their operators" in caveat for caveat in snapshot.caveats)


@pytest.mark.parametrize(
    ("name", "operators", "rest"),
    [
        ("fused_nn_conv2d_transpose_add_12", ["nn.conv2d_transpose", "add"], ""),
        ("tvmgen_my_net_fused_nn_contrib_conv2d_NCHWc", ["nn.contrib_conv2d_NCHWc"], ""),
        ("fused_exp_my_add_1", ["exp"], "my_add"),
        (
            "fused" + "_exp" * 17 + "_nn_pad_1844674407370955__1",
            [*["exp"] * 17, "nn.pad"],
            "...1844674407370955",
        ),
        (
            "fused" + "_exp" * 17 + "_log_lo_0f3df3779d98b3_",
            [*["exp"] * 17, "log"],
            "lo...0f3df3779d98b3",
        ),
    ],
)
def test_names_of_fused_functions(name, operators, rest):
    assert parse_name(name) == (operators, rest)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda d: d.pop("heads"), "'heads' is missing"),
        (lambda d: d["heads"].append([99, 0, 0]), "node 99, which is not there"),
        (lambda d: d["nodes"][3]["inputs"].append(d["heads"][0]), "form a cycle"),
        (lambda d: d["nodes"].pop(), "but it lists"),
        (lambda d: d["attrs"]["shape"][1][0].append(-4), "one valid type"),
        (lambda d: d["nodes"].extend([0] * 100_000), "limit of 100,000 nodes"),
    ],
)
def test_damage_is_named(built, damage, cause):
    document = json.loads(built)
    damage(document)
    with pytest.raises(PartdiffError, match=cause):
        read(json.dumps(document), "graph-json")
