"""The `partition_for_*` pipelines that run as TVM ships them."""

from __future__ import annotations

import importlib
from typing import Any

from partdiff.worker.pipeline_run import Run


def weights(run: Run) -> Any:
    return run.params if run.options["bind_params"] else None


def partition(run: Run) -> Any:
    source = importlib.import_module(f"tvm.relay.op.contrib.{run.backend}")
    arguments = [weights(run)] if "bind_params" in run.options else []
    keywords = {key: value for key, value in run.options.items() if value and key != "bind_params"}
    if "disabled_ops" in run.options:
        keywords["disabled_ops"] = [op for op in run.options["disabled_ops"].split(",") if op]
    return getattr(source, f"partition_for_{run.backend}")(run.module, *arguments, **keywords)
