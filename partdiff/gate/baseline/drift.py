"""How a run was set up differently from its baseline."""

from __future__ import annotations

import json
from typing import Any

from partdiff.gate.baseline.listing import to_graph
from partdiff.gate.baseline.record import Baseline
from partdiff.snapshot import INPUT


def drift(old: Baseline, new: Baseline) -> list[str]:
    """Phrases such as "option pyxir was 0.3.5 and is 0.3.1"."""
    # A framework that only one of the runs loaded has not changed its version.
    packages = old.versions.keys() & new.versions.keys()
    before, after = (_setup(each, packages) for each in (old, new))
    if before == after:
        return []
    from deepdiff import DeepDiff  # slow to import, and most runs never get here

    keys = DeepDiff(before, after, threshold_to_diff_deeper=0).affected_root_keys
    return [f"{k} was {_told(before.get(k))} and is {_told(after.get(k))}" for k in sorted(keys)]


def _setup(baseline: Baseline, packages: set[str]) -> dict[str, Any]:
    settings = baseline.settings
    inputs = [str(node.type) for node in to_graph(baseline.graph).nodes if node.op == INPUT]
    return {
        "backend": settings.backend,
        "before": settings.before,
        "engine": settings.engine,
        "evidence": baseline.evidence,
        "opt_level": settings.opt_level,
        "the input": ", ".join(sorted(inputs)),
        **baseline.import_settings,
        **{f"option {name}": value for name, value in settings.options.items()},
        **{"TVM" if name == "tvm" else name: baseline.versions[name] for name in packages},
    }


def _told(value: Any) -> str:
    if value in (None, "", []):
        return "not set"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
