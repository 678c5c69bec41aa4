"""`partdiff fix --script`, and the code in a report, run on stock TVM."""

import ast
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from commands.fix import kit
from nets import confirmed
from stock_driver import placement
from support import CASES, MNIST_ONNX, MNIST_TF, toy
from worker.engines.relax.kit import Net

import partdiff
from partdiff.runner.interpreter import find_interpreter

# With no time for a search, the step that is given is the fix.
GIVEN = {"before": ["fold-pads"], "fix_budget": 1e-9}
OPTIONS = {
    "tensorrt": {"implicit_batch": False, "remove_no_mac_subgraphs": True},
    "arm_compute_lib": {"disabled_ops": "concatenate,add"},
    "dnnl": {"prune": False},
}
RULES = """
name = "npu"
[ops]
"nn.conv2d" = {}
"nn.bias_add" = {}
"""


def test_every_relay_backend_gets_the_promised_placement_and_names_stay_text(tmp_path):
    names = (f"x{kit.HOSTILE}", kit.HOSTILE, f"y{kit.HOSTILE}")
    model = kit.padded(tmp_path / f"{kit.HOSTILE}.onnx", names)
    (tmp_path / "npu.toml").write_text(RULES)
    backends = [*(each.name for each in partdiff.backends()), toy(), tmp_path / "npu.toml"]
    repairs = {
        backend: partdiff.fix(
            model,
            backend=backend,
            options=OPTIONS.get(backend, {}),
            script=tmp_path / f"build_{number}.py",
            **GIVEN,
        )
        for number, backend in enumerate(backends)
    }
    results, _ = kit.run_scripts([each.script for each in repairs.values()], tmp_path)
    assert results == [placement(each.after) for each in repairs.values()]
    assert sum(bool(result["regions"]) for result in results) >= 7
    assert not (tmp_path / "escaped").exists()
    stood_in = {name: each.stand_ins[0] for name, each in repairs.items() if each.stand_ins}
    assert set(stood_in) == {"vitis_ai", "tensorrt", backends[-1]}
    assert "model of PyXIR 0.3.1" in stood_in["vitis_ai"]
    for backend, repair in repairs.items():
        source = Path(repair.script).read_text()
        assert ("STAND-IN" in source) == (backend in stood_in)
        assert "\x1b" not in source
        assert not [n for n in ast.walk(ast.parse(source)) if getattr(n, "id", "") == "open"]


def test_the_code_in_a_report_runs_as_it_is_with_its_option(tmp_path):
    halves = kit.helper.make_node("Concat", ["c", "c"], ["d"], axis=0)
    conv = kit.helper.make_node("Conv", ["x", "w"], ["c"])
    last = kit.helper.make_node("Conv", ["d", "w"], ["y"])
    model = kit.save(tmp_path / "m.onnx", [conv, halves, last], {"w": (4, 4, 1, 1)})
    fix = confirmed(partdiff.show(model, backend="tensorrt"))[0]
    assert fix.flags == ["--option=implicit_batch=false"]
    layout = confirmed(partdiff.show(CASES / "conv_bias_relu.onnx", backend="arm_compute_lib"))[0]
    jobs = [[str(model), fix.script], [str(CASES / "conv_bias_relu.onnx"), layout.script]]
    assert kit.run_scripts(jobs, tmp_path)[0] == [placement(fix.after), placement(layout.after)]


def test_a_relax_script_prints_its_regions_when_run_from_elsewhere(tmp_path):
    model, script = kit.padded(tmp_path / "m.onnx"), tmp_path / "build.py"
    assert partdiff.fix(model, backend="tensorrt", engine="relax", script=script).exit_code == 0
    python = find_interpreter("relax", None).python
    done = subprocess.run([python, "-I", script], capture_output=True, text=True, check=True)
    region, host = done.stdout.splitlines()
    assert "2 relax.nn.conv2d" in region
    assert "conv2d" not in host


def test_a_cut_of_a_frozen_graph(tmp_path):
    model, script = CASES / "conv_bias_relu.pb", tmp_path / "build.py"
    repair = partdiff.fix(model, backend="clml", outputs=["Relu"], script=script)
    assert (repair.exit_code, str(repair.after.layers)) == (0, "1 of 1")
    assert repair.script_model == str(tmp_path / "build.model.pb")


