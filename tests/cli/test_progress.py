"""What a user sees while the experiments run."""

import os
import pty
import re
import subprocess
import sys

from support import CASES

import partdiff
from partdiff import cli

MODEL = CASES / "conv_bias_relu.pb"
WAITING = """\
import pathlib, time
from tvm.relay.op.contrib.bnns import partition_for_bnns

def run(mod, params, folder):
    first, seen = pathlib.Path(folder, "first"), pathlib.Path(folder, "seen")
    while first.exists() and not seen.exists():
        time.sleep(0.05)
    first.touch()
    return partition_for_bnns(mod, params)
"""


def test_a_terminal_shows_the_figures_once_and_before_any_trial_ends(tmp_path):
    (tmp_path / "waiting.py").write_text(WAITING)
    command = [sys.executable, "-m", "partdiff", "show", MODEL, "--option", f"folder={tmp_path}"]
    screen, device = pty.openpty()
    process = subprocess.Popen(
        [*command, "--backend", tmp_path / "waiting.py:run"], stdout=device, stderr=device
    )
    os.close(device)
    shown = b""
    while process.poll() is None:
        try:
            shown += os.read(screen, 1 << 16)
        except OSError:  # how Linux tells that the other end was closed
            break
        if b"boundary bytes" in shown:
            (tmp_path / "seen").touch()
    os.close(screen)
    assert process.wait() == 0
    assert shown.count(b"Partitioned:") == shown.count(b"MACs offloaded") == 1
    assert b"fix [confirmed]" in shown
    assert b"--fix-budget" not in shown


def test_trials_are_counted_as_done_and_left():
    told = []
    partdiff.show(MODEL, backend="bnns", on_progress=lambda side, text: told.append(text))
    counts = re.findall(r"^trying, (\d+) done and about ([1-9]\d*) left", "\n".join(told), re.M)
    assert [int(done) for done, _ in counts] == list(range(len(counts)))
    assert len(counts) >= 3
    assert told[-1] == "done"


def test_verbose_shows_the_log_of_the_runner_and_the_experiments(capsys):
    command = ["show", str(MODEL), "--backend", "bnns", "--no-cache"]
    assert cli.run([*command, "--verbose"]) == 0
    log = capsys.readouterr().err
    assert re.search(r"^\[[\d.]+ s\] conv_bias_relu.pb: partitioning: ok after", log, re.M)
    assert re.search(r"^\[[\d.]+ s\] left: the trial to .*: \d+ of \d+ layers", log, re.M)
    assert cli.run([*command, "--no-fixes"]) == 0
    assert "partitioning: ok" not in capsys.readouterr().err
