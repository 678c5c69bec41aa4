import json
import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from support import CASES, ROOT, pair

import partdiff

VITIS = {"backend": "vitis_ai"}
STEPS = """
import os, pathlib, time

def same(mod):
    return mod

def crash(mod):
    os.kill(os.getpid(), 11)

def hang(mod):
    pathlib.Path(__file__).with_name(f"{os.getpid()}.pid").touch()
    time.sleep(600)
"""


def test_update_pass_regression_improvement_and_broken_model(project):
    project.write({"model": "net.onnx", **VITIS})
    baseline = project.baselines / "net.json"
    project.put("mnist_cnn_small_bn_kept.onnx", "net.onnx")
    assert project.cli() == 2
    assert "there is no baseline" in project.said
    assert project.cli("--update") == 0
    assert project.cli() == 0
    good = baseline.read_bytes()

    project.put("mnist_cnn_small.onnx", "net.onnx")
    assert project.cli("--no-fixes") == 1
    assert "3 layers moved to the host" in project.said
    assert "root cause [batch-norm-folded]" in project.said
    assert baseline.read_bytes() == good
    assert project.cli("--update") == 0
    assert "accepts this: 3 layers moved to the host" in project.said
    poor = baseline.read_bytes()

    project.put("mnist_cnn_small_bn_kept.onnx", "net.onnx")
    assert project.cli() == 0
    assert "net: improved" in project.said and "--update" in project.said

    (project.folder / "net.onnx").write_bytes((CASES / "residual.onnx").read_bytes()[:300])
    assert project.cli() == 2
    assert project.cli("--update") == 2
    assert baseline.read_bytes() == poor != good


def test_a_changed_option_is_named_and_its_fix_is_run(project):
    project.put("conv_bias_relu.onnx")
    project.write({**VITIS, "options": {"pyxir": "0.3.5"}})
    assert project.cli("--update") == 0
    project.write(VITIS)
    assert project.cli("--format", "json") == 1
    (check,) = json.loads(project.out)["checks"]
    assert "Since the baseline: option pyxir was 0.3.5 and is 0.3.1." in check["notes"]
    assert check["fixes"][0]["status"] == "confirmed"
    assert check["fixes"][0]["after"]["layers"] == check["verdicts"][0]["figures"]["layers"]


def test_trouble_never_passes_and_stops_no_other_check(project):
    project.put("conv_bias_relu.onnx")
    (project.folder / "steps.py").write_text(STEPS)
    project.write(
        {"name": "crash", "backend": "steps.py:crash"},
        {"name": "absent", "model": "nowhere.onnx", **VITIS},
        {"name": "typo", "backend": "vitis"},
        {"name": "bare"},
        {"name": "bad reference", "reference": "nowhere.pb", **VITIS},
        {"name": "fine", **VITIS},
        {"name": "slow", "backend": "steps.py:hang", "timeout": 1},
    )
    result = project.check(update=True)
    assert result.exit_code == 2
    assert [check.status for check in result.checks] == [*["error"] * 5, "passed", "error"]
    said = ["SIGSEGV", "no such file", "'vitis_ai'?", "needs a backend", "nowhere.pb", "", "limit"]
    for check, words in zip(result.checks, said, strict=True):
        assert words in " ".join(check.messages)
    assert [path.name for path in project.baselines.iterdir()] == ["fine.json"]


def test_paths_are_relative_to_the_config_and_stay_out_of_the_baseline(project, monkeypatch):
    project.put("conv_bias_relu.onnx", "my models/réseau.onnx")
    (project.folder / "my models" / "steps.py").write_text(STEPS)
    (project.folder / "beside.py").write_text(STEPS)
    project.write(
        {
            "model": "my models\\réseau.onnx",
            "backend": "my models\\steps.py:same",
            "before": ["right:beside:same"],
            "plugins": [str(project.folder / "beside.py")],
        }
    )
    project.config.write_bytes(
        b"\xef\xbb\xbf" + project.config.read_bytes().replace(b"\n", b"\r\n")
    )
    assert project.cli("--update") == 0, project.said
    stored = json.loads((project.baselines / "net.json").read_text())
    assert stored["settings"]["backend"] == "steps.py:same"
    assert stored["settings"]["before"] == ["beside.py:same"]
    assert "/" not in json.dumps(stored)

    monkeypatch.chdir(
        shutil.copytree(project.folder, project.folder.with_name("copy")) / "my models"
    )
    (result,) = partdiff.check().checks
    assert (result.status, result.notes) == ("passed", [])
    assert "run differently" not in " ".join(result.report.notes)


def test_ctrl_c_stops_every_job_and_leaves_no_worker(project):
    project.put("conv_bias_relu.onnx")
    (project.folder / "steps.py").write_text(STEPS)
    project.write(*({"name": name, "backend": "steps.py:hang"} for name in "abc"))
    process = subprocess.Popen(
        [sys.executable, "-m", "partdiff", "check", "--update", "--jobs", "2"],
        cwd=project.folder,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        while len(list(project.folder.glob("*.pid"))) < 2:
            assert process.poll() is None
            time.sleep(0.1)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert process.returncode == 130
    _, left = psutil.wait_procs(workers, timeout=5)
    assert workers and all(each.status() == psutil.STATUS_ZOMBIE for each in left)
    assert len(list(project.folder.glob("*.pid"))) == 2
    assert not project.baselines.exists()


def test_shards_share_out_every_check_once(project, kept):
    project.put(kept)
    project.write(*({"name": name, "max_regions": 1} for name in "abcde"))
    shards = [project.check(shard=(index, 3), jobs=2) for index in (1, 2, 3)]
    assert ["".join(check.name for check in each.checks) for each in shards] == ["ad", "be", "c"]
    assert project.cli("--shard", "6/6") == 0
    assert "no checks to run" in project.said


@pytest.mark.parametrize(
    "arguments",
    [("--shard", "0/2"), ("--shard", "3/2"), ("--shard", "1"), ("--jobs", "0"), ("--timeout", "0")],
)
def test_bad_usage_is_trouble(project, kept, arguments):
    project.put(kept)
    project.write({"max_regions": 1})
    assert project.cli(*arguments) == 2
    assert not project.out and "Traceback" not in project.err


def test_assert_same_placement(kept, folded):
    assert partdiff.assert_same_placement(kept, kept).same_placement
    with pytest.raises(AssertionError, match="batch-norm-folded"):
        partdiff.assert_same_placement(kept, folded)


def test_assert_same_placement_fails_when_neither_side_ran(tmp_path):
    (tmp_path / "steps.py").write_text(STEPS)
    model = pair("conv_bias_relu")[1]
    with pytest.raises(AssertionError, match="pipeline-failed"):
        partdiff.assert_same_placement(
            model, model, backend=f"{tmp_path}/steps.py:crash", fixes=False
        )
