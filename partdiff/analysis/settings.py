"""How two runs were set up differently."""

from __future__ import annotations

from typing import Any

from partdiff.snapshot import Snapshot


def setting_changes(left: Snapshot, right: Snapshot) -> list[str]:
    """Phrases such as "opt_level 2 against 3". A dump does not know its settings."""
    if "inferred" in (left.evidence, right.evidence):
        return []
    ours, theirs = _settings(left), _settings(right)
    return [
        f"{name} {value} against {theirs[name]}"
        for name, value in ours.items()
        if theirs.get(name, value) != value
    ]


def _settings(snapshot: Snapshot) -> dict[str, Any]:
    settings = snapshot.settings
    return {
        "engine": settings.engine,
        "TVM": snapshot.versions.get("tvm", "unknown"),
        "backend": settings.backend,
        "opt_level": settings.opt_level,
        "--before": ", ".join(settings.before) or "nothing",
        **{f"option {name}": value for name, value in settings.options.items()},
    }
