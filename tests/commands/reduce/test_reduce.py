"""`reduce`, and the nodes that `show` names for a failure."""

import runpy

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import MNIST_ONNX, MNIST_TF, toy

import partdiff
from benchmarks.planted.networks import Net
from partdiff.cli import run


def save(net, path):
    """With the word "secret" wherever ONNX has room for text."""
    model = net.model([1, 4, 8, 8])
    model.producer_name = model.doc_string = model.graph.name = "secret"
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "secret"
    helper.set_model_props(model, {"secret": "/home/secret"})
    for each in (*model.graph.node, *model.graph.initializer, *model.graph.value_info):
        each.doc_string = "secret"
        each.metadata_props.add(key="secret", value="secret")
    onnx.save(model, path)
    return model


def network():
    net = Net("reduce")
    net.style = "secret/{op}_{number}"
    return net, net.relu6(net.conv("input", 4, 8))


@pytest.fixture
def split_residual(tmp_path):
    """CUTLASS's check looks for the convolution along each first operand, and stops at a Split."""
    net, x = network()
    first, second = net.op("Split", x, outputs=2, axis=1)
    residual = net.op("Add", second, net.relu(net.conv(net.relu(net.conv(second, 4, 4)), 4, 4)))
    net.conv(net.op("Concat", first, residual, axis=1), 8, 4)
    save(net, tmp_path / "secret.onnx")
    return tmp_path / "secret.onnx"


def weights(model):
    return [numpy_helper.to_array(each) for each in model.graph.initializer]


def test_show_names_the_residual_and_the_split_that_feeds_it(split_residual):
    (finding,) = partdiff.show(split_residual, backend="cutlass", fix_budget=600).findings
    assert finding.nodes == ["secret/Add_7", "secret/Relu_6", "secret/Conv_5"]
    assert "Split 'secret/Split_2'" in finding.notes[-1]


@pytest.mark.parametrize("function", ["raising", "crashing"])
def test_a_pipeline_that_fails_on_any_model_blames_no_node(function):
    (finding,) = partdiff.show(MNIST_ONNX, backend=toy(function)).findings
    assert (finding.code, finding.nodes) == ("pipeline-failed", [])


def test_a_failure_is_reduced_to_a_few_nodes_that_hold_nothing_private(split_residual, capsys):
    folder = split_residual.parent / "new" / "folder"
    assert run(["reduce", str(split_residual), "--backend=cutlass", "-o", str(folder)]) == 0
    assert "secret/Add_7" in capsys.readouterr().out
    reduced = onnx.load(folder / "model.onnx")
    onnx.checker.check_model(reduced, full_check=True)
    assert [node.op_type for node in reduced.graph.node] == ["Conv", "Relu", "Add"]
    before, after = (
        partdiff.take_snapshot(path, backend="cutlass").failure
        for path in (split_residual, folder / "model.onnx")
    )
    assert before == after
    text = (folder / "report.md").read_text()
    assert f"On stock TVM the script ends with {before.cause}" in text
    for file in folder.iterdir():
        assert b"secret" not in file.read_bytes()
        assert bytes(split_residual.parent) not in file.read_bytes()
    original = np.concatenate([each.ravel() for each in weights(onnx.load(split_residual))])
    assert [np.isin(each, original).any() for each in weights(reduced)] == [False, False]


def test_an_operator_that_the_importer_lacks_is_cut_out(tmp_path):
    net, x = network()
    net.conv(net.relu(x), 8, 8)
    model = save(net, tmp_path / "m.onnx")
    custom = model.graph.node[2]
    custom.op_type, custom.domain = "Wobble", "example"
    custom.attribute.append(helper.make_attribute("table", "/home/secret/table.bin"))
    custom.attribute.append(helper.make_attribute("labels", ["secret"]))
    model.opset_import.add(domain="example", version=1)
    onnx.save(model, tmp_path / "m.onnx")
    done = partdiff.reduce(tmp_path / "m.onnx", tmp_path, backend="tensorrt")
    assert (done.operators, done.nodes, done.minimal) == (["Wobble"], [custom.name], True)
    assert "Wobble" in done.shows
    assert "Wobble" in done.notes[0]
    assert not any(b"secret" in file.read_bytes() for file in done.files)


def test_a_finding_in_a_frozen_graph_becomes_a_relay_module(tmp_path):
    wanted = partdiff.show(MNIST_TF, backend=toy(), fixes=False).root_causes[0]
    done = partdiff.reduce(MNIST_TF, tmp_path, backend=toy(), finding=wanted.code)
    assert [file.name for file in done.files] == ["model.json", "reproduce.py", "report.md"]
    assert len(done.operators) <= 2
    assert set(done.nodes) & set(wanted.nodes)
    assert done.notes[0] == "On stock TVM the script prints the partitioned module."
    for file in done.files:
        assert not any(private in file.read_text() for private in (*done.nodes, "fixtures"))
    module = runpy.run_path(done.files[1])["load"]()
    assert wanted.code in [
        f.code for f in partdiff.show(module, backend=toy(), fixes=False).findings
    ]


def test_without_time_the_whole_model_is_written_anonymously(split_residual, tmp_path):
    done = partdiff.reduce(split_residual, tmp_path / "out", backend="cutlass", budget=1e-9)
    assert not done.minimal
    assert len(done.operators) == len(onnx.load(split_residual).graph.node)
    assert b"secret" not in done.files[0].read_bytes()
    assert [float(each) for each in weights(onnx.load(done.files[0])) if not each.ndim] == [0, 6]


def test_nothing_to_reduce_writes_nothing(tmp_path, capsys):
    command = ["reduce", str(MNIST_ONNX), f"--backend={toy()}", "-o", str(tmp_path / "out")]
    assert run(command) == 1
    assert "--finding can take" in capsys.readouterr().out
    assert run([*command, "--finding=dynamic-shape"]) == 1
    assert run([*command, "--finding=no-such-code"]) == 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["model.onnx", "reproduce.py", "report.md"])
def test_no_file_is_replaced(split_residual, name):
    file = split_residual.rename(split_residual.with_name(name))
    content = file.read_bytes()
    for folder in (file.parent, file):
        with pytest.raises(partdiff.PartdiffError, match="Choose another folder"):
            partdiff.reduce(file, folder, backend="cutlass")
    assert [each.read_bytes() for each in file.parent.iterdir()] == [content]


def test_a_relay_module_cannot_stand_for_a_fault_of_the_importer(tmp_path):
    with pytest.raises(partdiff.PartdiffError, match="only ONNX can be cut"):
        partdiff.reduce(MNIST_TF, tmp_path, backend=toy(), finding="importer-fault")


def test_no_submodel_comes_from_the_cache_once_a_backend_reads_other_data(tmp_path):
    model, backend, data = (tmp_path / name for name in ("model.onnx", "picky.py", "fails_on"))
    names = {node.op_type: node.name for node in save(network()[0], model).graph.node}
    backend.write_text(
        f"def run(mod):\n    assert open({str(data)!r}).read() not in str(mod)\n    return mod"
    )
    for call, operator in (("clip(", "Clip"), ("nn.conv2d(", "Conv")):
        data.write_text(call)
        (finding,) = partdiff.show(model, backend=f"{backend}:run").findings
        assert finding.nodes == [names[operator]]
