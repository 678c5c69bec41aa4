"""Relay's pipelines, and what must be set up to observe some of them."""

from __future__ import annotations

import re
import sys
from typing import Any

import tvm

from partdiff import catalog
from partdiff.engines.relay import unlisted
from partdiff.errors import PartdiffError
from partdiff.worker.engines.relay.backends import dnnl, tensorrt, vitis_ai
from partdiff.worker.engines.relay.backends.rules.pipeline import partition_by_rules
from partdiff.worker.pipeline import pipeline_run
from partdiff.worker.pipeline.pipeline_run import Run
from partdiff.worker.process import user_code
from partdiff.worker.process.failures import describe

_SET_UP = {"vitis_ai": vitis_ai.set_up, "tensorrt": tensorrt.set_up, "dnnl": dnnl.set_up}
_MISSING_PART = re.compile(
    r"is not defined|module '\S+' has no attribute|Cannot find global function|No module named"
    r"|package is required"
)


def partition(run: Run) -> Any:
    if catalog.is_rules(run.backend):
        return partition_by_rules(run.backend, run)
    if catalog.is_unlisted("relay", run.backend):
        return _partition_unlisted(run)
    return pipeline_run.partition(run, _SET_UP)


def _partition_unlisted(run: Run) -> Any:
    """Called like a user's function, since nothing declares its options."""
    try:
        return _call_unlisted(run)
    except (NameError, AttributeError, ImportError, ValueError, PartdiffError) as error:
        _require_compiled_in(run.backend, error)
        raise


def _require_compiled_in(backend: str, error: Exception) -> None:
    """Every build has a backend's Python. Its passes in C++ come only with its build flag."""
    flag = f"USE_{backend.upper()}"
    if tvm.support.libinfo().get(flag) == "OFF" and _MISSING_PART.search(str(error)):
        raise PartdiffError(
            f"backend '{backend}': this TVM was compiled without it ({flag} is OFF), so its "
            f"pipeline stops with {describe(error)[0].rstrip('.')}. No change to the model helps. "
            f"Give --python a TVM that was built with {flag}."
        ) from None


def _call_unlisted(run: Run) -> Any:
    module = f"{unlisted.PACKAGE}.{run.backend}"
    if not hasattr(sys.modules.get(module), f"partition_for_{run.backend}"):  # a plugin may add it
        module = unlisted.module_of(run.backend)
    function = f"{module}:partition_for_{run.backend}"
    return user_code.call(function, run.module, run.params, run.options)
