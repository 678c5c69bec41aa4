"""Real graph executor JSON."""

import tvm
from formats.dumps.programs import COMPILER
from tvm import relay
from tvm.relay.backend.graph_executor_codegen import GraphExecutorCodegen


@tvm.register_func(f"relay.ext.{COMPILER}")
def _compile_region(function):
    symbol = function.attrs.global_symbol
    return tvm.runtime._ffi_api.CSourceModuleCreate("", "c", [symbol], [])


def build(module, opt_level=2):
    """The JSON and the fused module behind it: `relay.build` without making machine code."""
    with tvm.transform.PassContext(opt_level=opt_level), tvm.target.Target("llvm") as target:
        fused, _ = relay.optimize(module, target)
        return GraphExecutorCodegen(None, target).codegen(fused, fused["main"])[0], fused
