"""Causes, fixes and times under the real providers."""

import json

import numpy as np
import onnx
import pytest
from provider_models import OPENVINO, QNN, between_layers, masked, mobilenet, model, run

import partdiff
from benchmarks.invariants import violations
from benchmarks.providers import by_hand
from partdiff.runner.doctor import examine


def shown(path, **keywords):
    report = partdiff.show(path, **keywords)
    assert violations(json.loads(partdiff.render(report, "json"))) == []
    return report


def test_an_open_batch_is_named_against_the_fixed_export_and_cured(tmp_path):
    fixed, opened = mobilenet(tmp_path / "fixed.onnx"), mobilenet(tmp_path / "open.onnx", "N")
    report = partdiff.diff(fixed, opened, **QNN)
    assert [(f.code, f.side, f.status) for f in report.root_causes] == [
        ("dynamic-shape", "right", "confirmed")
    ]
    assert "Cannot get shape" in report.root_causes[0].message
    assert (report.right.figures.layers.offloaded, report.alignment.matched_by_weights) == (0, 4)
    assert "dynamic-shape" in partdiff.render(report, "html")

    repair = partdiff.fix(opened, output=tmp_path / "out.onnx", **QNN)
    assert [(each.name, each.size) for each in repair.pinned] == [("N", 1)]
    record = by_hand(tmp_path / "out.onnx", "qnn")
    assert (len(record["regions"]), record["host"]) == (1, [])
    np.testing.assert_array_equal(run(tmp_path / "out.onnx"), run(opened))


def test_an_inner_size_has_to_come_from_the_user(tmp_path):
    path = between_layers(tmp_path / "net.onnx", "b = Relu(a)", x="float[1,8,side,side] x")
    report = shown(path, **QNN)
    assert [f.code for f in report.root_causes] == ["dynamic-shape"]
    assert "--dim" in report.root_causes[0].help and not report.fixes
    repair = partdiff.fix(path, output=tmp_path / "out.onnx", dims={"side": 6}, **QNN)
    assert {(each.axis, each.size) for each in repair.pinned} == {(2, 6), (3, 6)}
    assert by_hand(tmp_path / "out.onnx", "qnn")["host"] == []


@pytest.mark.parametrize(
    ("indices", "more"),
    [
        ("int64[1,1] rows = {0}", []),
        ("int64[1,1,1,1,4] rows = {0,1,2,3}", ["flatten-indices"]),
    ],
)
def test_a_bare_error_code_is_traced_to_a_dtype_and_cured(indices, more, tmp_path):
    path = masked(tmp_path / "net.onnx", indices)
    repair = partdiff.fix(path, output=tmp_path / "out.onnx", **QNN)
    (cause,) = repair.report.root_causes
    assert (cause.nodes, cause.check.subject, cause.check.observed) == (["pick"], "dtype", "bool")
    assert "error 3110" in cause.check.condition
    assert repair.fix.before == ["cast-around=GatherND,bool,int32", *more]
    assert len(by_hand(path, "qnn")["regions"]) == 2
    assert len(by_hand(tmp_path / "out.onnx", "qnn")["regions"]) == 1
    np.testing.assert_array_equal(run(tmp_path / "out.onnx"), run(path))


@pytest.mark.parametrize(
    ("middle", "constants", "subject", "said"),
    [
        (
            "c = Reshape(a, s) [odd] d = Transpose <perm = [0,1,3,2,5,4,6]> (c) b = Reshape(d, t)",
            "int64[7] s = {1,2,2,2,3,2,6}, int64[4] t = {1,8,6,6}",
            "shape",
            "not on 7",
        ),
        ('[odd] b = Pad <mode = "wrap"> (a, p)', "int64[8] p = {0,0,1,1,0,0,1,1}", "mode", "wrap"),
    ],
)
def test_experiments_find_what_the_provider_objects_to(middle, constants, subject, said, tmp_path):
    path = between_layers(tmp_path / "net.onnx", middle, constants=constants, opset=19)
    (cause,) = (f for f in shown(path, **QNN, fixes=False).root_causes if "odd" in f.nodes)
    assert (cause.code, cause.check.subject) == ("rejected-by-check", subject)
    assert said in cause.message


@pytest.mark.parametrize(("provider", "evidence"), [(QNN, "observed"), (OPENVINO, "inferred")])
def test_an_operator_that_the_provider_lacks(provider, evidence, tmp_path):
    middle = "[odd] d = Det(a)  e = Unsqueeze(d, at)  b = Mul(a, e)"
    path = between_layers(tmp_path / "net.onnx", middle, constants="int64[2] at = {2, 3}")
    (cause,) = shown(path, **provider).root_causes
    assert (cause.code, cause.nodes, cause.evidence) == ("unsupported-op", ["odd"], evidence)
    assert ("probably" in cause.message) == (evidence == "inferred")


