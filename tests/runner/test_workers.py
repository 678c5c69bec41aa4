"""Pipelines that raise, crash or hang, and the processes that they run in."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from nets import only
from support import MNIST_ONNX, toy

import partdiff


@pytest.mark.parametrize(
    ("function", "status", "told"),
    [
        ("raising", "failed", "in Fragile (toy.py:"),
        ("raising", "failed", "no such luck"),
        ("crashing", "crashed", "SIGSEGV"),
        ("exiting", "failed", "SystemExit"),
    ],
)
def test_a_broken_pipeline_gives_a_report(function, status, told):
    report = partdiff.show(MNIST_ONNX, backend=toy(function))
    side = report.sides[0]
    assert (side.figures.status, side.snapshot.failure.stage) == (status, "partition")
    assert (report.exit_code, side.figures.layers.total) == (2, 4)
    assert told in only(report, "pipeline-failed").message


def test_a_hang_ends_at_the_time_limit():
    report = partdiff.show(MNIST_ONNX, backend=toy("hanging"), timeout=4)
    assert (report.sides[0].figures.status, report.exit_code) == ("timeout", 2)
    assert "4 s" in only(report, "pipeline-failed").message


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"backend": toy("partiton")}, "Did you mean 'partition'"),
        ({"backend": toy("forgetful")}, "returned NoneType"),
        ({"backend": toy(), "options": {"speed": 1}}, "cannot be called"),
        ({"backend": "no_such_module:f"}, "cannot be loaded"),
        ({"backend": "bnns", "before": ["FoldConstants"]}, "Did you mean 'fold-constants'"),
    ],
)
def test_mistakes_in_a_users_code_are_bad_input(keywords, complaint):
    with pytest.raises(partdiff.PartdiffError, match=complaint):
        partdiff.show(MNIST_ONNX, **keywords)


def test_another_interpreter_gets_none_of_our_packages(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    with pytest.raises(partdiff.PartdiffError, match=r"cannot load TVM: .*No module named"):
        partdiff.show(MNIST_ONNX, backend="bnns", python=tmp_path / "bin" / "python")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_worker_outlives_its_parent(tmp_path, number, status):
    pid_file = tmp_path / "pid"
    arguments = ["diff", MNIST_ONNX, MNIST_ONNX, "--backend", toy("hanging")]
    parent = subprocess.Popen(
        [sys.executable, "-m", "partdiff", *arguments, "--option", f"pid_file={pid_file}"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(pid_file.exists)
    workers = psutil.Process(parent.pid).children(recursive=True)
    assert len(workers) >= 4
    os.kill(parent.pid, number)
    assert "Traceback" not in parent.communicate()[1]
    assert parent.returncode == status
    wait_until(lambda: not any(map(alive, workers)))
