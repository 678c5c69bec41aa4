"""The commands, their exit statuses and their formats."""

import json
import os
import pty
import re
import subprocess
import sys

import jsonschema
import onnx
import pytest
from support import MNIST_ONNX, MNIST_TF, ROOT, pair, toy

import partdiff
from partdiff import cli
from partdiff.analysis.causes import CAUSES

SCHEMA = json.loads((ROOT / "partdiff" / "report" / "schema.json").read_text())
PAIR = [MNIST_TF, MNIST_ONNX]


@pytest.fixture
def run(capsys):
    def command(*arguments):
        status = cli.run([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return command


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_closed_pipe_is_not_taken_for_a_difference(form):
    dump = ROOT / "fixtures" / "dumps" / "mnist_cnn.tf.relay.txt"
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "partdiff", "diff", dump, dump, "--format", form]
    ended = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (141, b"")


def test_the_report_leads_with_the_verdict_and_fits_80_columns(run):
    status, out, _ = run("demo")
    assert status == 0
    assert out.startswith("Placement differs")
    assert out.index("Do this") < out.index("root cause [batch-norm-folded]")
    # A command is never broken inside a path, however long the checkout's is.
    assert max(len(line) for line in out.splitlines() if "examples" not in line) <= 80
    assert "\x1b" not in out
    _, out, _ = run("demo", "--verbose")
    compile(out[out.index("import numpy") : out.index("\npass (")], "pasted", "exec")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["diff", *PAIR, "--backend", "tensorrt", "--opt-level", "3"], 0),
        (["diff", *PAIR, "--backend", "tensorrt"], 1),
        (["diff", *PAIR, "--backend", "mrvl", "--no-fixes"], 2),
        (["diff", *pair("conv_nobias_relu"), "--backend", "all"], 2),
        (["show", MNIST_TF, "--backend", "tensorrt"], 0),
    ],
)
def test_json_follows_the_schema_and_the_status_the_verdict(run, arguments, expected):
    status, out, _ = run(*arguments, "--format", "json")
    assert status == expected
    jsonschema.validate(json.loads(out), SCHEMA)


def test_all_backends_in_one_table(run):
    _, out, _ = run("diff", *pair("conv_nobias_relu"), "--backend", "all")
    rows = {line.split()[0]: line for line in out.splitlines() if line}
    assert rows.keys() >= {backend.name for backend in partdiff.backends()}
    assert "pass-skipped" in rows["tensorrt"]
    assert "same" in rows["cublas"]
    assert "modelled" in rows["vitis_ai"]


def test_a_snapshot_stands_in_for_its_model_and_lends_its_settings(run, tmp_path):
    stored = tmp_path / "tf.json"
    assert run("snapshot", MNIST_TF, "--backend", "tensorrt", "-o", stored)[0] == 0
    status, out, _ = run("diff", stored, MNIST_ONNX)
    assert status == 1
    assert "fix [untested]" in out


def test_noise_and_passes_appear_only_when_verbose(run):
    arguments = ["show", MNIST_ONNX, "--backend", toy("noisy"), "--no-fixes", "--no-cache"]
    _, out, err = run(*arguments)
    assert "noise on" not in out + err
    _, out, err = run(*arguments, "--verbose")
    assert "noise on stdout" in err
    assert "noise on stderr" in err
    assert "MergeComposite" in out


def test_verbose_marks_where_the_sides_part(run):
    _, out, _ = run("diff", *PAIR, "--backend", "tensorrt", "--opt-level", "3", "--verbose")
    assert "* ConvertLayout" in out
    assert "\n  MergeCompilerRegions" in out


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["diff", *PAIR], "--backend NAME"),
        (["diff", *PAIR, "--backend", "tensort"], "Did you mean 'tensorrt'"),
        (["diff", *PAIR, "--backend", "vitis_ai", "--option", "pixir=1"], "Did you mean 'pyxir'"),
        (["diff", *PAIR, "--backend", "tensorrt", "--option", "fp16=maybe"], "true or false"),
        (["diff", *PAIR, "--backend", "bnns", "--option", "fp16"], "KEY=VALUE"),
        (["diff", *PAIR, "--backend", "bnns", "--shape", "x=1,a"], "not a shape"),
        (["diff", *PAIR, "--backend", "bnns", "--shape", "x=1,-3"], "sizes of 1 or more"),
        (["diff", *PAIR, "--backend", "bnns", "--timeout", "0"], "seconds above 0"),
        (["diff", *PAIR, "--backend", "bnns", "--before", "convert-layout=NC"], "NHWC"),
        (["diff", *PAIR, "--backend", "missing.py:f"], "missing.py: no such file"),
        (["diff", *PAIR, "--backend", "bnns", "--html", "/no/such/page.html"], "cannot write"),
        (["snapshot", MNIST_TF, "--backend", "bnns", "-o", MNIST_TF], "overwrite an input"),
        (["explain", "layout"], "layout-mismatch"),
    ],
)
def test_bad_usage_exits_2_with_the_next_step(run, arguments, complaint):
    status, out, err = run(*arguments)
    assert (status, out) == (2, "")
    assert complaint in err
    assert "Traceback" not in err


def test_names_stay_text(run, tmp_path):
    model = onnx.load(MNIST_ONNX)
    convs = [node for node in model.graph.node if node.op_type == "Conv"]
    convs[0].name, convs[1].name = "[/bold]\x1b[2J\x07", "a|b<img src=x>"
    onnx.save(model, tmp_path / "m.onnx")
    arguments = ["show", tmp_path / "m.onnx", "--backend", "arm_compute_lib", "--no-fixes"]
    assert r"[/bold]\x1b[2J\x07" in run(*arguments)[1]
    markdown = run(*arguments, "--format", "markdown")[1]
    assert "`a|b<img src=x>" in markdown
    assert "\x1b" not in markdown


@pytest.mark.parametrize(("variables", "styled"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_is_styled_unless_asked_not_to_be(variables, styled):
    ours, theirs = pty.openpty()
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm", **variables}
    command = [sys.executable, "-m", "partdiff", "explain", "op-spelling"]
    subprocess.run(command, stdout=theirs, env=environment, check=True)
    assert (b"\x1b[" in os.read(ours, 1 << 16)) == styled


def test_reference_commands(run):
    assert run("--version")[1] == f"partdiff {partdiff.__version__}\n"
    assert "implicit_batch=true" in run("backends")[1]
    for cause in CAUSES:
        assert cause.code in run("explain")[1]
        assert run("explain", cause.code)[1].startswith(f"{cause.code}: ")


def test_the_reference_page_is_current(run):
    assert (
        run("explain", "--format", "markdown")[1]
        == (ROOT / "docs/reference/findings.md").read_text()
    )


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
