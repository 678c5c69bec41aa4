import copy
import difflib
import json
import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import CASES, FIXTURES

import partdiff
from partdiff.analysis.placed import PlacedGraph
from partdiff.gate import baseline
from partdiff.gate.spec import Check

CHECK = Check("net", "net")
SAMPLE = FIXTURES / "formats" / "baseline-1.json"


def text_of(snapshot):
    return baseline.dumps(baseline.record(snapshot, CHECK))


def disguised(model):
    """Retrained, renamed, and with its nodes and outputs in another order."""
    graph, random = model.graph, np.random.default_rng(1)
    for tensor in graph.initializer:
        old = numpy_helper.to_array(tensor)
        if old.dtype == np.float32 and old.size > 1:
            new = random.uniform(0.1, 1, old.shape).astype(old.dtype)
            tensor.CopyFrom(numpy_helper.from_array(new, tensor.name))
    for each in (*graph.initializer, *graph.input, *graph.output, *graph.value_info, *graph.node):
        each.name = each.name[::-1]
    for names in (names for node in graph.node for names in (node.input, node.output)):
        names[:] = [name[::-1] for name in names]
    waiting, ordered = list(graph.node), []
    while waiting:
        unmade = {name for node in waiting for name in node.output}
        ordered.append([node for node in waiting if not unmade.intersection(node.input)][-1])
        waiting.remove(ordered[-1])
    graph = helper.make_graph(
        ordered, "other", graph.input, list(graph.output)[::-1], graph.initializer
    )
    return helper.make_model(graph, opset_imports=model.opset_import)


@pytest.mark.parametrize("case", ["mnist_cnn_small_bn_kept", "two_outputs", "concat_branches"])
def test_weights_names_and_order_do_not_change_a_byte(case, snapshot, tmp_path):
    onnx.save(disguised(onnx.load(CASES / f"{case}.onnx")), tmp_path / "other.onnx")
    other = partdiff.take_snapshot(tmp_path / "other.onnx", backend="vitis_ai")
    assert text_of(other) == text_of(snapshot(f"{case}.onnx"))


@pytest.mark.parametrize(
    ("file", "backend"),
    [
        ("mnist_cnn_small.onnx", "vitis_ai"),
        ("two_outputs.onnx", "vitis_ai"),
        ("residual_two_cuts.onnx", "dnnl"),
        ("unsupported_branch.onnx", "tensorrt"),
        ("fanout_nobias.onnx", "dnnl"),
    ],
)
def test_a_baseline_gives_back_the_graph(file, backend, snapshot, tmp_path):
    taken = snapshot(file, backend)
    baseline.save(baseline.record(taken, CHECK), tmp_path / "b.json")
    restored = baseline.as_snapshot(baseline.load(tmp_path / "b.json"), taken)

    def facts(snapshot):
        figures = PlacedGraph("left", snapshot).figures
        nodes = [
            (n.op, sorted(n.attrs.items()), n.outputs, [o.type for o in n.inputs], n.composite)
            for n in snapshot.partitioned.nodes
        ]
        regions = sorted((r.macs, r.boundary_bytes, list(r.ops.items())) for r in figures.regions)
        return sorted(map(repr, nodes)), regions, figures.host_ops, figures.layers

    assert facts(restored) == facts(taken)
    assert partdiff.diff(restored, taken).same_placement
    assert text_of(restored) == text_of(taken)


def test_an_inserted_layer_leaves_the_other_operators_lines_alone(tmp_path):
    def chain(*ops):
        nodes = [
            helper.make_node(op, [f"t{i}", *["w"] * (op == "Conv")], [f"t{i + 1}"])
            for i, op in enumerate(ops)
        ]
        ends = [[helper.make_tensor_value_info(f"t{i}", 1, [1, 4, 8, 8])] for i in (0, len(ops))]
        weight = numpy_helper.from_array(np.ones((4, 4, 1, 1), "float32"), "w")
        onnx.save(helper.make_model(helper.make_graph(nodes, "g", *ends, [weight])), tmp_path / "m")
        taken = partdiff.take_snapshot(tmp_path / "m", backend="tensorrt")
        return list(map(json.dumps, baseline.record(taken, CHECK).graph.operators))

    rest = ["Conv", "Relu", "Sign", "Conv", "Relu"]
    changes = difflib.ndiff(chain(*rest), chain("Conv", "Sign", *rest))
    assert [line[0] for line in changes if line[0] in "+-"] == ["+", "+"]


def test_a_regression_has_the_findings_of_diff(project, kept, folded):
    def told(findings):
        return [(f.code, f.role, f.nodes, f.introduced_by, f.evidence) for f in findings]

    result = project.change(kept, folded)
    assert told(result.report.findings) == told(partdiff.diff(kept, folded).findings)
    assert result.report.findings[0].code == "batch-norm-folded"


def test_a_changed_tvm_is_named(project, kept):
    newer = copy.deepcopy(kept)
    newer.versions["tvm"] = "0.19.1"
    result = project.change(kept, newer)
    assert result.status == "passed"
    assert f"Since the baseline: TVM was {kept.versions['tvm']} and is 0.19.1." in result.notes


def test_the_first_format_opens_whole_and_still_gates(project, kept, folded):
    assert baseline.dumps(baseline.load(SAMPLE)) == SAMPLE.read_text()
    project.write()
    project.baselines.mkdir()
    windows = b"\xef\xbb\xbf" + SAMPLE.read_bytes().replace(b"\n", b"\r\n")
    (project.baselines / "net.json").write_bytes(windows)
    project.put(kept)
    assert project.one().status == "passed"
    project.put(folded)
    assert project.one().report.root_causes[0].code == "batch-norm-folded"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"partdiff_baseline": 1,', "", "format version"),
        ('  "graph"', '<<<<<<< HEAD\n  "graph"', "merge conflict"),
        ("reshape(^1)", "reshape(^9)", "operator 2: there is no operator 9 lines above"),
        ("reshape(^1)", "reshape(^1.3)", "not there"),
        ('"new region"', '"region"', "never opened"),
        ('"host"', "7", "expected str"),
        ("float32[1,28,28,1]", "float32[1,x]", "expected a type"),
        ("\n}", "", "damaged"),
    ],
)
def test_a_damaged_baseline_is_trouble_until_it_is_updated(project, kept, old, new, said):
    project.change(kept, kept)
    path = project.baselines / "net.json"
    path.write_text(path.read_text().replace(old, new))
    assert project.cli() == 2
    assert said in project.said and "net.json" in project.said
    assert project.one(update=True).updated
    assert project.cli() == 0


def test_a_newer_baseline_is_neither_read_nor_replaced(project, kept):
    project.change(kept, kept)
    (project.baselines / "net.json").write_text('{"partdiff_baseline": 2}')
    for arguments in ([], ["--update"]):
        assert project.cli(*arguments) == 2
        assert "Upgrade partdiff" in project.said


def test_an_interrupted_update_leaves_the_baseline_whole(project, kept, folded, monkeypatch):
    project.change(kept, folded)
    before = (project.baselines / "net.json").read_bytes()

    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    assert project.cli("--update") == 130
    assert [path.read_bytes() for path in project.baselines.iterdir()] == [before]


def test_an_unchanged_baseline_is_not_written_and_an_unused_one_is_named(project, kept):
    project.change(kept, kept)
    assert not project.one(update=True).updated
    project.write({"name": "renamed", "max_regions": 1})
    assert "No check uses net.json" in project.check().notes[0]