def run_without_partdiff(script, python=sys.executable, most_lines=99):
    """What it prints. It must be short, and need no file but the model."""
    lines = script.read_text().splitlines()
    assert len(lines) <= most_lines and max(map(len, lines)) <= 100
    start = "import runpy, sys; sys.modules['partdiff'] = None; "
    start += "runpy.run_path(sys.argv[1], run_name='__main__')"
    done = subprocess.run([python, "-I", "-c", start, script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return sorted(done.stdout.splitlines())


def test_the_script_for_the_demo_is_short_and_runs_on_stock_tvm(tmp_path):
    model, script = tmp_path / "mnist_cnn.onnx", tmp_path / "build.py"
    model.write_bytes(MNIST_ONNX.read_bytes())
    repair = partdiff.fix(model, reference=MNIST_TF, backend="vitis_ai", script=script)
    assert repair.script_model is None and sorted(tmp_path.iterdir()) == [script, model]
    host, region = run_without_partdiff(script)
    assert "4 nn.conv2d" in region and "conv2d" not in host


@pytest.mark.parametrize(("engine", "most_lines"), [("relay", 99), ("relax", 135)])
def test_the_script_for_a_replacement_is_short_and_runs_on_stock_tvm(engine, most_lines, tmp_path):
    """On Relax it also holds the step fold-weights, and a walk over the bindings."""
    net = Net().conv("first").add("Neg", "a").add("Exp", "b")
    net.add("Add", "c", net.constant(1)).add("Div", "gate", "c", data=net.constant(1)).conv("last")
    model, script = net.save(tmp_path / "net.onnx"), tmp_path / "build.py"
    step = "replace=divide(1.0, add(1.0, exp(negative(x)))) -> sigmoid(x)"
    given = {**GIVEN, "before": [step]}
    repair = partdiff.fix(model, backend="tensorrt", engine=engine, script=script, **given)
    assert repair.fix.before == [step]
    assert "is_op(" in script.read_text()
    host, region = run_without_partdiff(script, find_interpreter(engine, None).python, most_lines)
    assert host == "host: nothing"
    assert "sigmoid" in region and "exp" not in region


def needs_a_workaround(path, **keywords):
    """Stock TVM cannot import this form of Conv."""
    conv = kit.helper.make_node("Conv", ["x", "w"], ["y"], auto_pad="SAME_UPPER")
    return kit.save(path, [conv], {"w": (16, 4, 3, 3)}, **keywords)


def test_the_model_beside_a_script_replaces_only_its_own_earlier_copy(tmp_path):
    model, script = needs_a_workaround(tmp_path / "m.onnx"), tmp_path / "build.py"
    first, second = tmp_path / "build.model.onnx", tmp_path / "build.model2.onnx"

    def saved_for(model):
        repair = partdiff.fix(model, backend="cublas", script=script, fix_budget=1e-9)
        return Path(repair.script_model)

    assert saved_for(model) == saved_for(model) == first
    assert "Conv" in script.read_text() and "make_node" not in script.read_text()
    first.write_bytes(b"the user has put something else here")
    assert saved_for(model) == second
    assert first.read_bytes() == b"the user has put something else here"
    with pytest.raises(partdiff.PartdiffError, match="must be saved beside it"):
        partdiff.fix(model, backend="cublas", script="/dev/null", fix_budget=1e-9)


def test_a_script_and_its_model_with_external_data_move_together(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    (tmp_path / "temporary" / "m.onnx").write_bytes(b"a namesake, beside the script's first copy")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    external = {"save_as_external_data": True, "location": "weights"}
    model = needs_a_workaround(tmp_path / "m.onnx", **external)
    (made := tmp_path / "made").mkdir()
    repair = partdiff.fix(model, backend="tensorrt", script=made / "build.py", fix_budget=1e-9)
    names = sorted(path.name for path in made.iterdir())
    assert names == ["build.model.onnx", "build.model.onnx.data", "build.py"]
    kit.assert_same_outputs(model, repair.script_model, (1, 4, 8, 8))
    (tmp_path / "far").mkdir()
    moved = made.rename(tmp_path / "far" / "away")
    assert kit.run_scripts([str(moved / "build.py")], tmp_path)[0] == [placement(repair.after)]


def test_a_script_that_needs_partdiff_is_not_written_and_nor_is_its_model(tmp_path):
    (tmp_path / "own.py").write_text("import partdiff\ndef partition(mod):\n    return mod\n")
    model, backend = needs_a_workaround(tmp_path / "m.onnx"), f"{tmp_path / 'own.py'}:partition"
    with pytest.raises(partdiff.PartdiffError, match="fails without partdiff"):
        partdiff.fix(model, backend=backend, script=tmp_path / "build.py", fix_budget=1e-9)
    assert not list(tmp_path.glob("build*"))


@pytest.mark.parametrize(
    ("kind", "engine", "copy"),
    [
        ("saved_model", "relay", "pb"),
        ("tflite", "relay", "tflite"),
        ("graphdef", "relax", "tflite"),
    ],
)
def test_other_formats_load_a_copy_that_tvm_can_import(kind, engine, copy, tmp_path):
    """`fix` has run the script in a fresh interpreter, and compared its import with partdiff's."""
    import tensorflow as tf

    module = tf.Module()
    module.kernel = tf.Variable(tf.random.stateless_normal((3, 3, 4, 4), (0, 0)))

    @tf.function(input_signature=[tf.TensorSpec((1, 8, 8, 4), name="x")], autograph=False)
    def net(x):
        return tf.nn.conv2d(tf.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), module.kernel, 1, "VALID")

    model, keywords = tmp_path / "saved", {}
    tf.saved_model.save(module, model, net)
    if kind == "tflite":
        content = tf.lite.TFLiteConverter.from_saved_model(str(model)).convert()
        model, keywords = tmp_path / "m.tflite", {"shapes": {"serving_default_x:0": (1, 6, 6, 4)}}
        model.write_bytes(content)
    if kind == "graphdef":
        model = CASES / "conv_bias_relu.pb"
    script = tmp_path / "build.py"
    repair = partdiff.fix(model, backend="cudnn", engine=engine, script=script, **keywords, **GIVEN)
    assert repair.script_model == str(tmp_path / f"build.model.{copy}")
