"""The placement is ONNX Runtime's own record, under the real QNN and OpenVINO providers."""

import sys
import tempfile

import onnx
import pytest
from provider_models import OPENVINO, QNN, between_layers, mobilenet, model
from support import MNIST_ONNX, MNIST_TF

import partdiff
from benchmarks.providers import by_hand, disagreements
from partdiff.runner import pool
from partdiff.snapshot import ops, storage

BRANCH = """
    [test] c = Greater(s, zero)
    [branch] b = If(c) <
        then_branch = t () => (float[1,8,6,6] p) { [inner] p = Conv(a, w3) },
        else_branch = e () => (float[1,8,6,6] q) { q = Relu(a) }>
"""


def unnamed(path):
    made = onnx.load(mobilenet(path))
    for node in made.graph.node:
        node.ClearField("name")
    onnx.save(made, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


MODELS = {
    "fused": mobilenet,
    "open batch": lambda path: mobilenet(path, "N"),
    "unnamed, with external data": unnamed,
    "an operator in parts": lambda path: between_layers(path, "[odd] b = Mish(a)", opset=18),
    "cut": lambda path: between_layers(path, "[odd] b = Hardmax(a)"),
}


@pytest.mark.parametrize("backend", ["qnn", "openvino"])
@pytest.mark.parametrize("case", MODELS)
def test_it_equals_the_record_of_a_session_made_by_hand(case, backend, tmp_path):
    path = MODELS[case](tmp_path / "net.onnx")
    before = sorted(tmp_path.iterdir())
    taken = partdiff.take_snapshot(path, engine="onnxruntime", backend=backend)
    record = by_hand(path, backend)
    assert "error" not in record
    assert list(disagreements(taken, record)) == []
    assert sorted(tmp_path.iterdir()) == before


@pytest.mark.parametrize("provider", [QNN, OPENVINO])
def test_fused_and_renamed_layers_bear_the_files_names(provider, tmp_path):
    taken = partdiff.take_snapshot(mobilenet(tmp_path / "net.onnx"), **provider)
    layers = [node for node in taken.partitioned.nodes if ops.is_layer(node)]
    assert [(node.label, node.op, node.source_op) for node in layers] == [
        ("stem", "Conv", "Conv"),
        ("squeeze", "Conv", "Conv"),
        ("project", "Conv", "Conv"),
        ("dense", "Gemm", "MatMul"),
    ]
    assert [ops.macs(node) for node in layers] == [36 * 8 * 8 * 9, 64, 36 * 64, 64]
    assert storage.loads(storage.dumps(taken), "saved") == taken


def test_names_with_slashes_are_not_taken_for_an_optimisers_suffix(tmp_path):
    made = onnx.load(between_layers(tmp_path / "net.onnx", "c = Conv(a, w3)  b = Add(c, a)"))
    for node, name in zip(made.graph.node, ["/b", "/b/Conv", "/b/Add", "/c/Conv"], strict=True):
        node.name = name
    onnx.save(made, tmp_path / "net.onnx")
    graph = partdiff.take_snapshot(tmp_path / "net.onnx", **QNN).partitioned
    assert [n.label for n in graph.nodes if ops.is_layer(n)] == ["/b", "/b/Conv", "/c/Conv"]


def test_a_layer_inside_a_branch_is_not_hidden(tmp_path):
    inputs = "float[1,8,6,6] x, float s"
    path = between_layers(tmp_path / "net.onnx", BRANCH, x=inputs, constants="float zero = {0}")
    taken = partdiff.take_snapshot(path, **QNN)
    (branch,) = (node for node in taken.partitioned.nodes if node.op == "control_flow")
    assert branch.names == ["branch"]
    assert [*branch.attrs["heavy_on_host"], *branch.attrs.get("heavy_offloaded", [])] == ["Conv"]
    assert list(disagreements(taken, by_hand(path, "qnn"))) == []


def test_it_aligns_with_tvms_import_of_the_same_file():
    ours = partdiff.take_snapshot(MNIST_ONNX, **QNN)
    report = partdiff.diff(partdiff.take_snapshot(MNIST_ONNX, backend="tensorrt"), ours)
    assert report.alignment.matched_layers == 4
    assert report.left.figures.macs.total == report.right.figures.macs.total


def test_it_reads_a_file_that_tvm_refuses(tmp_path):
    body = "[first] a = Conv(x, w1)  [flat] b = Flatten <axis = 3> (a)  [det] y = Det(c)"
    body = body.replace("[det]", "[square] c = Reshape(b, s)  [det]")
    path = model(tmp_path / "net.onnx", body, y="float[8] y", constants="int64[3] s = {8, 6, 6}")
    with pytest.raises(partdiff.PartdiffError, match="Det"):
        partdiff.show(path, backend="tensorrt")
    report = partdiff.show(path, **QNN, fixes=False)
    assert (report.sides[0].figures.host_ops, str(report.sides[0].figures.layers)) == (
        {"Det": 1},
        "1 of 1",
    )


def test_another_provider_works_by_its_name():
    report = partdiff.show(MNIST_ONNX, engine="onnxruntime", backend="azure", python=sys.executable)
    assert str(report.sides[0].figures.layers) == "0 of 4"
    with pytest.raises(partdiff.PartdiffError, match=r"no provider 'cuda'.*azure"):
        partdiff.show(MNIST_ONNX, engine="onnxruntime", backend="cuda", python=sys.executable)


def test_all_backends_runs_each_in_its_own_environment():
    reports = partdiff.compare_backends(MNIST_ONNX, engine="onnxruntime")
    assert {name: str(r.sides[0].figures.layers) for name, r in reports.items()} == {
        "qnn": "4 of 4",
        "openvino": "4 of 4",
    }


def test_no_file_outlives_the_worker(tmp_path, monkeypatch):
    path, temporary = mobilenet(tmp_path / "net.onnx"), tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    monkeypatch.setattr(pool, "_idle", [])
    monkeypatch.setattr(pool, "_open_blocks", 0)
    monkeypatch.chdir(tmp_path)
    taken = partdiff.take_snapshot(path, **QNN, options={"ep.context_enable": "1"}, cache=False)
    assert len(taken.partitioned.regions) == 1
    assert sorted(tmp_path.rglob("*")) == [path, temporary]


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: partdiff.show(MNIST_TF, **QNN), "takes only ONNX"),
        (lambda: partdiff.show(MNIST_ONNX, engine="onnxruntime", backend="qn"), "'qnn'"),
        (lambda: partdiff.show(MNIST_ONNX, **QNN, before=["fold-pads"]), "unknown step"),
        (lambda: partdiff.fix(MNIST_ONNX, **QNN, script="build.py"), "--script needs TVM"),
        (lambda: partdiff.verify(MNIST_ONNX, engine="onnxruntime"), "verify needs TVM"),
        (lambda: partdiff.show(MNIST_ONNX, backend="dnnl", measure=True), "--measure needs"),
    ],
)
def test_what_the_engine_cannot_do_is_refused(call, said):
    with pytest.raises(partdiff.PartdiffError, match=said):
        call()
