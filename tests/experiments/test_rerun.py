"""--rerun: a dump or snapshot is rebuilt, and trusted only if it is then placed as it was."""

import dataclasses

import pytest
import tvm
from formats.dumps.dump_support import ONNX_DUMP, TF_DUMP, as_forum_post, without
from formats.dumps.programs import conv, live_graph, networks, typed, weights
from hypothesis import given, settings
from support import FIXTURES, MNIST_ONNX
from tvm import relay

import partdiff
from partdiff.errors import PartdiffError
from partdiff.experiments.original_layout import in_original_layout
from partdiff.snapshot import ops
from partdiff.worker.engines.relay.importers.rebuilt import ModuleRebuilder

X = relay.var("x", shape=(1, 4, 6, 6))


def structure(module):
    return without(live_graph(module), fingerprint=[], names=[])


@settings(max_examples=15)
@given(networks())
def test_a_rebuilt_network_has_the_same_graph(module):
    assert structure(ModuleRebuilder(0).module(live_graph(module))) == structure(module)


def test_quantised_operators_are_rebuilt():
    scale, zero = relay.const(0.5), relay.const(3)
    y = relay.qnn.quantize(X, scale, zero, out_dtype="uint8")
    y = relay.qnn.concatenate([y, y], [scale] * 2, [zero] * 2, scale, zero, 2)
    kernel = relay.const(weights(4, 4, 1, 1).data.numpy(), "uint8")
    y = relay.qnn.conv2d(y, kernel, zero, zero, scale, scale, (1, 1), 4)
    y = relay.qnn.requantize(y, scale, zero, scale, zero, out_dtype="uint8")
    module = typed(relay.qnn.dequantize(relay.qnn.add(y, y, *[scale, zero] * 3), scale, zero))
    assert structure(ModuleRebuilder(0).module(live_graph(module))) == structure(module)


def converted(module, layouts):
    with tvm.transform.PassContext(opt_level=3):
        return relay.transform.FoldConstant()(relay.transform.ConvertLayout(layouts)(module))


@pytest.mark.parametrize("more", [{}, {"nn.max_pool2d": ["NHWC"]}])
def test_layout_changes_are_undone(more):
    y = relay.clip(conv(X) + weights(1, 4, 1, 1), 0, float("inf"))
    y = relay.nn.batch_norm(y, *(weights(4) for _ in range(4)))[0]
    y = relay.nn.pad(conv(y, groups=4) + X, [(0, 0), (0, 0), (1, 0), (0, 0)])
    y = relay.nn.max_pool2d(relay.concatenate([y, relay.sigmoid(y)], 1), (2, 2))
    module = typed(relay.nn.batch_flatten(y * relay.mean(y, [2, 3], keepdims=True)))
    graph = live_graph(converted(module, {"nn.conv2d": ["NHWC", "default"], **more}))
    assert any(node.op == "layout_transform" for node in graph.nodes)
    assert structure(ModuleRebuilder(0).module(in_original_layout(graph))) == structure(module)


@settings(max_examples=15)
@given(networks())
def test_undoing_keeps_the_layers_and_the_results(module):
    graph = live_graph(converted(module, {"nn.conv2d": ["NHWC", "default"]}))
    rebuilt = live_graph(ModuleRebuilder(0).module(in_original_layout(graph)))
    assert [each.type for each in rebuilt.outputs] == [each.type for each in graph.outputs]
    assert sum(map(ops.macs, rebuilt.nodes)) == sum(map(ops.macs, graph.nodes))


def check_the_motivating_case(left, right):
    report = partdiff.diff(left, right, backend="vitis_ai", rerun=True)
    assert [(f.code, f.side, f.status) for f in report.root_causes] == [
        ("batch-norm-folded", "right", "confirmed")
    ]
    assert "different-computation" not in {finding.code for finding in report.findings}
    assert not any("weights differ" in note for note in report.notes)
    assert any(fix.status == "confirmed" and fix.closes_gap for fix in report.fixes)
    assert [str(side.figures.layers) for side in report.sides] == ["4 of 4", "1 of 4"]
    assert all(node.op != "layout_transform" for node in report.right.snapshot.imported.nodes)
    for format in ("text", "markdown", "json", "html"):
        assert "The network was rebuilt with seeded weights" in partdiff.render(report, format)


def test_two_pastes_get_a_confirmed_cause_and_fix(tmp_path):
    for dump in (TF_DUMP, ONNX_DUMP):
        (tmp_path / dump.name).write_text(as_forum_post(dump.read_text()))
    check_the_motivating_case(tmp_path / TF_DUMP.name, tmp_path / ONNX_DUMP.name)


def test_another_placement_is_not_trusted():
    report = partdiff.diff(TF_DUMP, ONNX_DUMP, options={"pyxir": "0.3.5"}, rerun=True, fixes=False)
    assert [side.snapshot.rebuilt for side in report.sides] == [True, False]
    assert (report.same_placement, report.right.snapshot.evidence) == (False, "inferred")
    assert any("did not reproduce" in note and "gave 4 of 4" in note for note in report.notes)


def test_steps_run_once_the_placement_is_reproduced():
    snapshot = partdiff.take_snapshot(ONNX_DUMP, rerun=True, before=["restore-batch-norm"])
    assert str(partdiff.show(snapshot).sides[0].figures.layers) == "4 of 4"


def test_a_snapshot_is_rerun_with_its_own_settings():
    stored = partdiff.take_snapshot(
        MNIST_ONNX, backend="tensorrt", opt_level=3, before=["fold-pads"]
    )
    again = partdiff.take_snapshot(stored, rerun=True)
    assert (again.rebuilt, again.settings, again.model) == (True, stored.settings, stored.model)
    assert again.partitioned == without(stored.partitioned, fingerprint=[])
    other = dataclasses.replace(
        stored, settings=dataclasses.replace(stored.settings, engine="relax")
    )
    assert "only Relay graphs" in partdiff.take_snapshot(other, rerun=True).caveats[-1]


def test_what_cannot_be_rebuilt_says_why(tmp_path):
    text = ONNX_DUMP.read_text()
    for content, why in (
        (text[: text.index("def @tvmgen")], "does not show what tvmgen_default_vitis_ai_main_0"),
        (text.replace("nn.relu", "vendor.relu"), "vendor.relu cannot be made"),
        ((FIXTURES / "dumps" / "mixed.graph.json").read_text(), "graph JSON does not record"),
    ):
        (tmp_path / "dump").write_text(content)
        snapshot = partdiff.take_snapshot(tmp_path / "dump", backend="vitis_ai", rerun=True)
        assert not snapshot.rebuilt
        assert any(why in note and "rests on the dump alone" in note for note in snapshot.caveats)


def test_seeded_weights_are_neither_verified_nor_written(tmp_path):
    with pytest.raises(PartdiffError, match="nothing to verify"):
        partdiff.verify(TF_DUMP, ONNX_DUMP, rerun=True)
    with pytest.raises(PartdiffError, match="nothing to repair"):
        partdiff.fix(ONNX_DUMP, script=tmp_path / "build.py", rerun=True)
