"""`partdiff fix -o`: the file keeps what the user had, and gives what the fix promised."""

import json
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from commands.fix import kit
from onnx import helper
from stock_driver import placement, run_on_stock_tvm
from support import CASES, FIXTURES, MNIST_ONNX, MNIST_TF

import partdiff
from partdiff.cli import run
from partdiff.config import Config
from partdiff.experiments.models import open_models
from partdiff.experiments.numerics import check_steps
from partdiff.worker.emit import UnwritableError
from partdiff.worker.emit.onnx.edit import GraphEdit

NEGATE = f"{FIXTURES / 'plugins' / 'negate_twice.py'}:step"


def nodes(path):
    return {(n.name, n.op_type, *n.output) for n in onnx.load(path).graph.node}


def test_the_motivating_case_gets_identity_batch_norms_and_the_reference_placement(
    tmp_path, capsys
):
    out = tmp_path / "fixed.onnx"
    arguments = [MNIST_ONNX, "--reference", MNIST_TF, "--backend", "vitis_ai", "-o", out]
    assert run(["fix", *map(str, arguments), "--format", "json"]) == 0
    said = json.loads(capsys.readouterr().out)
    assert (said["output"], said["flags"], said["numerics"]["status"]) == (str(out), [], "equal")
    assert nodes(MNIST_ONNX) < nodes(out)
    assert Counter(n[1] for n in nodes(out) - nodes(MNIST_ONNX)) == {"BatchNormalization": 3}
    onnx.checker.check_model(out, full_check=True)
    kit.assert_same_outputs(MNIST_ONNX, out, (1, 28, 28, 1))
    assert partdiff.diff(MNIST_TF, out, backend="vitis_ai", fixes=False).same_placement


def test_names_metadata_an_open_batch_and_external_data_stay(tmp_path):
    external = {"save_as_external_data": True, "location": "m.data", "size_threshold": 200}
    model = kit.padded(tmp_path / "m.onnx", shape=("N", 4, 8, 8), **external)
    weights = (tmp_path / "m.data").read_bytes()
    (tmp_path / "out").mkdir()
    out = tmp_path / "out" / "fixed.onnx"
    repair = partdiff.fix(model, backend="tensorrt", engine="relax", output=out)
    assert (repair.exit_code, len(repair.after.regions), repair.notes) == (0, 1, [])
    assert (tmp_path / "m.data").read_bytes() == weights
    assert sorted(path.name for path in out.parent.iterdir()) == ["fixed.onnx", "fixed.onnx.data"]
    old, new = onnx.load(model), onnx.load(out)
    assert (new.graph.input, new.graph.output) == (old.graph.input, old.graph.output)
    assert new.metadata_props == old.metadata_props
    assert new.graph.node[:2] == old.graph.node[:2]
    assert [node.op_type for node in new.graph.node[2:]] == ["Conv"]
    assert {tensor.name for tensor in new.graph.initializer} == {"w1", "b", "w2"}
    kit.assert_same_outputs(model, out, (3, 4, 8, 8))


@pytest.mark.parametrize("flag, name", [("-o", "m.onnx"), ("-o", "w"), ("--script", "w.data")])
def test_no_input_is_overwritten(tmp_path, capsys, flag, name):
    model = kit.padded(tmp_path / "m.onnx", save_as_external_data=True, location="w.data")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(["fix", str(model), "--backend", "vitis_ai", flag, str(tmp_path / name)]) == 2
    assert "overwrite an input" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_without_a_fix_nothing_is_written(tmp_path, capsys):
    files = ["-o", str(tmp_path / "o.onnx"), "--script", str(tmp_path / "o.py")]
    assert run(["fix", str(CASES / "conv_bias_relu.onnx"), "--backend", "tensorrt", *files]) == 1
    assert "No confirmed fix" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_a_layout_cannot_live_in_a_file_and_its_flags_are_printed(tmp_path, capsys):
    model = CASES / "conv_bias_relu.onnx"
    assert run(["fix", str(model), "--backend", "arm_compute_lib", "-o", str(tmp_path / "o")]) == 1
    said = " ".join(capsys.readouterr().out.split())
    assert "--before=convert-layout=NHWC" in said
    assert "A file cannot hold the step convert-layout" in said
    assert not list(tmp_path.iterdir())


