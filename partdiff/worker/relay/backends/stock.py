"""The `partition_for_*` pipelines that run as TVM ships them."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any

import tvm

from partdiff.catalog.relay import unlisted
from partdiff.worker import user_code
from partdiff.worker.pipeline_run import Run


def weights(run: Run) -> Any:
    return run.params if run.options["bind_params"] else None


def partition_unlisted(run: Run) -> Any:
    """Called like a user's function, since nothing declares its options."""
    module = f"{unlisted.PACKAGE}.{run.backend}"
    if not hasattr(sys.modules.get(module), f"partition_for_{run.backend}"):  # a plugin may add it
        module = unlisted.module_of(run.backend, Path(tvm.__file__).parent)
    function = f"{module}:partition_for_{run.backend}"
    return user_code.call(function, run.module, run.params, run.options)


def partition(run: Run) -> Any:
    source = importlib.import_module(f"tvm.relay.op.contrib.{run.backend}")
    arguments = [weights(run)] if "bind_params" in run.options else []
    keywords = {key: value for key, value in run.options.items() if value and key != "bind_params"}
    if "disabled_ops" in run.options:
        keywords["disabled_ops"] = [op for op in run.options["disabled_ops"].split(",") if op]
    return getattr(source, f"partition_for_{run.backend}")(run.module, *arguments, **keywords)
