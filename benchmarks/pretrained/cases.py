"""Runs one model under one backend, with and without the search for fixes."""

from __future__ import annotations

import contextlib
import json
import re
import shlex
import sys
from pathlib import Path
from typing import Any

import partdiff
from benchmarks.invariants import violations
from benchmarks.measure import Cost, measure
from partdiff.formats import named_axes

HERE = Path(__file__).parent
BACKENDS: dict[str, dict[str, str]] = {
    "tensorrt": {"backend": "tensorrt"},
    "dnnl": {"backend": "dnnl"},
    "rules": {"backend": str(HERE / "npu.toml")},
    "cublas": {"backend": "cublas", "engine": "relax"},
}
LENGTH = 128
"""Of every open axis but the batch."""
Record = dict[str, Any]


class _CutSuggestedError(Exception):
    pass


def keywords_for(model: Path) -> Record:
    """The sizes of its inputs, and the cut that partdiff suggests for it, if it suggests one."""
    shapes = {
        name: [
            size if isinstance(size, int) else LENGTH if at else 1 for at, size in enumerate(axes)
        ]
        for name, axes in named_axes.input_axes(model).items()
    }
    outputs: list[str] = []

    def listen(side: str, said: str) -> None:
        outputs.extend(_cut_in(said))
        if outputs or said.startswith(("import, node", "partition")):
            raise _CutSuggestedError

    # As a user would, stop the run on reading the suggestion. None comes once nodes are counted.
    with contextlib.suppress(_CutSuggestedError):
        partdiff.take_snapshot(
            model, backend="tensorrt", shapes=shapes, cache=False, on_progress=listen
        )
    return {"shapes": shapes, "outputs": outputs}


def _cut_in(said: str) -> list[str]:
    return shlex.split(" ".join(re.findall(r"--output-node (\S+?)\.?(?=\s|$)", said)))


def run(model: Path, keywords: Record, backend: str) -> Record:
    try:
        plain = show(model, {**keywords, **BACKENDS[backend], "fixes": False})
    except SystemExit as refusal:  # an importer that lacks an operator suggests a cut of its own
        cut = _cut_in(str(refusal))
        if cut in ([], keywords["outputs"]):
            raise
        return run(model, {**keywords, "outputs": cut}, backend)
    full = show(model, {**keywords, **BACKENDS[backend]})
    told = json.loads(full.output)
    data = told["data"]
    return {
        "model": model.stem,
        "backend": backend,
        "keywords": keywords,
        "plain": [plain.wall, plain.cpu],
        "full": [full.wall, full.cpu],
        "before": outcome(data),
        **best_fix(data),
        "over_budget": any(e["status"] == "out-of-budget" for e in data["failed_experiments"]),
        "violations": violations(data),
        "text": told["text"],
    }


def against_the_script(model: Path, keywords: Record) -> Record:
    """Under tensorrt, the whole diagnosis and one partition by hand, in seconds and megabytes."""
    script = [sys.executable, str(HERE.parent / "stock.py"), "tensorrt", str(model)]
    script += ["--length", str(LENGTH)]
    ours = {**keywords, **BACKENDS["tensorrt"]}
    by_hand, diagnosis = measure(script, {}), show(model, ours)
    by_hand.peak_megabytes = measure(script, {}, memory=True).peak_megabytes
    diagnosis.peak_megabytes = show(model, ours, memory=True).peak_megabytes
    costs = {"by_hand": by_hand, "diagnosis": diagnosis}
    return {name: [each.wall, each.cpu, each.peak_megabytes] for name, each in costs.items()}


def best_fix(data: Record) -> Record:
    fix = next((each for each in data["fixes"] if each["status"] == "confirmed"), None)
    return {"after": fix and outcome(fix["after"]), "fix": fix and fix["summary"]}


def outcome(figures: Record) -> Record:
    return {
        "status": figures["status"],
        "layers": figures["layers"],
        "share": figures["macs"]["offloaded"] / max(figures["macs"]["total"], 1),
        "regions": len(figures["regions"]),
    }


def show(
    model: Path, keywords: Record, variables: dict[str, str] | None = None, memory: bool = False
) -> Cost:
    command = [sys.executable, str(HERE / "one_run.py"), str(model), json.dumps(keywords)]
    return measure(command, variables or {}, memory=memory)
