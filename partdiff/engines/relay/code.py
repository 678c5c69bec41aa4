"""Relay's part in generated code."""

from __future__ import annotations

from partdiff.codegen.interface import EngineCode, PatternDialect
from partdiff.codegen.source import PythonFile
from partdiff.engines.relay import loaders, pattern_helpers, pipelines

_PRINT_REGIONS = """\
for name, function in mod.functions.items():
    place = f"region {name.name_hint}" if "Compiler" in (function.attrs or ()) else "host"
    counts = relay.analysis.list_op_freqs(tvm.IRModule.from_expr(function.body))
    print(f"{place}:", ", ".join(f"{n} {op}" for op, n in sorted(counts.items())) or "nothing")
"""


def _print_regions(source: PythonFile) -> list[str]:
    source.add("import tvm\nfrom tvm import relay")
    return _PRINT_REGIONS.splitlines()


CODE = EngineCode(
    package="relay",
    prepare_opening=(
        "typed = relay.transform.InferType()",
        'mod["main"] = relay.build_module.bind_params_by_name(mod["main"], params)',
    ),
    weights="params",
    pipeline=pipelines.pipeline,
    load=loaders.load,
    print_regions=_print_regions,
    patterns=PatternDialect(
        helpers=pattern_helpers,
        constructors="relay",
        constant_pattern="is_constant()",
        tuple_operands={
            **dict.fromkeys(("concatenate", "stack", "einsum", "meshgrid", "adv_index"), 1),
            "qnn.concatenate": 3,
        },
        several_results=("split", "nn.batch_norm", "nn.dropout", "meshgrid"),
        is_graph=True,
    ),
)
