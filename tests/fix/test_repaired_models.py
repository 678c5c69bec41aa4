"""`partdiff fix -o`: the file keeps what the user had, and gives what the fix promised."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import onnx
import pytest
import relax.kit  # noqa: F401  (finds the Relax environment)
from fix import kit
from onnx import helper
from stock_driver import placement, run_on_stock_tvm
from support import CASES, FIXTURES, MNIST_ONNX, MNIST_TF

import partdiff
from partdiff.catalog.writing import WriteOnnx
from partdiff.cli import run
from partdiff.config import Config
from partdiff.experiments.models import open_models
from partdiff.experiments.numerics import check_steps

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


def drafted(model, out, steps, **keywords):
    with open_models([model], Config(**keywords), needs_backend=False) as (opened,):
        return opened.content.session.ask(WriteOnnx(str(out), steps, {}))


@pytest.mark.parametrize("engine", ["relay", "relax"])
@pytest.mark.parametrize("case", ["concat_branches", "deconv"])
def test_nodes_after_a_change_stay_and_could_all_be_written_anew(tmp_path, engine, case):
    model, out = CASES / f"{case}.onnx", tmp_path / "o.onnx"
    assert drafted(model, out, [NEGATE], engine=engine).numerics.status == "equal"
    assert nodes(model) < nodes(out)
    assert {node[1] for node in nodes(out) - nodes(model)} == {"Neg"}
    plugins = [FIXTURES / "plugins" / "keep_no_node.py"]
    assert drafted(model, out, [NEGATE], engine=engine, plugins=plugins).numerics.status == "equal"
    assert not nodes(model) < nodes(out)
    onnx.checker.check_model(out, full_check=True)


def test_a_step_that_differs_only_on_large_inputs_is_not_written(tmp_path):
    (tmp_path / "cap.py").write_text(
        "from tvm import IRModule, relay\n"
        "def step(mod):\n"
        "    return IRModule.from_expr(relay.clip(mod['main'].params[0], 0, 6))\n"
    )
    model = kit.save(tmp_path / "m.onnx", [helper.make_node("Relu", ["x"], ["y"])], {})
    draft = drafted(model, tmp_path / "o.onnx", [f"{tmp_path / 'cap.py'}:step"])
    assert "in onnxruntime, the file differs" in draft.problem


def test_a_repair_for_one_size_declares_that_size(tmp_path):
    (tmp_path / "pool.py").write_text(
        "from tvm import IRModule, relay\n"
        "def step(mod):\n"
        "    return IRModule.from_expr(relay.nn.avg_pool2d(mod['main'].params[0], (8, 8)))\n"
    )
    pool = helper.make_node("GlobalAveragePool", ["x"], ["y"])
    model, out = kit.save(tmp_path / "m.onnx", [pool], {}, (1, 4, "H", "W")), tmp_path / "o.onnx"
    draft = drafted(model, out, [f"{tmp_path / 'pool.py'}:step"], shapes={"x": [1, 4, 8, 8]})
    assert "holds only for the shape 1x4x8x8" in draft.notes[0]
    dimensions = onnx.load(out).graph.input[0].type.tensor_type.shape.dim
    assert [each.dim_value for each in dimensions] == [1, 4, 8, 8]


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
    assert "pads=[1, 1, 1, 1]" in script.read_text()
    assert not Path("escaped").exists()
    kit.save(model, [conv], {"w": (4, 4, 5, 5)})
    with pytest.raises(AssertionError, match="has changed"):
        kit.run_scripts([str(script)], tmp_path)
