"""`partdiff fix --script`, and the code in a report, run on stock TVM."""

import ast
import subprocess
from pathlib import Path

import pytest
import relax.kit  # noqa: F401  (finds the Relax environment)
from fix import kit
from nets import confirmed
from stock_driver import placement
from support import CASES, toy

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
    results, printed = kit.run_scripts([each.script for each in repairs.values()], tmp_path)
    assert results == [placement(each.after) for each in repairs.values()]
    assert sum(bool(result["regions"]) for result in results) >= 7
    assert "region tvmgen_default_tensorrt_main_0: 1 nn.bias_add, 2 nn.conv2d, 1 nn.relu" in printed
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
    halves = kit.helper.make_node("Concat", ["c", "c"], ["y"], axis=0)
    conv = kit.helper.make_node("Conv", ["x", "w"], ["c"])
    model = kit.save(tmp_path / "m.onnx", [conv, halves], {"w": (4, 4, 1, 1)})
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
    assert "DATA" not in script.read_text()


def test_a_script_that_needs_partdiff_is_not_written(tmp_path):
    (tmp_path / "own.py").write_text("import partdiff\ndef partition(mod):\n    return mod\n")
    model, script = kit.padded(tmp_path / "m.onnx"), tmp_path / "build.py"
    with pytest.raises(partdiff.PartdiffError, match="fails without partdiff"):
        partdiff.fix(model, backend=f"{tmp_path / 'own.py'}:partition", script=script, **GIVEN)
    assert not script.exists()
