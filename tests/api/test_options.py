"""The run's options, as the API, the command line and a gate config give them."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import CASES, FIXTURES, ROOT, toy

import partdiff
from partdiff.cli import run

MODEL = CASES / "conv_bias_relu.onnx"


@pytest.fixture(scope="module")
def stored():
    return partdiff.take_snapshot(MODEL, backend=ROOT / "examples" / "npu.toml")


@pytest.mark.parametrize("function", [partdiff.show, partdiff.take_snapshot, partdiff.load_graph])
@pytest.mark.parametrize(
    "given", [{"before": ["right:x"]}, {"outputs": ["right:x"]}, {"shapes": {"right:x": [1]}}]
)
def test_one_model_has_no_right_side(function, given):
    with pytest.raises(partdiff.PartdiffError, match="no right side for 'right:x'"):
        function(MODEL, backend="tensorrt", **given)


def test_an_entry_that_only_a_snapshot_would_take_is_a_note(stored):
    steps = ["left:fold-pads", "right:FoldConstant", "SimplifyExpr"]
    report = partdiff.diff(stored, MODEL, before=steps, fixes=False)
    said = "A snapshot or dump is already partitioned, so {} did not apply."
    assert said.format("'left:fold-pads'") in report.notes
    assert report.sides[1].snapshot.settings.before == ["FoldConstant", "SimplifyExpr"]
    assert said.format("'y'") in partdiff.show(stored, outputs=["y"]).notes
    assert not any("did not apply" in caveat for caveat in stored.caveats)


def test_a_path_is_as_good_as_its_name(stored):
    assert stored.settings.backend == str(ROOT / "examples" / "npu.toml")
    taken = partdiff.take_snapshot(
        MODEL, backend=Path(toy()), before=[Path(toy())], plugins=[FIXTURES / "plugins" / "toy.py"]
    )
    assert (taken.settings.backend, taken.settings.before) == (toy(), [toy()])
    with pytest.raises(partdiff.PartdiffError, match="Give a list"):
        partdiff.show(MODEL, plugins=Path("ops.py"))


def test_real_data_must_exist(tmp_path, capsys):
    absent = tmp_path / "a=b.npy"
    assert run(["show", str(MODEL), "--backend", "bnns", "--input", f"x={absent}"]) == 2
    assert f"{absent}: no such file, for the input 'x'" in capsys.readouterr().err


def test_help_loads_no_heavy_library():
    code = "import sys, partdiff.cli as c; c.run(['diff', '--help']); print(*sys.modules)"
    said = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert "--input" in said.stdout
    assert not {"pydantic", "pydantic_core", "tvm", "numpy"}.intersection(said.stdout.split())
