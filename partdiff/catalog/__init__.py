"""What the parent and the workers share: backends, rewrites, requests and events."""

from __future__ import annotations

import importlib
from typing import Any, Callable, Dict, Iterable, List, Optional, Sequence, Tuple

from partdiff.catalog.backend import Backend
from partdiff.catalog.engine import Engine
from partdiff.catalog.replacement.spellings import spelling_at as spelling_at
from partdiff.catalog.rewrite import Obstacle, Rewrite, at
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.snapshot import Graph, Node, Remedy, RuleVerdict

ENGINES = ("relay", "relax")
"""Each has a `declaration`. A Python that could serve several is taken for the first."""
DEFAULT_ENGINE = ENGINES[0]
ADDED_REWRITES: Dict[str, Rewrite] = {}
"""By the plugins that this process has loaded."""


def find_engine(name: str) -> Engine:
    if name not in ENGINES:
        raise PartdiffError(f"unknown engine '{name}'. {did_you_mean(name, ENGINES)}")
    return importlib.import_module(f"{__name__}.{name}.declaration").ENGINE


def engines() -> List[Engine]:
    return list(map(find_engine, ENGINES))


def backends(engine: str) -> Dict[str, Backend]:
    return {backend.name: backend for backend in find_engine(engine).backends}


def find_backend(engine: str, name: str) -> Backend:
    known = backends(engine)
    if name not in known:
        raise unknown_backend(name, known)
    return known[name]


def unknown_backend(name: str, known: Iterable[str]) -> PartdiffError:
    return PartdiffError(
        f"unknown backend '{name}'. {did_you_mean(name, known)} "
        "A backend of your own is FILE.py:function or FILE.toml; see `partdiff backends`."
    )


def is_unlisted(engine: str, backend: str) -> bool:
    """A name for which the worker's TVM may have a `partition_for_NAME`."""
    is_name = backend != "" and not is_rules(backend) and not is_function(backend)
    has_unlisted = bool(find_engine(engine).backends_package)
    return has_unlisted and is_name and backend not in backends(engine)


def is_rules(backend: str) -> bool:
    return backend.lower().endswith(".toml")


def is_function(backend: str) -> bool:
    return ":" in backend and not is_rules(backend) and not backend.startswith("replace=")


def rewrites(engine: str) -> Dict[str, Rewrite]:
    """In the order in which they are best run."""
    listed = find_engine(engine).rewrites
    return {**{rewrite.name: rewrite for rewrite in listed}, **ADDED_REWRITES}


def register_rewrite(
    function: Callable[[Any], Any], *, summary: str, operators: Sequence[str]
) -> None:
    """In a plugin: try `function(mod)` as a fix whenever one of `operators` is in the way."""
    rewrite = Rewrite(function, summary, at(*operators))
    ADDED_REWRITES[rewrite.name] = rewrite


def split_step(step: str) -> Tuple[str, str]:
    name, _, argument = step.partition("=")
    return name, argument


def steps_against(
    engine: str, graph: Graph, node: Node, verdict: Optional[RuleVerdict]
) -> List[Remedy]:
    """The rewrites worth trying for an operator that the backend did not take."""
    stop = verdict.stopped_at if verdict else None
    nodes = [node] if stop is None else [graph.nodes[stop], node]
    known = rewrites(engine).values()
    return _steps((r, r.applies(Obstacle(graph, n, verdict))) for n in nodes for r in known)


def steps_after_failure(engine: str, graph: Graph) -> List[Remedy]:
    return _steps((each, each.after_failure(graph)) for each in rewrites(engine).values())


def _steps(answers: Iterable[Tuple[Rewrite, object]]) -> List[Remedy]:
    steps = (
        rewrite.step(each if isinstance(each, str) else "")
        for rewrite, answer in answers
        for each in (answer if isinstance(answer, list) else [answer])
        if each
    )
    return list(dict.fromkeys(steps))
