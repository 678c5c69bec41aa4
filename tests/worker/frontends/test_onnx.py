"""ONNX files as exporters write them."""

import numpy as np
import onnx
import pytest
from onnx import helper
from worker.frontends.importing import dataflow, load, ops, refusal, same_module, snapshot
from worker.frontends.onnx_models import conv_net, graph, model, node, save, value, weights

from partdiff.snapshot import storage

HOSTILE = ["</script>", "a b\t\n", "\x1b[31mred", "名前 é", "x:y^z", "{0}%s'\""]


def reversed_nodes(proto):
    proto.graph.node.reverse()


def weights_as_inputs(proto):
    proto.ir_version = 3
    proto.graph.input.extend(value(t.name, t.dims) for t in proto.graph.initializer)


def weights_as_nodes(proto):
    proto.graph.node.extend(
        node("Constant", [], [t.name], value=t) for t in proto.graph.initializer
    )
    del proto.graph.initializer[:]


def sparse_weights(proto):
    tensor = proto.graph.initializer.pop()
    flat = onnx.numpy_helper.to_array(tensor).reshape(-1)
    parts = [onnx.numpy_helper.from_array(a, tensor.name) for a in (flat, np.arange(flat.size))]
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, tensor.dims))


def newest_versions(proto):
    proto.ir_version, proto.opset_import[0].version = onnx.IR_VERSION, 24


def unknown_batch(proto):
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "N"


def dead_ends(proto):
    proto.graph.input.append(value("labels"))
    proto.graph.node.append(node("Det", ["labels"], ["unused"]))


def in_a_function(proto):
    inner = [node("Conv", ["a", "k"], ["b"]), node("Relu", ["b"], ["c"])]
    inner[0].attribute.add(name="pads", ref_attr_name="border", type=onnx.AttributeProto.INTS)
    proto.functions.append(
        helper.make_function(
            "own", "Block", ["a", "k"], ["c"], inner, proto.opset_import, ["border"]
        )
    )
    del proto.graph.node[:2]
    proto.graph.node.append(node("Block", ["x", "w1"], ["r1"], domain="own", border=[1] * 4))


def renamed(names):
    def rename(proto):
        tensors = dict(zip(["x", "w1", "c1", "r1", "w2", "c2"], names, strict=True))
        for named in (*proto.graph.input, *proto.graph.initializer):
            named.name = tensors[named.name]
        for each, name in zip(proto.graph.node, names, strict=False):
            each.name = name
            each.input[:] = [tensors[tensor] for tensor in each.input]
            each.output[:] = [tensors.get(tensor, tensor) for tensor in each.output]

    return rename


@pytest.mark.parametrize(
    "respell",
    [
        *(reversed_nodes, weights_as_inputs, weights_as_nodes, sparse_weights, newest_versions),
        *(unknown_batch, dead_ends, in_a_function, renamed(HOSTILE)),
        renamed([f"a\0{number}" for number in range(6)]),
    ],
)
def test_each_spelling_is_placed_like_the_clean_model(tmp_path, respell):
    other = conv_net()
    respell(other)
    clean, spelt = save(conv_net(), tmp_path), save(other, tmp_path, "OTHER.BIN")
    assert same_module(load(clean), load(spelt))
    assert dataflow(snapshot(spelt).partitioned) == dataflow(snapshot(clean).partitioned)


def test_nodes_keep_the_users_names(tmp_path):
    proto = conv_net()
    renamed(HOSTILE)(proto)
    nodes = snapshot(save(proto, tmp_path)).imported.nodes[1:]
    assert [n.names for n in nodes] == [[name] for name in HOSTILE[:4]]
    assert [n.source_op for n in nodes] == ["Conv", "Relu", "Conv", "Sigmoid"]


def test_unnamed_and_twice_named_nodes_go_by_their_result(tmp_path):
    proto = conv_net()
    for each, name in zip(proto.graph.node, ["conv", "", "conv", "gate"], strict=True):
        each.name = name
    assert [n.label for n in load(save(proto, tmp_path)).graph.nodes[1:]] == [
        "c1",
        "r1",
        "c2",
        "gate",
    ]


def test_snapshots_repeat_byte_for_byte(tmp_path):
    path = save(conv_net(["N", 3, 8, 8]), tmp_path)
    assert storage.dumps(snapshot(path)) == storage.dumps(snapshot(path))


def external(folder):
    folder.mkdir(exist_ok=True)
    path = folder / "net.onnx"
    onnx.save(conv_net(), path, save_as_external_data=True, location="net.data", size_threshold=0)
    return path


def relocate(path, location):
    proto = onnx.load(path, load_external_data=False)
    for tensor in proto.graph.initializer:
        tensor.external_data[0].value = location
    path.write_bytes(proto.SerializeToString())


def test_external_data(tmp_path):
    imported = load(external(tmp_path))
    assert same_module(imported, load(save(conv_net(), tmp_path)))
    assert imported.notes.files == [str(tmp_path / "net.data")]


