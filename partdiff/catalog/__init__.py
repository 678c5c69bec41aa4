"""The backends and rewrites of each engine, readable without TVM."""

from __future__ import annotations

import importlib
from typing import Dict

from partdiff.catalog.backend import Backend, Option
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.worker.steps import Rewrite, split_step

__all__ = [
    "ENGINES",
    "Backend",
    "Option",
    "Rewrite",
    "backends",
    "find_backend",
    "is_function",
    "is_rules",
    "rewrites",
    "split_step",
]

ENGINES = ("relay", "relax")


def backends(engine: str) -> Dict[str, Backend]:
    if engine not in ENGINES:
        raise PartdiffError(f"unknown engine '{engine}'. {did_you_mean(engine, ENGINES)}")
    listed = importlib.import_module(f"partdiff.worker.{engine}.backends").BACKENDS
    return {backend.name: backend for backend in listed}


def rewrites(engine: str) -> Dict[str, Rewrite]:
    """In the order in which they are best run."""
    listed = importlib.import_module(f"partdiff.worker.{engine}.rewrites").REWRITES
    return {rewrite.name: rewrite for rewrite in listed}


def find_backend(engine: str, name: str) -> Backend:
    known = backends(engine)
    if name not in known:
        raise PartdiffError(
            f"unknown backend '{name}'. {did_you_mean(name, known)} "
            "A backend of your own is FILE.py:function or FILE.toml; see `partdiff backends`."
        )
    return known[name]


def is_rules(backend: str) -> bool:
    return backend.lower().endswith(".toml")


def is_function(backend: str) -> bool:
    return ":" in backend and not is_rules(backend)
