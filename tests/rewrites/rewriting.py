"""Runs steps on a model, without a backend."""

import contextlib
from dataclasses import replace

from partdiff.config import Config
from partdiff.experiments.models import open_models
from partdiff.experiments.numerics import check_steps


@contextlib.contextmanager
def opened(*models, engine="relay"):
    config = Config(backend="hipblas" if engine == "relax" else "cublas", engine=engine)
    with open_models(models, config) as sides:
        yield [side.content for side in sides]


def after(model, *steps):
    """The graph that the steps leave."""
    settings = replace(model.pipeline.settings, backend="", options={}, before=list(steps))
    taken = model.session.snapshot(replace(model.pipeline, settings=settings))
    assert taken.status == "ok", taken.failure
    return taken.partitioned


def names(graph):
    return " ".join(n.op.rpartition(".")[2] for n in graph.nodes if n.op != "input")


def checked(model, *steps):
    """The operators that the steps leave, which must give the same numbers."""
    numerics = check_steps(model, [], list(steps))
    assert numerics.status == "equal", numerics
    return names(after(model, *steps))


def rewritten(model, *steps, engine="relay"):
    with opened(model, engine=engine) as (runnable,):
        return checked(runnable, *steps)
