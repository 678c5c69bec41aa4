from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.shared import pinning

if TYPE_CHECKING:
    import tvm
    from tvm import relax


def pin_batch(mod: tvm.IRModule) -> tvm.IRModule:
    kinds = [parameter.ty for parameter in mod["main"].params]
    sizes = {size: 1 for kind in kinds for size in relax.analysis.tir_vars_in_type(kind)}
    return relax.transform.BindSymbolicVars(sizes, "main")(mod) if sizes else mod


REWRITE = pinning(pin_batch)
