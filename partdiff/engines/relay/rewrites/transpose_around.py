# ruff: noqa: SIM905  (a list of names would take a line for each)
from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.engines.relay.rewrites import cancel_transposes
from partdiff.engines.relay.rewrites.values import substituted, values_of
from partdiff.rewrites.replacement.layouts import between_transposes
from partdiff.rewrites.shared import transposing

if TYPE_CHECKING:
    import tvm


def transpose_around(mod: tvm.IRModule, data: str) -> tvm.IRModule:
    values = values_of(mod)
    changes = between_transposes(values, data, "transpose")
    return substituted(mod, values, changes)


# What TVM's ConvertLayout can be asked to convert.
_CONVERTED = """conv2d conv2d_transpose conv3d conv3d_transpose avg_pool2d
    max_pool2d global_avg_pool2d global_max_pool2d deformable_conv2d resize1d
    resize2d roi_align roi_pool""".split()
REWRITE = transposing(transpose_around, _CONVERTED, cancel_transposes.REWRITE)
