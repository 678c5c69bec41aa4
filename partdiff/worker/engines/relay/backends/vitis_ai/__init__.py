"""Gives TVM's `partition_for_vitis_ai` real PyXIR if that is installed, and else a model of it."""

from __future__ import annotations

from tvm.relay.op.contrib import vitis_ai

from partdiff.worker.engines.relay.backends.vitis_ai import modelled, real
from partdiff.worker.pipeline.pipeline_run import Run
from partdiff.worker.process.patches import Patch

PYXIR = Patch(f"{vitis_ai.__name__}:pyxir", "hear PyXIR's verdicts, or answer from its model")


def set_up(run: Run) -> None:
    installed = real.load(run.journal)
    PYXIR.apply(real.RealPyxir(run, installed) if installed else modelled.ModelledPyxir(run))
