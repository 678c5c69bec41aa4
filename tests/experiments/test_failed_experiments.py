"""An experiment that crashes or runs out of time is named, and confirms nothing."""

import json

import pytest
from nets import build, confirmed, only
from support import pair, toy
from tvm import relay

import partdiff
from partdiff.config import Config
from partdiff.experiments.models import open_models

CRASH = "os.kill(os.getpid(), signal.SIGSEGV)"
SLEEP = "time.sleep(600)"
SPIN = "sum(range(10**12))"


@pytest.fixture
def sabotage(tmp_path):
    """A plugin under which one kind of task goes wrong in the worker."""

    def plugin(task, action):
        path = tmp_path / "sabotage.py"
        path.write_text(
            "import os, signal, time\n"
            f"from partdiff.protocol.numerics import {task}\n"
            f"{task}.run = lambda self, model: {action}\n"
        )
        return [str(path)]

    return plugin


@pytest.fixture
def fragile(tmp_path):
    """The toy backend, which goes wrong when the whole model would be one region."""

    def backend(action):
        path = tmp_path / "fragile.py"
        path.write_text(
            "import os, runpy, signal, time\n"
            f"toy = runpy.run_path({toy().rpartition(':')[0]!r})\n"
            "def partition(mod, params):\n"
            "    mod = toy['partition'](mod, params)\n"
            "    if len(mod.functions) == 2:\n"
            f"        {action}\n"
            "    return mod\n"
        )
        return f"{path}:partition"

    return backend


def around(middle):
    return build(lambda net, x: net.conv(middle(net.conv(x))))


def same_shape(x):
    return relay.reshape(x, (1, 4, 8, 8))


def failures(report):
    return [(each.experiment, each.status) for each in report.failed_experiments]


def test_without_the_comparison_a_different_computation_is_no_confirmed_unsupported_op(sabotage):
    models = around(relay.nn.relu), around(relay.tanh)
    sound = partdiff.diff(*models, backend=toy())
    assert only(sound, "different-computation").status == "confirmed"
    assert not sound.failed_experiments
    report = partdiff.diff(*models, backend=toy(), plugins=sabotage("CompareFragments", CRASH))
    assert failures(report) == [("comparing fragments", "crashed")]
    assert [finding.status for finding in report.root_causes] == ["untested"]
    for kind in ("text", "markdown", "html", "json"):
        told = " ".join(partdiff.render(report, kind).split())
        assert "crashed and gave no result (comparing fragments)" in told
        assert "SIGSEGV" in told
    assert json.loads(partdiff.render(report, "json"))["failed_experiments"]


@pytest.mark.parametrize(
    ("action", "limits", "status", "advice"),
    [
        (SPIN, {"fix_budget": 0.5}, "out-of-budget", "--fix-budget"),
        (SLEEP, {"timeout": 5}, "timeout", "--timeout"),
    ],
)
def test_a_budget_is_told_from_the_time_limit(sabotage, action, limits, status, advice):
    plugins = sabotage("FindIdentities", action)
    report = partdiff.show(around(same_shape), backend=toy(), plugins=plugins, **limits)
    assert failures(report)[0] == ("looking for identities", status)
    assert f"Raise {advice}" in " ".join(report.notes)
    assert "SIGKILL" not in partdiff.render(report, "text")
    assert [finding.status for finding in report.root_causes] == ["untested"]


def test_a_fix_whose_numbers_were_not_checked_is_not_confirmed(sabotage):
    assert confirmed(partdiff.show(around(same_shape), backend=toy()))
    plugins = sabotage("CheckSteps", CRASH)
    report = partdiff.show(around(same_shape), backend=toy(), plugins=plugins)
    assert not confirmed(report)
    assert [status for _, status in failures(report)] == ["crashed"]


@pytest.mark.parametrize(("action", "status"), [(CRASH, "crashed"), ("1 / 0", "failed")])
def test_a_trial_that_goes_wrong_confirms_nothing(fragile, action, status):
    report = partdiff.show(around(relay.tanh), backend=fragile(action))
    assert ("the trial to assume support for 1 tanh", status) in failures(report)
    finding = only(report, "unsupported-op")
    assert (finding.role, finding.status, finding.gain) == ("root", "untested", None)
    assert "not confirmed, since its trial gave no result" in finding.notes
    assert not confirmed(report)


def test_a_trial_that_outlasts_the_budget(fragile):
    report = partdiff.show(around(relay.tanh), backend=fragile(SPIN), fix_budget=1)
    assert failures(report) == [("the trial to assume support for 1 tanh", "out-of-budget")]
    assert only(report, "unsupported-op").status == "untested"


def test_a_side_can_be_cured_while_the_other_still_fails():
    report = partdiff.diff(*pair("mean_dense"), backend="vitis_ai")
    assert [side.snapshot.status for side in report.sides] == ["failed", "failed"]
    assert {fix.side for fix in confirmed(report)} == {"left", "right"}


def test_a_task_that_is_stopped_before_it_starts_leaves_the_worker_running(fragile):
    """Otherwise the worker goes, and takes the tasks of other threads with it."""
    stages = []
    config = Config(backend=fragile(SLEEP), on_progress=lambda _, stage: stages.append(stage))
    with open_models([around(relay.nn.relu)], config) as (opened,):
        for _ in range(2):
            assert opened.content.session.snapshot(opened.content.pipeline, 0).status == "timeout"
    assert stages.count("loading TVM") == 1
