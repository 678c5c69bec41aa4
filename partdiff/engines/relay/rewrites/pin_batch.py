from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.shared import pinning

if TYPE_CHECKING:
    import tvm
    from tvm import relay


def pin_batch(mod: tvm.IRModule) -> tvm.IRModule:
    pinned = {}
    for old in mod["main"].params:
        shape = [1 if isinstance(size, tvm.tir.Any) else size for size in old.checked_type.shape]
        pinned[old] = relay.var(old.name_hint, shape=shape, dtype=old.checked_type.dtype)
    mod["main"] = relay.Function(list(pinned.values()), relay.bind(mod["main"].body, pinned))
    return relay.transform.DynamicToStatic()(relay.transform.InferType()(mod))


REWRITE = pinning(pin_batch)
