"""TVM's `partition_for_vitis_ai`, with real PyXIR if it is installed and a model of it if not."""

from __future__ import annotations

from typing import Any

from partdiff.catalog.backend import Backend, Option, Run
from partdiff.worker.dpu.targets import DEFAULT_DPU, DPUS, OLDEST, VERSIONS


def partition(run: Run) -> Any:
    from tvm.relay.op.contrib import vitis_ai

    from partdiff.worker.relay.backends.vitis_ai import modelled, real

    installed = real.load(run.journal)
    # TVM's annotation pass asks whatever this name holds which calls to mark.
    vitis_ai.pyxir = real.RealPyxir(run, installed) if installed else modelled.ModelledPyxir(run)
    return vitis_ai.partition_for_vitis_ai(run.module, run.params, dpu=run.options["dpu"])


BACKEND = Backend(
    "vitis_ai",
    "AMD Vitis AI DPUs, through PyXIR or a model of it",
    partition,
    (
        Option("dpu", DEFAULT_DPU, "the DPU target", choices=DPUS),
        Option(
            "pyxir",
            OLDEST,
            "the release to model when PyXIR is absent",
            choices=VERSIONS,
            action="install PyXIR {}",
        ),
    ),
    "partition_for_vitis_ai(mod, params, dpu=dpu)",
)
