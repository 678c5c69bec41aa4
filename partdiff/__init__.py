"""Explains why TVM partitions two exports of one model differently, and proves a fix.

The names in `__all__` are the whole public API. They load on first use, because workers import
this package under interpreters that have none of its dependencies.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from partdiff.errors import PartdiffError
from partdiff.version import __version__

if TYPE_CHECKING:
    from partdiff.analysis.results import DiffReport, Finding, Fix, Report
    from partdiff.api import (
        backends,
        compare_backends,
        demo,
        diff,
        explain,
        fix,
        load_graph,
        reduce,
        save_snapshot,
        show,
        take_snapshot,
        verify,
    )
    from partdiff.catalog import register_rewrite
    from partdiff.commands.fix.repair import Repair
    from partdiff.commands.reduce.reduction import Reduction
    from partdiff.export import Edge, edges, to_dot, to_networkx
    from partdiff.gate import SuiteResult, check
    from partdiff.report import render
    from partdiff.runner.doctor import examine as doctor
    from partdiff.snapshot import Graph, Node, Snapshot
    from partdiff.snapshot.verification import Verification
    from partdiff.testing import assert_same_placement

_HOMES = {
    "analysis.results": "DiffReport Finding Fix Report",
    "api": "backends compare_backends demo diff explain fix load_graph save_snapshot show "
    "take_snapshot reduce verify",
    "catalog": "register_rewrite",
    "commands.fix.repair": "Repair",
    "commands.reduce.reduction": "Reduction",
    "export": "Edge edges to_dot to_networkx",
    "gate": "SuiteResult check",
    "report": "render",
    "runner.doctor": "doctor",
    "snapshot": "Graph Node Snapshot",
    "snapshot.verification": "Verification",
    "testing": "assert_same_placement",
}

__all__ = [
    "DiffReport",
    "Edge",
    "Finding",
    "Fix",
    "Graph",
    "Node",
    "PartdiffError",
    "Reduction",
    "Repair",
    "Report",
    "Snapshot",
    "SuiteResult",
    "Verification",
    "__version__",
    "assert_same_placement",
    "backends",
    "check",
    "compare_backends",
    "demo",
    "diff",
    "doctor",
    "edges",
    "explain",
    "fix",
    "load_graph",
    "reduce",
    "register_rewrite",
    "render",
    "save_snapshot",
    "show",
    "take_snapshot",
    "to_dot",
    "to_networkx",
    "verify",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names.split():
                module = importlib.import_module(f"{__name__}.{home}")
                return getattr(module, "examine" if name == "doctor" else name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
