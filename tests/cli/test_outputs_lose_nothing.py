"""Outputs that are inputs, streams, or cannot be written; and what reaches a CI log."""

import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from support import CASES, ROOT

import partdiff
from partdiff import cli
from partdiff.cli.progress import showing_progress

DUMP = ROOT / "fixtures" / "dumps" / "mnist_cnn.tf.relay.txt"
FILES = {
    "r.toml": 'name = "acc"\n[ops."nn.conv2d"]\n',
    "plugin.py": "import helper",
    "helper.py": "open('table.txt').close()",
    "table.txt": "1",
    "be.py": "import os\ndef run(mod):\n    import helper\n    os.abort()",
    "sm/saved_model.pb": "graph",
    "sm/variables/variables.index": "weights",
    "partdiff.toml": '[[check]]\nname = "a"\nmodel = "m.onnx"\nbackend = "r.toml"\n'
    'plugins = ["plugin.py"]\nmax_regions = 9\n',
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sm/variables").mkdir(parents=True)
    for name, text in FILES.items():
        Path(name).write_text(text)
    model = onnx.load(CASES / "conv_bias_relu.onnx")
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    Path("soft").symlink_to("m.data")
    Path("hard").hardlink_to("m.data")
    Path("loop").symlink_to("loop")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "snapshot m.onnx --backend bnns -o m.data",
        "snapshot m.onnx --backend bnns -o soft",
        "snapshot m.onnx --backend bnns -o hard",
        "snapshot m.onnx --backend bnns --timeout 0.001 -o m.data",
        "snapshot sm --backend bnns -o sm/saved_model.pb",
        "snapshot sm/saved_model.pb --backend bnns -o sm/variables/variables.index",
        "show m.onnx --backend r.toml --html r.toml",
        "diff m.onnx m.onnx --backend bnns --before left:be.py:run --html be.py",
        "show m.onnx --backend bnns --plugin plugin.py --html helper.py",
        "show m.onnx --backend bnns --plugin plugin.py --html table.txt",
        "snapshot m.onnx --backend be.py:run -o helper.py",
        "check --junit helper.py",
        "check --shard 2/2 --html r.toml",
        "check --shard 2/2 --markdown m.data",
    ],
)
def test_no_output_overwrites_an_input(command, capsys):
    before = contents()
    assert cli.run(command.split()) == 2
    assert "would overwrite an input" in capsys.readouterr().err
    assert contents() == before


def test_an_update_does_not_overwrite_a_model(capsys):
    Path("partdiff-baselines").mkdir()
    Path("partdiff-baselines/a.json").symlink_to("../m.onnx")
    before = contents()
    assert cli.run(["check", "--update"]) == 2
    assert "would overwrite an input" in capsys.readouterr().err
    with pytest.raises(partdiff.PartdiffError, match="would overwrite an input"):
        partdiff.check(update=True)
    assert contents() == before


def test_an_earlier_output_is_replaced():
    Path("s.json").write_text("earlier")
    assert cli.run(["snapshot", "m.onnx", "--backend", "r.toml", "-o", "s.json"]) == 0
    stored = partdiff.take_snapshot("s.json")
    partdiff.save_snapshot(stored, "s.json")
    assert partdiff.take_snapshot("s.json") == stored


def test_the_api_spares_what_it_has_read():
    partdiff.take_snapshot(shutil.copy(DUMP, "d.txt"))
    snapshot = partdiff.take_snapshot("m.onnx", backend="r.toml", plugins=["plugin.py"])
    before = contents()
    for name in ("m.onnx", "hard", "r.toml", "plugin.py", "helper.py", "d.txt"):
        with pytest.raises(partdiff.PartdiffError, match="would overwrite an input"):
            partdiff.save_snapshot(snapshot, name)
    with pytest.raises(partdiff.PartdiffError, match="symbolic links"):
        partdiff.save_snapshot(snapshot, "loop")
    assert contents() == before


@pytest.mark.parametrize(
    "ending",
    [
        "/dev/stdout >> log",
        "/dev/stdout --junit /dev/stdout >> log",
        "/dev/fd/3 3>> log >> log.2; cat log.2 >> log",
        "/dev/stdout > log.2; cat log.2 >> log",
    ],
)
def test_a_stream_is_added_to(ending):
    shutil.copy(DUMP, "d.txt")
    Path("partdiff.toml").write_text('[[check]]\nname = "a"\nmodel = "d.txt"\nmax_regions = 9\n')
    Path("log").write_text("earlier\n")
    script = f'"$0" -m partdiff check --markdown {ending}'
    subprocess.run(["sh", "-c", script, sys.executable], check=True)
    log = Path("log").read_text()
    assert log.startswith("earlier\n") and "## partdiff" in log and log.endswith("1 passed.\n")


@pytest.mark.parametrize(
    "command", ["show m.onnx --html loop", "snapshot m.onnx -o loop/x", "check --junit loop"]
)
def test_a_loop_of_links_is_one_line(command, capsys):
    assert cli.run(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "loop" in line and "symbolic links" in line


@pytest.mark.parametrize("command", ["show {}/m.onnx --backend bnns", "show m.onnx", "check"])
def test_a_deleted_working_folder_is_one_line(command, tmp_path, monkeypatch, capsys):
    Path("gone").mkdir()
    monkeypatch.chdir("gone")
    (tmp_path / "gone").rmdir()
    assert cli.run([word.format(tmp_path) for word in command.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "working folder has been deleted" in line


@pytest.mark.parametrize("name", ["::error::boom", "a ##[error]boom", "a\n::error::boom"])
def test_progress_and_complaints_hold_no_workflow_command(name, capsys):
    with showing_progress(verbose=True) as display:
        display["on_output"](name, name)
        display["on_progress"]("", name)
    cli.run(["show", name])
    cli.run(["show", "m.onnx", "--option", name])
    log = capsys.readouterr().err
    assert log.count("boom") >= 5 and "##[" not in log
    assert not [line for line in log.splitlines() if line.lstrip().startswith("::")]