def test_other_formats_are_pointed_to_the_script(tmp_path):
    with pytest.raises(partdiff.PartdiffError, match="Use --script"):
        partdiff.fix(MNIST_TF, backend="tensorrt", output=tmp_path / "o.onnx")


@pytest.mark.parametrize("engine", ["relay", "relax"])
@pytest.mark.parametrize("case", ["concat_branches", "deconv"])
def test_nodes_after_a_change_stay_and_could_all_be_written_anew(
    tmp_path, monkeypatch, engine, case
):
    model, out = CASES / f"{case}.onnx", tmp_path / "o.onnx"
    kit.write_steps(model, out, [NEGATE], engine=engine)
    assert nodes(model) < nodes(out)
    assert {node[1] for node in nodes(out) - nodes(model)} == {"Neg"}
    monkeypatch.setattr(GraphEdit, "_reuse", lambda *_: None)
    assert kit.write_steps(model, out, [NEGATE], engine=engine).numerics.status == "equal"
    assert not nodes(model) < nodes(out)
    onnx.checker.check_model(out, full_check=True)


@pytest.mark.parametrize(
    "ops, body, complaint",
    [
        (["Relu"], "relay.clip(x, 0, 6)", "the file differs"),
        (["Sign", "Abs"], "x / x", "only one gives NaN"),
        (["Abs", "Log", "Sin", "Abs", "Ceil"], "relay.exp(x - x)", "only one gives NaN"),
    ],
)
def test_a_step_that_differs_only_on_large_inputs_or_zeros_is_not_written(
    tmp_path, ops, body, complaint
):
    names = ["x", *(f"t{number}" for number in range(1, len(ops))), "y"]
    chain = [helper.make_node(op, [names[at]], [names[at + 1]]) for at, op in enumerate(ops)]
    model = kit.save(tmp_path / "m.onnx", chain, {})
    with pytest.raises(UnwritableError, match=complaint):
        kit.write_steps(model, tmp_path / "o.onnx", [kit.step_giving(body, tmp_path)])


def test_a_sample_may_lack_its_batch_and_have_its_channels_last(tmp_path):
    model, out = kit.padded(tmp_path / "m.onnx"), tmp_path / "o.onnx"
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(8, 8, 4)))
    options = {"before": ["fold-pads"], "inputs": {"x": tmp_path / "x.npy"}}
    assert partdiff.fix(model, backend="tensorrt", output=out, **options).output == str(out)


def test_large_external_weights_are_compared_where_they_lie(tmp_path):
    weights = np.random.default_rng(0).normal(size=(64, 2048)).astype("f")
    product = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    for name, last in (("a", 0), ("same", 0), ("other", 1)):
        weights[-1, -1] = last
        external = {"save_as_external_data": True, "location": f"{name}.data"}
        kit.save(tmp_path / f"{name}.onnx", product, {"w": weights}, (1, 64), **external)
    assert partdiff.verify(tmp_path / "a.onnx", tmp_path / "same.onnx").same_outputs is True
    assert partdiff.verify(tmp_path / "a.onnx", tmp_path / "other.onnx").same_outputs is False


def test_sparse_weights_are_written_dense(tmp_path):
    def sparse(name, shape):
        values = onnx.numpy_helper.from_array(np.array([1, -2], "f"), name)
        return helper.make_sparse_tensor(values, onnx.numpy_helper.from_array(np.arange(2)), shape)

    steps = [
        helper.make_node("Conv", ["x", "w"], ["c"]),
        helper.make_node("Constant", [], ["b"], sparse_value=sparse("b", [8])),
        helper.make_node("Add", ["c", "b"], ["y"]),
    ]
    model, out = kit.save(tmp_path / "m.onnx", steps, {}), tmp_path / "o.onnx"
    proto = onnx.load(model)
    proto.graph.sparse_initializer.append(sparse("w", [2, 4, 1, 1]))
    onnx.save(proto, model)
    assert partdiff.fix(model, backend="tensorrt", output=out).exit_code == 0
    assert not partdiff.take_snapshot(out, backend="tensorrt").importer_faults