def test_external_data_that_is_cut_short_a_pointer_or_missing(tmp_path):
    path, data = external(tmp_path), tmp_path / "net.data"
    data.write_bytes(data.read_bytes()[:500])
    assert "'net.data' is truncated" in refusal(path)
    data.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in refusal(path)
    data.unlink()
    assert "'net.data' is missing" in refusal(path)


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_external_data_outside_the_folder(tmp_path, way):
    path = external(tmp_path / "model")
    outside = path.with_name("net.data").rename(tmp_path / "net.data")
    if way == "link":
        path.with_name("net.data").symlink_to(outside)
    else:
        relocate(path, "../net.data" if way == "relative" else str(outside))
    assert "outside the model's folder" in refusal(path)


def test_an_unknown_batch_is_one_unless_kept_or_given(tmp_path):
    path = save(conv_net(["N", 3, 8, 8]), tmp_path)
    pinned, kept = snapshot(path), snapshot(path, symbolic_batch=True)
    given = snapshot(path, shapes={"x:0": [4, 3, 8, 8]})
    assert [t.imported.outputs[0].type.shape[0] for t in (pinned, kept, given)] == [1, None, 4]
    assert "taken as 1" in pinned.caveats[0]
    assert "kept symbolic" in kept.caveats[0]
    assert not given.caveats


def test_other_unknown_sizes_lead_to_the_option(tmp_path):
    assert "--shape x=1,3,D2,D3" in refusal(save(conv_net(["N", 3, "H", -1]), tmp_path))
    assert "--shape x=D0,D1,... with the sizes you deploy, or with none for a scalar" in refusal(
        save(conv_net(None), tmp_path)
    )


def test_a_shape_that_overrides_the_file_is_mentioned_and_no_mismatch(tmp_path):
    path = save(onnx.shape_inference.infer_shapes(conv_net()), tmp_path)
    (caveat,) = load(path, shapes={"x": [1, 3, 16, 16]}).notes.caveats
    assert "the file declares 1,3,8,8" in caveat
    assert "has 4 dimensions" in refusal(path, shapes={"x": [3, 8, 8]})


@pytest.mark.parametrize(("start", "end"), [("r1", "c2"), ("relu1", "conv2"), ("r1:0", "c2:0")])
def test_cutting_by_tensor_or_node(tmp_path, start, end):
    cut = load(save(conv_net(None), tmp_path), shapes={start: [1, 4, 6, 6]}, outputs=[end]).graph
    assert [(n.op, n.label) for n in cut.nodes] == [("input", "r1"), ("nn.conv2d", "conv2")]
    assert cut.outputs[0].type.shape == (1, 64, 6, 6)


def test_a_cut_keeps_the_tensors_type_and_its_siblings(tmp_path):
    nodes = [node("Split", ["x"], ["a", "b"]), node("Sub", ["a", "b"], ["y"])]
    path = save(model(nodes, [value("x", [4], "int32")], ["y"]), tmp_path)
    cut = load(path, shapes={"a": [2]}).graph
    assert ops(cut) == ["input", "input", "split", "subtract"]
    assert str(cut.nodes[0].type) == "int32[2]"


def test_misspelt_names_get_the_nearest(tmp_path):
    path = save(conv_net(), tmp_path)
    assert "Did you mean 'relu1'?" in refusal(path, shapes={"rleu1": [1]})
    assert "Did you mean 'gate'?" in refusal(path, outputs=["gat"])


def test_every_lacking_operator_is_named_with_a_way_round(tmp_path):
    proto = conv_net()
    proto.graph.node[0].input[0] = "ready"
    proto.graph.node.append(node("Relu", ["x"], ["ready"], "prepare", domain="com.example"))
    proto.graph.node.extend(
        [node("Det", ["y"], ["d1"], "det1"), node("Det", ["d1"], ["d2"], "det2")]
    )
    proto.graph.output[0].name = "d2"
    path = save(proto, tmp_path)
    message = refusal(path)
    assert "Det (at 'det1', 'det2'); com.example.Relu (at 'prepare')" in message
    assert "--shape ready=" in message
    assert "--output-node y." in message
    assert len(snapshot(path, shapes={"ready": [1, 3, 8, 8]}, outputs=["y"]).imported.nodes) == 5


