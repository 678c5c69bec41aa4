"""The code that calls each of Relax's listed backends. Workers run it, and scripts hold it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping

from partdiff.catalog.backend import Backend
from partdiff.codegen.interface import PipelineCode
from partdiff.codegen.layout import call
from partdiff.engines.relax.backends import MODULES

if TYPE_CHECKING:
    import tvm


def pipeline(backend: Backend, options: Mapping[str, Any]) -> PipelineCode:
    if backend.name == "clml":
        return PipelineCode(
            ["return OpenCLMLOffLoad()(mod)"],
            [f"from {MODULES['openclml']} import OpenCLMLOffLoad"],
            instrument=without_codegen,
        )
    if backend.name == "patterns":
        return _by_prefix(options)
    function = f"partition_for_{backend.name}"
    line = f"return {call(function, 'mod', **backend.changed(options))}"
    return PipelineCode([line], [f"from {MODULES[backend.name]} import {function}"])


def _by_prefix(options: Mapping[str, Any]) -> PipelineCode:
    """For a backend that is only patterns in TVM's registry."""
    prefix, merge = options["prefix"], options["merge"]
    fuse = call(
        "relax.transform.FuseOpsByPattern",
        "patterns",
        bind_constants=options["bind_constants"],
        annotate_codegen=not merge,
    )
    lines = [
        f"patterns = get_patterns_with_prefix({prefix!r})",
        f"mod = {fuse}(mod)",
        "return relax.transform.MergeCompositeFunctions()(mod)" if merge else "return mod",
    ]
    needs = [
        "from tvm import relax",
        "from tvm.relax.backend.pattern_registry import get_patterns_with_prefix",
    ]
    if registering := MODULES.get(prefix.partition(".")[0]):
        needs.append(f"import {registering}")
    return PipelineCode(lines, needs)


def without_codegen() -> tvm.instrument.PassInstrument:
    """STAND-IN: a TVM built without Qualcomm's SDK stops before the last pass."""

    @tvm.instrument.pass_instrument
    class WithoutCodegen:
        def should_run(self, mod: tvm.IRModule, info: tvm.transform.PassInfo) -> bool:
            has_sdk = tvm.get_global_func("relax.ext.openclml", allow_missing=True)
            return info.name != "RunCodegen" or has_sdk is not None

    return WithoutCodegen()
