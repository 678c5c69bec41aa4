"""Relay's pipelines, and what must be set up to observe some of them."""

from __future__ import annotations

import sys
from typing import Any

from partdiff import catalog
from partdiff.engines.relay import unlisted
from partdiff.worker.engines.relay.backends import dnnl, tensorrt, vitis_ai
from partdiff.worker.engines.relay.backends.rules.pipeline import partition_by_rules
from partdiff.worker.pipeline import pipeline_run
from partdiff.worker.pipeline.pipeline_run import Run
from partdiff.worker.process import user_code

_SET_UP = {"vitis_ai": vitis_ai.set_up, "tensorrt": tensorrt.set_up, "dnnl": dnnl.set_up}


def partition(run: Run) -> Any:
    if catalog.is_rules(run.backend):
        return partition_by_rules(run.backend, run)
    if catalog.is_unlisted("relay", run.backend):
        return _partition_unlisted(run)
    return pipeline_run.partition(run, _SET_UP)


def _partition_unlisted(run: Run) -> Any:
    """Called like a user's function, since nothing declares its options."""
    module = f"{unlisted.PACKAGE}.{run.backend}"
    if not hasattr(sys.modules.get(module), f"partition_for_{run.backend}"):  # a plugin may add it
        module = unlisted.module_of(run.backend)
    function = f"{module}:partition_for_{run.backend}"
    return user_code.call(function, run.module, run.params, run.options)
