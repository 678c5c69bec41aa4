"""ONNX nodes that TVM cannot import: the refusal, the suggested cut, and --stand-in."""

import numpy as np
import pytest
from onnxruntime import InferenceSession
from worker.engines.relax import kit
from worker.frontends.importing import load, ops, refusal, snapshot
from worker.frontends.onnx_models import (
    conv_net,
    graph,
    model,
    node,
    save,
    value,
    weights,
    worked_around,
)

from partdiff.errors import PartdiffError
from partdiff.protocol.writing import FOLD_CONSTANT, FOLD_SHAPES


def between(*nodes, declared=(), opset=13, **constants):
    """Between two convolutions; the nodes read r1 and write `chosen`."""
    proto = conv_net(opset=opset)
    proto.graph.node[2].input[0] = "chosen"
    for position, each in enumerate(nodes):
        proto.graph.node.insert(2 + position, each)
    proto.graph.initializer.extend(graph([], [], [], **constants).initializer)
    proto.graph.value_info.extend(declared)
    return proto


def custom(*outputs, data="r1"):
    return node("Magic", [data], outputs, "magic", domain="com.example")


def message(proto, folder, **request):
    with pytest.raises(PartdiffError) as caught:
        load(save(proto, folder), **request)
    return str(caught.value)


LACKING = between(
    custom("chosen", "spare"), declared=[value("chosen", [1, 4, 6, 6]), value("spare", [1])]
)
# TVM has Split, but not with sizes that are computed at run time.
FAILING = between(
    node("ArgMax", ["r1"], ["top"], keepdims=0),
    node("ReduceMax", ["top"], ["most"], axes=[0, 1], keepdims=0),
    node("Slice", ["most", "zero", "one"], ["first"]),
    node("Equal", ["first", "first"], ["yes"]),
    node("Cast", ["yes"], ["sizes"], to=7),
    node("Split", ["r1", "sizes"], ["chosen"], "magic"),
    declared=[value("chosen", [1, 4, 6, 6])],
    zero=[0],
    one=[1],
)


@pytest.mark.parametrize("engine", ["relay", "relax"])
@pytest.mark.parametrize(("proto", "op"), [(LACKING, "Magic"), (FAILING, "Split")])
def test_a_refusal_names_the_node_and_both_ways_on_work(tmp_path, proto, op, engine):
    path = save(proto, tmp_path)
    said = refusal(path, engine=engine)
    assert op in said
    assert "'magic'" in said
    assert "Pass --stand-in" in said
    assert "--output-node r1" in said
    assert not snapshot(path, engine=engine, outputs=["r1"]).stand_ins

    taken = snapshot(path, engine=engine, stand_in=True)
    (opaque,) = [n for n in taken.partitioned.nodes if n.names == ["magic"]]
    assert (opaque.region, opaque.source_op, opaque.outputs[0].shape) == (None, op, (1, 4, 6, 6))
    assert taken.stand_ins == ["magic"]
    assert [c for c in taken.caveats if "TVM cannot compile this model" in c]
    layers = [n for n in taken.partitioned.nodes if n.op.endswith("conv2d")]
    assert len({n.region for n in layers} - {None}) == 2


def test_a_shape_that_the_file_lacks_is_assumed_and_said(tmp_path):
    notes = load(save(between(custom("chosen")), tmp_path), stand_in=True).notes
    assert "no shape for the results of 'magic'" in notes.caveats[1]


def test_a_wrong_assumption_blames_no_other_node(tmp_path):
    proto = between(custom("chosen", data="x"))
    assert "with that of the first input 'conv2' fails" in message(proto, tmp_path, stand_in=True)
    said = message(proto, tmp_path)
    assert "conv2" not in said
    assert "--stand-in" not in said
    assert "--shape chosen=D0,D1,..." in said


def test_a_type_that_tvm_lacks_can_be_stood_in_for(tmp_path):
    nodes = (
        node("Cast", ["r1"], ["small"], "down", to=17),
        node("Cast", ["small"], ["chosen"], "up", to=1),
    )
    imported = load(save(between(*nodes, opset=19), tmp_path), stand_in=True)
    assert imported.notes.stand_ins == ["down", "up"]
    assert not imported.notes.faults
    assert ops(imported.graph).count("nn.conv2d") == 2


def test_a_type_error_that_relay_notices_late_names_its_own_node(tmp_path):
    nodes = [node("Add", ["r1", "odd"], ["a"], "misfit"), node("Relu", ["a"], ["chosen"])]
    said = message(between(*nodes, odd=weights(3)), tmp_path)
    assert "At Add 'misfit', TVM's ONNX importer fails with" in said
    assert "Incompatible broadcast type" in said


def test_no_cut_is_suggested_that_leaves_no_layer(tmp_path):
    nodes = [node("Relu", ["x"], ["r1"]), custom("m"), node("Relu", ["m"], ["y"])]
    assert message(model(nodes, [value("x", [2])], ["y"]), tmp_path).endswith("without them.")


def test_a_cut_gives_the_shapes_that_are_known_and_a_scalars_as_none(tmp_path):
    nodes = [
        node("Det", ["m"], ["gain"]),
        node("Mul", ["x", "gain"], ["scaled"]),
        node("MatMul", ["scaled", "w"], ["y"]),
    ]
    proto = model(nodes, [value("x", [1, 2]), value("m", [2, 2])], ["y"], w=weights(2, 2))
    assert message(proto, tmp_path).endswith("with --shape gain=.")
    assert "nn.dense" in ops(load(save(proto, tmp_path), shapes={"gain": []}).graph)


