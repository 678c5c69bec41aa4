"""Relax's part in generated code."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from partdiff.codegen.interface import EngineCode, PatternDialect
from partdiff.engines.relax import loaders, pattern_helpers, pipelines

if TYPE_CHECKING:
    import tvm
    from tvm import relax


def print_regions(mod: tvm.IRModule) -> None:
    def callees(function: relax.Function) -> list[relax.Expr]:
        parts: list[relax.Expr] = []
        relax.analysis.post_order_visit(function.body, parts.append)
        return [part.op for part in parts if isinstance(part, relax.Call)]

    def operators(function: relax.Function) -> str:
        counts = Counter(op.name for op in callees(function) if isinstance(op, tvm.ir.Op))
        return ", ".join(f"{n} {op}" for op, n in sorted(counts.items())) or "nothing"

    for callee in callees(mod["main"]):  # equal regions share one function
        if isinstance(callee, tvm.ir.GlobalVar) and "Codegen" in (mod[callee].attrs or ()):
            print(f"region {callee.name_hint}: {operators(mod[callee])}")
    print(f"host: {operators(mod['main'])}")


CODE = EngineCode(
    package="relax",
    prepare_opening=(
        "typed = relax.transform.Normalize()",
        'mod = relax.transform.BindParams("main", params)(mod) if params else mod.clone()',
    ),
    weights="{}",
    pipeline=pipelines.pipeline,
    load=loaders.load,
    print_regions=lambda source: [f"{source.define(print_regions)}(mod)"],
    patterns=PatternDialect(
        helpers=pattern_helpers,
        constructors="relax.op",
        constant_pattern="is_const()",
        tuple_operands=dict.fromkeys(("concat", "stack", "einsum", "meshgrid", "call_tir"), 1),
        several_results=("split", "nn.batch_norm", "nn.dropout", "meshgrid"),
        kernel_call="call_tir",
    ),
)
