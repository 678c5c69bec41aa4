"""The best correct fix that an earlier release finds."""

from __future__ import annotations

import json
import shlex
from pathlib import Path

import partdiff
from benchmarks.pretrained import cases
from benchmarks.pretrained.cases import Record
from partdiff.config import Config
from partdiff.experiments.models import Runnable, open_models
from partdiff.experiments.numerics import check_steps


def compare(model: Path, ours: Record, tree: Path) -> Record:
    """`tree` is the release's folder, and `ours` is today's record of the same case."""
    keywords = {**ours["keywords"], **cases.BACKENDS[ours["backend"]]}
    try:
        told = cases.show(model, keywords, {"PYTHONPATH": str(tree)}).output
    except SystemExit as refusal:
        return {"after": None, "fix": None, "refusal": str(refusal).splitlines()[-1]}
    return best_correct_fix(model, ours, json.loads(told)["data"])


def is_ahead(theirs: Record, ours: Record) -> bool:
    if not theirs["after"]:
        return False
    old, new = theirs["after"], ours["after"] or ours["before"]
    return (old["share"], -old["regions"]) > (new["share"], -new["regions"])


def best_correct_fix(model: Path, ours: Record, report: Record) -> Record:
    """A fix that beats today's is run again without the steps that fail today's numeric check."""
    theirs = cases.best_fix(report)
    if not is_ahead(theirs, ours):
        return theirs
    fix = next(each for each in report["fixes"] if each["status"] == "confirmed")
    keywords = {**ours["keywords"], **cases.BACKENDS[ours["backend"]]}
    flags = [shlex.split(flag)[0] for flag in fix["flags"]]
    steps = [flag.removeprefix("--before=") for flag in flags if flag.startswith("--before=")]
    with open_models([model], Config(**keywords)) as (opened,):
        assert isinstance(opened.content, Runnable)
        checks = {step: check_steps(opened.content, [], [step]) for step in steps}
    sound = [step for step, check in checks.items() if check.status != "different"]
    settings = {"before": sound, "options": fix["options"], "opt_level": fix["opt_level"]}
    again = partdiff.show(model, fixes=False, **keywords, **settings)
    return {
        "fix": theirs["fix"],
        "claimed": theirs["after"],
        "unsound": [step for step in checks if step not in sound],
        "after": cases.outcome(json.loads(partdiff.render(again, "json"))),
    }