def test_an_operator_is_replaced_by_its_definition(tmp_path):
    path = between_layers(tmp_path / "net.onnx", "[odd] b = Softsign(a)", opset=18)
    repair = partdiff.fix(path, output=tmp_path / "out.onnx", **QNN)
    assert repair.fix.before == ["spell-out=Softsign"]
    assert by_hand(tmp_path / "out.onnx", "qnn")["host"] == []
    np.testing.assert_allclose(run(tmp_path / "out.onnx"), run(path), atol=1e-6)


def test_a_quantised_operator_that_is_refused_for_its_sign(tmp_path):
    steps = [("QuantizeLinear", "a", "c"), ("DequantizeLinear", "c", "d")]
    steps += [("QuantizeLinear", "e", "f"), ("DequantizeLinear", "f", "b")]
    lines = [f"{result} = {op}({source}, s, z)" for op, source, result in steps]
    lines.insert(2, "[odd] e = HardSigmoid <alpha = 0.16666667> (d)")
    constants = "float s = {0.02}, int8 z = {-5}"
    report = shown(between_layers(tmp_path / "n.onnx", " ".join(lines), constants=constants), **QNN)
    (cause,) = report.root_causes
    assert (cause.code, cause.check.observed, "odd" in cause.nodes) == (
        "quantization",
        "int8",
        True,
    )
    fix = report.fixes[0]
    assert (fix.status, fix.before) == ("confirmed", ["spell-out=HardSigmoid"])
    assert (len(report.sides[0].figures.regions), len(fix.after.regions)) == (2, 1)


def test_a_definition_that_overflows_is_not_called_equal(tmp_path):
    """log(exp(x) + 1) is infinite from 89 on. The clip's own bound keeps a whole run below that."""
    middle = "c = Mul(a, small)  [odd] b = Softplus(c)"
    path = between_layers(
        tmp_path / "net.onnx", middle, constants="float small = {0.001}", opset=18
    )
    report = partdiff.show(path, **QNN, before=["spell-out=Softplus"])
    assert any("changes the model's results" in note and "'odd'" in note for note in report.notes)
    repair = partdiff.fix(path, output=tmp_path / "out.onnx", **QNN, before=["spell-out=Softplus"])
    assert repair.output is None and not (tmp_path / "out.onnx").exists()


def test_a_definition_inside_a_branch_is_not_called_equal(tmp_path):
    middle = """c = Mul(a, small)  b = If(yes) <
        then_branch = t () => (float[1,8,6,6] p) { p = Softplus(c) },
        else_branch = e () => (float[1,8,6,6] q) { q = Relu(c) }>"""
    inputs, constants = "float[1,8,6,6] x, bool yes", "float small = {0.001}"
    path = between_layers(tmp_path / "net.onnx", middle, x=inputs, constants=constants, opset=18)
    report = partdiff.show(path, **QNN, before=["spell-out=Softplus"])
    assert any("could not be checked: a node in a branch" in note for note in report.notes)


def test_weights_that_are_listed_as_inputs_are_bound(tmp_path):
    path = between_layers(
        tmp_path / "net.onnx",
        "[odd] b = Resize(a, , scales)",
        constants="float[4] scales = {1,1,2,2}",
    )
    made = onnx.load(path)
    made.graph.input.append(onnx.helper.make_tensor_value_info("scales", 1, [4]))
    onnx.save(made, path)
    repair = partdiff.fix(path, output=tmp_path / "out.onnx", **QNN)
    assert repair.fix.before == ["bind-params"]
    assert by_hand(tmp_path / "out.onnx", "qnn")["host"] == []


def test_a_session_that_cannot_be_created_names_the_node(tmp_path):
    path = between_layers(tmp_path / "net.onnx", "[odd] b = Teleport(a)")
    report = partdiff.show(path, **OPENVINO)
    assert [(f.code, f.nodes) for f in report.findings] == [("pipeline-failed", ["odd"])]
    assert report.exit_code == 2 and "partdiff-" not in partdiff.render(report)


def test_measure_times_a_real_device_and_never_an_emulator(tmp_path):
    path = mobilenet(tmp_path / "net.onnx", "N")
    report = partdiff.show(path, **OPENVINO, measure=True)
    timings = json.loads(partdiff.render(report, "json"))["timings"]
    assert [each["placement"] for each in timings][:2] == ["host", "today"]
    assert all(0 < each["fastest"] <= each["median"] <= each["slowest"] for each in timings)
    emulated = partdiff.show(path, **QNN, measure=True, fixes=False)
    assert not emulated.timings and "emulator" in emulated.notes[0]


def test_doctor_knows_both_environments(tmp_path):
    for provider in (QNN, OPENVINO):
        partdiff.take_snapshot(model(tmp_path / "net.onnx", "y = Relu(x)"), **provider)
    seen = {o.subject: o.status for o in examine().observations if o.section == "onnxruntime"}
    assert seen == {"qnn": "ok", "openvino": "ok"}
