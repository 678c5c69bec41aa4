"""TVM's `OpenCLMLOffLoad`. The timeline skips its last pass, which needs Qualcomm's SDK."""

from __future__ import annotations

from typing import Any

from partdiff.catalog.backend import Backend, Run


def partition(run: Run) -> Any:
    from tvm.relax.backend.adreno import clml

    run.journal.fill(backend_label=f"clml (SDK version {clml.clml_sdk_version()})")
    return clml.OpenCLMLOffLoad()(run.module)


BACKEND = Backend("clml", "Qualcomm OpenCL ML", partition, (), "OpenCLMLOffLoad()(mod)")
