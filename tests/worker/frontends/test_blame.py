"""Who is at fault: stock TVM, or the file."""

import json

import pytest
from worker.frontends import tflite_cases as lite
from worker.frontends.importing import refusal, snapshot
from worker.frontends.onnx_models import conv_net, graph, model, node, save, value, weights
from worker.frontends.opset_cases import case

import partdiff
from partdiff.errors import PartdiffError


def test_verify_says_first_that_stock_tvm_misreads_a_file(tmp_path):
    result = partdiff.verify(save(case("Gather", 18, -1, axis=-1).model, tmp_path))
    assert (result.same_outputs, result.same_with_workarounds, result.exit_code) == (False, True, 1)
    assert partdiff.render(result, "text").startswith("Different: stock TVM misreads model.onnx")
    data = json.loads(partdiff.render(result, "json"))
    assert (data["first_difference"]["left"], data["same_with_workarounds"]) == (["y0"], True)


def test_a_file_that_stock_tvm_only_refuses_has_no_wrong_build(tmp_path):
    result = partdiff.verify(save(case("Mean", 18, weights(6)).model, tmp_path))
    assert (result.same_outputs, result.same_with_workarounds) == (True, True)
    assert "does not broadcast" in " ".join(result.notes)


def with_biases(count):
    proto = conv_net()
    proto.graph.node[2].input.append("bias")
    proto.graph.initializer.extend(graph([], [], [], bias=weights(count)).initializer)
    return proto


def test_an_invalid_file_is_called_that(tmp_path):
    message = refusal(save(with_biases(8), tmp_path))
    assert "this model is invalid" in message
    assert "Conv 'conv2': bias must be a 1D tensor of size output_channels (64)" in message
    assert "--stand-in" not in message


def test_verify_calls_a_file_invalid_that_tvm_takes(tmp_path):
    path = save(case("Gather", 13, [9], axis=1).model, tmp_path)
    with pytest.raises(PartdiffError, match=r"is invalid.*Gather 'y0'.*out of data bounds"):
        partdiff.verify(path)


def test_a_refusal_names_slimming_if_that_gets_past_it(tmp_path):
    """TVM fails on the sizes of a Split that only onnxslim's folding of a large tensor gives."""
    nodes = [
        node("ReduceMax", ["table"], ["sizes"], axes=[0], keepdims=0),
        node("Split", ["x", "sizes"], ["a", "b"], axis=1),
    ]
    proto = model(nodes, [value("x", [1, 4])], [value("a"), value("b")], table=[[1, 3]] * 1000)
    with pytest.raises(PartdiffError, match="pass --before onnxslim"):
        partdiff.take_snapshot(save(proto, tmp_path), backend="tensorrt", engine="relax")


def test_a_coarse_mean_is_kept_for_backends_and_cured_by_a_script(tmp_path):
    path, script = tmp_path / "mean.tflite", tmp_path / "build.py"
    operand, result = lite.int8(3, 6, scale=0.02), lite.int8(3, scale=0.004)
    path.write_bytes(lite.one("MEAN", [operand, [1]], result, keep_dims=False))
    taken = snapshot(path, backend="cudnn")
    (fault,) = taken.importer_faults
    assert (fault.effect, fault.is_kept) == ("misreads", True)
    assert "5.0 steps of its result" in fault.stock
    assert "qnn.requantize" in [node.op for node in taken.imported.nodes]

    repair = partdiff.fix(path, backend="cudnn", script=script, fix_budget=0.01)
    cured = snapshot(repair.script_model, backend="cudnn")
    assert [node.op for node in cured.imported.nodes[1:]] == [
        "qnn.dequantize",
        "mean",
        "qnn.quantize",
    ]
    assert not cured.importer_faults
