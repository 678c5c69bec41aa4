"""What the vitis_ai backend records around its placement."""

import importlib.util

import pytest
from support import CASES, MNIST_ONNX, MNIST_TF
from tvm import relay
from worker.dpu.nets import biased, conv, image, module

import partdiff

HAS_PYXIR = importlib.util.find_spec("pyxir") is not None
modelled = pytest.mark.skipif(HAS_PYXIR, reason="an installed PyXIR replaces the model")


def snapshot(model, before=(), **options):
    return partdiff.take_snapshot(model, backend="vitis_ai", options=options, before=before)


def offloaded(taken):
    return [node.op for node in taken.partitioned.nodes if node.region is not None]


def said(taken, op):
    nodes = taken.partitioned.nodes
    return [node.attempts[0] for node in nodes if node.op == op and node.region is None]


@modelled
def test_the_old_release_cuts_the_onnx_export_at_each_relu():
    assert offloaded(snapshot(MNIST_TF)).count("nn.conv2d") == 4
    taken = snapshot(MNIST_ONNX)
    assert offloaded(taken) == ["nn.conv2d", "add"]
    assert (taken.evidence, taken.caveats) == ("modelled", [])
    assert taken.backend_label == "vitis_ai DPUCZDX8G-zcu104 (PyXIR 0.3.1, modelled)"
    relus = said(taken, "nn.relu")
    assert [taken.partitioned.nodes[relu.stopped_at].op for relu in relus] == ["add"] * 3
    assert relus[0].reason.endswith("but not after a bias add")
    assert relus[0].remedies == ["option:pyxir=0.3.5", "step:restore-batch-norm"]
    reasons = [verdict.reason for verdict in said(taken, "nn.conv2d")]
    assert reasons == ["PyXIR keeps only the largest of 4 islands"] * 3


@modelled
@pytest.mark.parametrize("change", [{"pyxir": "0.3.5"}, {"before": ["restore-batch-norm"]}])
def test_both_remedies_offload_the_whole_export(change):
    assert offloaded(snapshot(MNIST_ONNX, **change)).count("nn.conv2d") == 4


@modelled
def test_a_pair_without_recorded_results_says_so():
    (caveat,) = snapshot(CASES / "maxpool.onnx", dpu="DPUCAHX8L", pyxir="0.3.5").caveats
    assert "DPUCAHX8L" in caveat and "never checked against recorded results" in caveat


@modelled
def test_a_dpu_that_the_release_lacks_fails_as_pyxir_does():
    failure = snapshot(CASES / "maxpool.onnx", dpu="DPUCAHX8H-u50lv").failure
    assert failure.cause.startswith("ValueError")
    assert failure.remedies == ["option:pyxir=0.3.5"]


def test_a_mean_that_drops_its_axes_is_named_and_can_be_fixed():
    failure = snapshot(CASES / "mean_dense.pb").failure
    assert failure.cause.startswith("IndexError") and "keepdims" in failure.trigger
    assert failure.remedies == ["step:keep-mean-dims"]
    assert snapshot(CASES / "mean_dense.pb", ["keep-mean-dims"]).status == "ok"


def test_the_crash_on_an_inverted_residual_leads_to_its_relu6():
    stem = biased(conv(image()))
    wide = relay.clip(biased(conv(stem, 8, 1)), 0, 6)
    filtered = relay.clip(biased(conv(wide, depthwise=True)), 0, 6)
    block = module(stem + biased(conv(filtered, 4, 1)))
    taken = snapshot(block, dpu="DPUCZDX8G-kv260")
    assert (taken.status, taken.failure.pass_name) == ("crashed", "PartitionGraph")
    assert "2 clip calls" in taken.failure.trigger and "accepts ReLU6" in taken.failure.trigger
    assert taken.failure.remedies == ["step:restore-batch-norm"]
    fixed = snapshot(block, ["restore-batch-norm"], dpu="DPUCZDX8G-kv260")
    assert offloaded(fixed).count("nn.conv2d") == 4


@modelled
def test_a_pyxir_that_does_not_load_is_reported_and_the_model_runs(tmp_path):
    (tmp_path / "pyxir.py").write_text("raise ImportError('no libpyxir')")
    plugin = tmp_path / "plugin.py"
    plugin.write_text(f"import sys\nsys.path.append({str(tmp_path)!r})")
    taken = partdiff.take_snapshot(CASES / "maxpool.onnx", backend="vitis_ai", plugins=[plugin])
    assert (taken.status, taken.evidence) == ("ok", "modelled")
    assert "no libpyxir" in taken.caveats[0]


@pytest.mark.skipif(not HAS_PYXIR, reason="PyXIR is not installed")
def test_an_installed_pyxir_decides():
    version = importlib.import_module("pyxir").__version__
    taken = snapshot(MNIST_ONNX, pyxir="0.3.5" if version == "0.3.1" else "0.3.1")
    assert (taken.evidence, taken.versions["pyxir"]) == ("observed", version)
    assert version in taken.caveats[0]
    assert offloaded(taken).count("nn.conv2d") == (1 if version == "0.3.1" else 4)
    for relu in said(taken, "nn.relu"):
        assert (relu.evidence, relu.subject) == ("modelled", "producer")
        assert relu.remedies == ["step:restore-batch-norm"]
