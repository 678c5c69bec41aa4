"""The engines, backends and rewrites that there are, by name."""

from __future__ import annotations

import importlib
from typing import Any, Callable, Dict, Iterable, List, Optional, Sequence, Tuple

from partdiff.catalog.backend import Backend
from partdiff.catalog.engine import Engine
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.protocol.writing import SLIM
from partdiff.rewrites.rewrite import Obstacle, Rewrite, at
from partdiff.snapshot import Graph, Node, Remedy, RuleVerdict

ENGINES = ("relay", "relax", "onnxruntime")
"""Each has a `declaration`. A Python that could serve several is taken for the first."""
DEFAULT_ENGINE = ENGINES[0]
ADDED_REWRITES: Dict[str, Rewrite] = {}
"""By the plugins that this process has loaded."""


def find_engine(name: str) -> Engine:
    if name not in ENGINES:
        raise PartdiffError(f"unknown engine '{name}'. {did_you_mean(name, ENGINES)}")
    return importlib.import_module(f"partdiff.engines.{name}.declaration").ENGINE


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
    """A name that the worker's compiler may know, as TVM may have a `partition_for_NAME`."""
    is_name = backend != "" and not is_rules(backend) and not is_function(backend)
    has_unlisted = find_engine(engine).require_unlisted is not None
    return has_unlisted and is_name and backend not in backends(engine)


def is_rules(backend: str) -> bool:
    """Whether it names a rules file."""
    return backend.lower().endswith(".toml")


def is_function(backend: str) -> bool:
    """Whether a backend or a step names a user's function, as FILE.py:name or module:name."""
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


def edits_file(engine: str, step: str) -> bool:
    """Whether a step changes the ONNX file, and not what the engine makes of it."""
    return step == SLIM or not find_engine(engine).imports_models


def split_step(step: str) -> Tuple[str, str]:
    """The name and the argument of a step such as "convert-layout=NHWC"."""
    name, _, argument = step.partition("=")
    return name, argument


def steps_against(
    engine: str, graph: Graph, node: Node, verdict: Optional[RuleVerdict]
) -> List[Remedy]:
    """The rewrites worth trying for an operator that the backend did not take."""
    stop = verdict.stopped_at if verdict else None
    nodes = [node] if stop is None else [graph.nodes[stop], node]
    known = rewrites(engine).values()
    steps: List[Remedy] = []
    for each in nodes:
        for rewrite in known:
            steps += _steps(rewrite, rewrite.applies(Obstacle(graph, each, verdict)))
    return list(dict.fromkeys(steps))


def steps_after_failure(engine: str, graph: Graph) -> List[Remedy]:
    """The rewrites worth trying when the pipeline has failed on this graph."""
    steps: List[Remedy] = []
    for rewrite in rewrites(engine).values():
        steps += _steps(rewrite, rewrite.after_failure(graph))
    return list(dict.fromkeys(steps))


def _steps(rewrite: Rewrite, answer: object) -> List[Remedy]:
    """The rewrite's own answer is a truth value, an argument, or a list of arguments."""
    if not answer:
        return []
    if isinstance(answer, list):
        return [rewrite.step(argument) for argument in answer if argument]
    return [rewrite.step(answer if isinstance(answer, str) else "")]
