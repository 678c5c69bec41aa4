from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import tvm


def print_regions(mod: tvm.IRModule) -> None:
    """A region is a call from main to a function that an external compiler owns."""
    visit = (tvm.relay if hasattr(tvm, "relay") else tvm.relax).analysis.post_order_visit

    def callees(function: Any) -> Any:
        parts: Any = []
        visit(function.body, parts.append)
        return [part.op for part in parts if hasattr(part, "op")]

    def operators(function: Any) -> str:
        names = Counter(op.name for op in callees(function) if isinstance(op, tvm.ir.Op))
        return ", ".join(f"{count} {name}" for name, count in sorted(names.items())) or "nothing"

    for callee in callees(mod["main"]):
        attrs = mod[callee].attrs if isinstance(callee, tvm.ir.GlobalVar) else None
        if attrs and ("Compiler" in attrs or "Codegen" in attrs):
            print(f"region {callee.name_hint}: {operators(mod[callee])}")
    print(f"host: {operators(mod['main'])}")
