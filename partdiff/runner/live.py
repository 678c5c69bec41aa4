"""Hands a module from the caller's own process to a worker."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from partdiff.errors import PartdiffError


def save_module(live: Any, path: Path) -> None:
    """`live` is a Relay IRModule, or the (module, params) that an importer returns.

    This uses the TVM that the caller has loaded, and imports none.
    """
    module, params = live if isinstance(live, tuple) and len(live) == 2 else (live, {})
    tvm, relay = sys.modules.get("tvm"), sys.modules.get("tvm.relay")
    if tvm is None or relay is None or not isinstance(module, tvm.IRModule):
        raise PartdiffError(
            f"cannot read a {type(module).__name__}. Give a path, a Snapshot, a Relay IRModule, "
            "or an IRModule with its params."
        )
    if not any(
        v.name_hint == "main" and isinstance(module[v], relay.Function) for v in module.functions
    ):
        raise PartdiffError("the module has no Relay function 'main'. Use IRModule.from_expr.")
    weights: Mapping[str, Any] = params or {}
    constants = {name: relay.Constant(tvm.nd.array(weight)) for name, weight in weights.items()}
    path.write_text(tvm.ir.save_json(tvm.runtime.convert([module, constants])), "utf-8")
