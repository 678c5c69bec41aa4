"""Names and node order in a file change no result, and snapshots are reproducible."""

import json
import os
import subprocess
import sys

import onnx
import pytest
from deepdiff import DeepDiff
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CASES, FIXTURES, MNIST_ONNX, MNIST_TF, pair

import partdiff
from partdiff.snapshot import storage


def scrambled_onnx(path, folder, random):
    model = onnx.load(path)
    graph = model.graph
    tensors = [name for node in graph.node for name in node.output]
    tensors += [each.name for each in (*graph.initializer, *graph.input)]
    fresh = {name: f"t{random.getrandbits(16)}_{n}" for n, name in enumerate(tensors)}
    for each in (*graph.initializer, *graph.input, *graph.output, *graph.value_info):
        each.name = fresh.get(each.name, each.name)
    nodes = list(graph.node)
    for number, node in enumerate(nodes):
        node.name = f"n{random.getrandbits(16)}_{number}"
        node.input[:] = [fresh.get(name, name) for name in node.input]
        node.output[:] = [fresh[name] for name in node.output]
    random.shuffle(nodes)
    del graph.node[:]
    graph.node.extend(nodes)
    onnx.save(model, folder / path.name)
    return folder / path.name


def scrambled_frozen_graph(path, folder, random):
    from tensorflow.core.framework.graph_pb2 import GraphDef

    graph = GraphDef.FromString(path.read_bytes())
    fresh = {node.name: f"n{random.getrandbits(16)}_{n}" for n, node in enumerate(graph.node)}
    nodes = list(graph.node)
    for node in nodes:
        node.name = fresh[node.name]
        for position, reference in enumerate(node.input):
            name = reference.lstrip("^").partition(":")[0]
            node.input[position] = reference.replace(name, fresh[name], 1)
    random.shuffle(nodes)
    (folder / path.name).write_bytes(GraphDef(node=nodes).SerializeToString())
    return folder / path.name


def nameless(report):
    data = json.loads(partdiff.render(report, "json"))
    # Stock TVM does refuse an ONNX file whose nodes are out of order, and the report says so.
    data["findings"] = [f for f in data["findings"] if "sort the nodes" not in f["message"]]
    for finding in data["findings"]:
        finding.update(nodes=len(finding["nodes"]), id=None)
        # This note of region-cycle gives names too.
        finding["notes"] = [n for n in finding["notes"] if not n.startswith("on the host: ")]
    for side in ("left", "right"):
        del data[side]["model"], data[side]["applied"]
    return data, report.alignment


@settings(max_examples=6)
@given(
    st.sampled_from(["two_outputs", "concat_branches", "two_inputs", "residual"]),
    st.sampled_from(["tensorrt", "arm_compute_lib", "vitis_ai"]),
    st.randoms(use_true_random=False),
)
def test_renaming_and_reordering_nodes_changes_no_result(tmp_path_factory, case, backend, random):
    folder = tmp_path_factory.mktemp("scrambled")
    frozen, exported = pair(case)
    files = scrambled_frozen_graph(frozen, folder, random), scrambled_onnx(exported, folder, random)
    scrambled = partdiff.diff(*files, backend=backend, fixes=False)
    assert nameless(scrambled) == nameless(partdiff.diff(*pair(case), backend=backend, fixes=False))


def test_a_real_model_never_differs_from_itself():
    model = CASES / "residual.onnx"
    for backend, report in partdiff.compare_backends(model, model).items():
        assert (backend, report.same_placement, report.findings) == (backend, True, [])


@pytest.mark.parametrize(
    ("model", "backend"), [(MNIST_TF, "arm_compute_lib"), (MNIST_ONNX, "mrvl")]
)
def test_snapshots_from_fresh_processes_are_byte_identical(tmp_path, model, backend):
    fresh, ours = tmp_path / "fresh.json", tmp_path / "ours.json"
    command = ["snapshot", str(model), "--backend", backend, "--no-cache", "-o", str(fresh)]
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    subprocess.run(
        [sys.executable, "-m", "partdiff", *command], check=True, env=environment, cwd=tmp_path
    )
    partdiff.save_snapshot(partdiff.take_snapshot(model, backend=backend, cache=False), ours)
    assert fresh.read_bytes() == ours.read_bytes()


@pytest.mark.parametrize("version", [1, 2])
def test_a_snapshot_of_each_format_opens_whole(version):
    path = FIXTURES / "formats" / f"snapshot-{version}.json"
    stored, again = json.loads(path.read_text()), storage.dumps(partdiff.take_snapshot(path))
    changes = DeepDiff(stored, json.loads(again), exclude_paths="partdiff_snapshot")
    assert set(changes) <= ({"dictionary_item_added"} if version == 1 else set())
    report = partdiff.diff(MNIST_TF, path)
    assert [finding.code for finding in report.root_causes] == ["batch-norm-folded"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"partdiff_snapshot":2', '"partdiff_snapshot":3', "newer partdiff"),
        ('"node":3,', '"node":999,', "not there"),
        ('"op":"nn.relu"', '"op":7', "expected str"),
        ('"passes"', '"parses"', "unknown key"),
        ("}}\n", "", "damaged"),
    ],
)
def test_a_bad_snapshot_is_refused(tmp_path, old, new, complaint):
    text = (FIXTURES / "formats" / "snapshot-2.json").read_text()
    assert old in text
    (tmp_path / "bad").write_text(text.replace(old, new))
    with pytest.raises(partdiff.PartdiffError, match=complaint):
        partdiff.show(tmp_path / "bad")