def test_a_branch_that_is_not_taken_need_not_fit_the_data(tmp_path):
    fits = graph([node("Tanh", ["r1"], ["t"], "kept")], [], [value("t")])
    misfit = graph([node("Squeeze", ["r1", "axis"], ["s"])], [], [value("s")])
    flow = node("If", ["yes"], ["chosen"], "flow", then_branch=fits, else_branch=misfit)
    proto = between(flow, yes=np.True_, axis=[1])
    imported = load(save(proto, tmp_path))
    assert [(f.names, f.workaround) for f in imported.notes.faults] == [(["flow"], FOLD_SHAPES)]
    assert imported.graph.nodes[3].label == "kept"
    changed, _ = worked_around(proto, fold_shapes=True)
    assert not load(save(changed, tmp_path)).notes.faults


def test_a_node_that_tvm_cannot_import_is_folded_if_it_depends_only_on_constants(tmp_path):
    """As DINOv2 resizes its table of positions to the size of the image."""
    nodes = [
        node("Shape", ["r1"], ["sizes"]),
        node("Transpose", ["table"], ["planes"], perm=[0, 3, 1, 2]),
        node("Resize", ["planes", "", "", "sizes"], ["positions"], "resize", mode="cubic"),
        node("Det", ["square"], ["gain"], "det"),
        node("Mul", ["positions", "gain"], ["scaled"]),
        node("Add", ["r1", "scaled"], ["chosen"]),
    ]
    proto = between(*nodes, table=weights(1, 20, 20, 4), square=weights(40, 40) / 4)
    faults = load(save(proto, tmp_path)).notes.faults
    assert [(f.names, f.workaround) for f in faults] == [
        (["resize"], FOLD_CONSTANT),
        (["det"], FOLD_CONSTANT),
    ]
    changed, _ = worked_around(proto, fold_nodes=["resize"])
    assert not load(save(changed, tmp_path)).notes.faults
    feed = {"x": weights(1, 3, 8, 8)}
    before, after = (
        InferenceSession(m.SerializeToString()).run(None, feed) for m in (proto, changed)
    )
    np.testing.assert_allclose(after[0], before[0], atol=1e-5)


def test_relax_gets_past_shape_arithmetic(tmp_path):
    nodes = [
        node("Shape", ["r1"], ["sizes"]),
        node("Gather", ["sizes", "one"], ["channels"]),
        node("Slice", ["r1", "zero", "channels", "one"], ["part"]),
        node("MaxPool", ["part"], ["chosen"], kernel_shape=[1, 1]),
    ]
    taken = kit.snapshot(save(between(*nodes, zero=[0], one=[1]), tmp_path))
    assert [fault.workaround for fault in taken.importer_faults] == [FOLD_SHAPES]
    assert taken.imported.outputs[0].type.shape == (1, 64, 8, 8)
    assert not taken.caveats


def test_relax_warns_of_unknown_sizes(tmp_path):
    proto = model([node("NonZero", ["x"], ["y"], "where")], [value("x", [4, 4])], ["y"])
    (caveat,) = kit.snapshot(save(proto, tmp_path), "cublas").caveats
    assert "does not know the size of the results of 'where'" in caveat


def test_keras_gelu_has_an_operator_that_onnx_lacks(tmp_path):
    proto = model([node("Erfc", ["x"], ["y"])], [value("x", [2])], ["y"])
    assert ops(load(save(proto, tmp_path)).graph) == ["input", "erf", "subtract"]


@pytest.mark.parametrize("last", [0, 1])
def test_stand_ins_for_onnxruntimes_blocked_layout_have_their_true_shapes(tmp_path, last):
    def blocked(op, *tensors, **attrs):
        return node(op, tensors[:-1], tensors[-1:], domain="com.microsoft.nchwc", **attrs)

    nodes = [
        blocked("ReorderInput", "x", "a", channels_last=last),
        blocked("Conv", "a", "w", "b", strides=[2, 2], activation="Relu"),
        blocked("Upsample", "b", "c", scales=[1, 1, 3, 3]),
        blocked("MaxPool", "c", "d", kernel_shape=[2, 2]),
        blocked("ReorderOutput", "d", "y", channels=12, channels_last=last),
    ]
    given = value("x", [1, 4, 6, 8] if last else [1, 8, 4, 6])
    proto = model(nodes, [given], ["y"], w=weights(16, 8, 1, 1))
    imported = load(save(proto, tmp_path), stand_in=True)
    assert imported.graph.outputs[0].type.shape == ((1, 5, 8, 12) if last else (1, 12, 5, 8))
    assert not [caveat for caveat in imported.notes.caveats if "assumed" in caveat]


def test_a_workaround_gets_past_text_that_is_not_utf8_and_attributes_without_types(tmp_path):
    conv = node("Conv", ["x", "w"], ["y"], "conv", "MARK", auto_pad="SAME_UPPER")
    conv.attribute[0].ClearField("type")
    proto = model([conv], [value("x", [1, 2, 4, 4])], ["y"], w=weights(2, 2, 3, 3))
    path = tmp_path / "m.onnx"
    path.write_bytes(proto.SerializeToString().replace(b"MARK", b"\xd6\xd0\xff\0"))
    assert [fault.names for fault in load(path).notes.faults] == [["conv"]]
