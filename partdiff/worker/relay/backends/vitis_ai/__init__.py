"""TVM's `partition_for_vitis_ai`, with real PyXIR if it is installed and a model of it if not."""

from __future__ import annotations

from typing import Any

from tvm.relay.op.contrib import vitis_ai

from partdiff.worker.patches import Patch
from partdiff.worker.pipeline_run import Run
from partdiff.worker.relay.backends.vitis_ai import modelled, real

PYXIR = Patch(f"{vitis_ai.__name__}:pyxir", "hear PyXIR's verdicts, or answer from its model")


def partition(run: Run) -> Any:
    installed = real.load(run.journal)
    PYXIR.apply(real.RealPyxir(run, installed) if installed else modelled.ModelledPyxir(run))
    return vitis_ai.partition_for_vitis_ai(run.module, run.params, dpu=run.options["dpu"])