def test_another_python_needs_none_of_the_packages_that_write_and_check(tmp_path):
    """It slims, works around a fault of the importer, and writes a step."""
    python = tmp_path / "python"
    python.write_text(
        f"#!{sys.executable}\n"
        "import runpy, sys\n"
        "sys.modules.update(onnx_ir=None, onnxruntime=None, onnxslim=None)\n"
        "del sys.argv[0]\n"
        "runpy.run_path(sys.argv[0], run_name='__main__')\n"
    )
    python.chmod(0o755)
    steps = [
        helper.make_node("Conv", ["x", "w"], ["c"], auto_pad="SAME_UPPER"),
        helper.make_node("ReduceMean", ["c"], ["y"], axes=[2, 3]),
    ]
    model, out = kit.save(tmp_path / "m.onnx", steps, {"w": (4, 4, 3, 3)}), tmp_path / "o.onnx"
    options = {"before": ["onnxslim", "mean-as-pool"], "python": python}
    assert partdiff.fix(model, backend="tensorrt", output=out, **options).flags == []
    conv, pool = onnx.load(out).graph.node
    assert "pads" in {attribute.name for attribute in conv.attribute}
    assert pool.op_type == "GlobalAveragePool"


def test_a_file_of_an_old_opset_stays_valid(tmp_path):
    """The workaround needs indices, and before opset 9 a Constant holds only floats."""
    steps = [
        helper.make_node("Conv", ["x", "w"], ["c"]),
        helper.make_node("Upsample", ["c"], ["y"], scales=[1, 1, 1.5, 1.5]),
    ]
    model = kit.save(tmp_path / "m.onnx", steps, {"w": (2, 4, 1, 1)}, (1, 4, 5, 5), opset=7)
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(model)), model)
    onnx.checker.check_model(model, full_check=True)
    assert partdiff.fix(model, backend="dnnl", output=tmp_path / "o.onnx").exit_code == 0
    assert "Gather" in {node[1] for node in nodes(tmp_path / "o.onnx")}
    onnx.checker.check_model(tmp_path / "o.onnx", full_check=True)


@pytest.mark.parametrize("engine", ["relay", "relax"])
def test_onnxslim_is_a_step_that_an_open_model_can_try(tmp_path, engine):
    model = kit.padded(tmp_path / "m.onnx")
    with open_models([model], Config(backend="tensorrt", engine=engine)) as (opened,):
        session, pipeline = opened.content.session, opened.content.pipeline
        assert "onnxslim" in opened.snapshot().added_rewrites
        slim = replace(pipeline, settings=replace(pipeline.settings, before=["onnxslim"]))
        graphs = [session.snapshot(each).imported for each in (pipeline, slim)]
        assert len(graphs[1].nodes) == len(graphs[0].nodes) - 1
        assert check_steps(opened.content, [], ["onnxslim"]).status == "equal"
    out = tmp_path / "o.onnx"
    partdiff.fix(model, backend="tensorrt", engine=engine, before=["onnxslim"], output=out)
    assert [node.op_type for node in onnx.load(out).graph.node] == ["Conv", "Relu", "Conv"]


def test_onnxslim_takes_only_onnx():
    assert "onnxslim" not in partdiff.take_snapshot(MNIST_TF, backend="tensorrt").added_rewrites
    with pytest.raises(partdiff.PartdiffError, match="takes only ONNX files"):
        partdiff.show(MNIST_TF, backend="tensorrt", before=["onnxslim"])


def test_a_workaround_is_written_even_if_the_placement_needs_no_repair(tmp_path):
    """Stock TVM cannot import this form of Conv."""
    conv = helper.make_node("Conv", ["x", "w"], ["y"], kit.HOSTILE, auto_pad="SAME_UPPER")
    model = kit.save(tmp_path / "m.onnx", [conv], {"w": (4, 4, 3, 3)})
    out, script = tmp_path / "o.onnx", tmp_path / "build.py"
    repair = partdiff.fix(model, backend="tensorrt", output=out, script=script)
    assert (repair.exit_code, repair.fix) == (0, None)
    assert repair.report.sides[0].snapshot.importer_faults
    kit.assert_same_outputs(model, out, (1, 4, 8, 8))
    jobs = [{"model": str(out), "backend": "tensorrt"}]
    assert run_on_stock_tvm(jobs) == [placement(repair.after)]
    kit.assert_same_outputs(model, repair.script_model, (1, 4, 8, 8))
    assert not Path("escaped").exists()
    kit.save(model, [conv], {"w": (4, 4, 5, 5)})
    with pytest.raises(AssertionError, match="has changed"):
        kit.run_scripts([str(script)], tmp_path)