def test_quantised_models(tmp_path):
    constants = {"s": np.float32(0.1), "z": np.int8(0), "w": np.ones((4, 3, 3, 3), "int8")}
    quantise = node("QuantizeLinear", ["x", "s", "z"], ["q"])
    pairs = [
        node("DequantizeLinear", ["q", "s", "z"], ["d"]),
        node("DequantizeLinear", ["w", "s", "z"], ["k"]),
        node("Conv", ["d", "k"], ["y"]),
    ]
    fused = [
        node("QLinearConv", ["q", "s", "z", "w", "s", "z", "s", "z"], ["c"]),
        node("QLinearAdd", ["c", "s", "z", "c", "s", "z", "s", "z"], ["a"], domain="com.microsoft"),
        node("DequantizeLinear", ["a", "s", "z"], ["y"]),
    ]
    for nodes, layer in ((pairs, "nn.conv2d"), (fused, "qnn.conv2d")):
        proto = model([quantise, *nodes], [value("x", [1, 3, 8, 8])], ["y"], **constants)
        taken = snapshot(save(proto, tmp_path))
        assert {layer, "qnn.quantize", "qnn.dequantize"} <= set(ops(taken.imported))
        assert not taken.caveats


def test_broken_graphs(tmp_path):
    cyclic, dangling = conv_net(), conv_net()
    cyclic.graph.node[0].input[0] = "c2"
    dangling.graph.node[0].input[0] = "nowhere"
    assert "cycle" in refusal(save(cyclic, tmp_path))
    assert "nothing in it produces 'nowhere'" in refusal(save(dangling, tmp_path))


def test_limits(tmp_path):
    chain = [node("Relu", [f"t{index}"], [f"t{index + 1}"]) for index in range(10_001)]
    long = model(chain, [value("t0", [1])], ["t10001"])
    assert "in one chain, and partdiff's limit is 10,000" in refusal(save(long, tmp_path))

    heavy = conv_net()
    heavy.graph.initializer[0].dims[0] = 1 << 40
    assert "bytes of weights" in refusal(save(heavy, tmp_path))

    def calls(name):
        return [node(name, ["x"], ["t"], domain="own"), node(name, ["t"], ["y"], domain="own")]

    for callee, words in ((lambda k: k + 1, "once its functions"), (lambda k: k, "levels of")):
        nested = model(calls("f0"), [value("x", [1])], ["y"])
        for k in range(20):
            body = calls(f"f{callee(k)}")
            nested.functions.append(helper.make_function("own", f"f{k}", ["x"], ["y"], body, []))
        assert words in refusal(save(nested, tmp_path))


def with_control_flow(flow, **constants):
    """Between two convolutions; `flow` reads r1 and writes `chosen`."""
    proto = conv_net()
    proto.graph.node[2].input[0] = "chosen"
    proto.graph.node.extend(flow)
    proto.graph.initializer.extend(graph([], [], [], **constants).initializer)
    return proto


def branch(condition):
    then, otherwise = (graph([node(op, ["r1"], [op])], [], [value(op)]) for op in ("Tanh", "Exp"))
    return node("If", [condition], ["chosen"], "flow", then_branch=then, else_branch=otherwise)


def loop(*inputs):
    body = graph(
        [node("Add", ["sum", "c1"], ["next"]), node("Identity", ["go"], ["again"])],
        [value("turn", [], "int64"), value("go", [], "bool"), value("sum", [1, 4, 8, 8])],
        [value("again", [], "bool"), value("next", [1, 4, 8, 8])],
    )
    return node("Loop", [*inputs, "r1"], ["chosen"], "flow", body=body)


_TEST = [node("ReduceMax", ["r1"], ["top"], keepdims=0), node("Greater", ["top", "one"], ["big"])]


@pytest.mark.parametrize("backend", ["tensorrt", "bnns"])
@pytest.mark.parametrize(
    ("flow", "kind"),
    [([*_TEST, branch("big")], "if"), ([loop("n", "yes")], "loop"), ([loop("n", "")], "loop")],
)
def test_control_flow_is_one_opaque_node(tmp_path, flow, kind, backend):
    proto = with_control_flow(flow, one=np.float32(1), n=np.int64(3), yes=np.True_)
    taken = snapshot(save(proto, tmp_path), backend)
    for each in (taken.imported, taken.partitioned):
        (opaque,) = [n for n in each.nodes if n.op == "control_flow"]
        assert opaque.attrs == {"kind": kind, "heavy_on_host": []}
        assert "relu1" in [each.nodes[producer].label for producer in opaque.producers]
        assert ops(each).count("nn.conv2d") == 2
    assert not {"tanh", "exp", "add"} & set(ops(taken.imported))
    assert "Control flow ('flow')" in taken.caveats[0]


def test_a_branch_on_a_constant_is_no_control_flow(tmp_path):
    imported = load(save(with_control_flow([branch("yes")], yes=np.True_), tmp_path))
    assert ops(imported.graph) == ["input", "nn.conv2d", "nn.relu", "tanh", "nn.conv2d", "sigmoid"]
    assert not imported.notes.caveats


def test_weights_are_not_mistaken_for_inputs_to_shape(tmp_path):
    proto = model(
        [node("Add", ["x", "b"], ["y"])], [value("x", [2]), value("b")], ["y"], b=weights(2)
    )
    assert ops(load(save(proto, tmp_path)).graph) == ["input", "add"]
