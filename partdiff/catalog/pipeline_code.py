"""A pipeline with its settings, as Python that needs only TVM."""

from __future__ import annotations

import textwrap
from typing import Any, List, Mapping, NamedTuple

from partdiff import catalog
from partdiff.catalog.relax.backends import MODULES
from partdiff.snapshot import Settings


class Code(NamedTuple):
    """Statements that return the partitioned `mod`, and the top-level source that they need."""

    body: str
    above: str = ""


LOAD_FILE = '''\
import functools
import runpy
import sys
from pathlib import Path


@functools.lru_cache(maxsize=None)
def load_file(path):
    """What a Python file defines. It runs once, since TVM registers nothing twice."""
    sys.path.append(str(Path(path).resolve().parent))
    return runpy.run_path(path)'''

_CALL = '''\
import inspect


def call_pipeline(function, mod, params, options):
    """Hands over the weights if the function takes them."""
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name == "params" and each.kind != each.POSITIONAL_ONLY:
            return function(mod, params=params, **options)
        free = each.name not in options and each.default in (each.empty, None)
        if position == 1 and free and each.kind < each.VAR_POSITIONAL:
            return function(mod, params, **options)
    return function(mod, **options)'''

_TENSORRT = """\
import contextlib
import types
from tvm.relay.op.contrib import tensorrt


def tensorrt_target(**options):
    if "tensorrt" in tvm.target.Target.list_kinds():
        return tvm.target.Target({"kind": "tensorrt", **options})
    # STAND-IN for the target, which a TVM built without TensorRT lacks. It only holds
    # the options. The partition is TVM's own, but this TVM cannot compile it.
    tensorrt.is_tensorrt_compiler_enabled = lambda: True
    tensorrt.get_tensorrt_target = lambda: types.SimpleNamespace(attrs=options)
    return contextlib.nullcontext()"""

_DNNL = '''\
from tvm import relay
from tvm.relay import transform
from tvm.relay.op.contrib import dnnl


def partition_for_dnnl(mod, params, prune=True):
    """TVM ships oneDNN's patterns but no pipeline. These are the passes of its tests."""
    if params:
        mod["main"] = relay.build_module.bind_params_by_name(mod["main"], params)
    for name in ("nn.conv2d", "nn.conv2d_transpose"):
        tvm.ir.Op.get(name).reset_attr("FTVMLegalize")
        tvm.ir.register_op_attr(name, "FTVMLegalize", dnnl.legalize_group_conv)
    simplify = ["CanonicalizeOps", "InferType", "SimplifyInference", "FoldConstant"]
    simplify += ["FoldScaleAxis", "SimplifyExpr", "FoldConstant", "Legalize", "FoldConstant"]
    outline = [transform.MergeComposite(dnnl.pattern_table()), transform.AnnotateTarget("dnnl")]
    outline += [transform.MergeCompilerRegions(), transform.PartitionGraph()]
    with tvm.transform.PassContext(opt_level=3):
        mod = tvm.transform.Sequential([getattr(transform, name)() for name in simplify])(mod)
        mod = dnnl.rewrite_dense_bias_gelu_reshape_last(dnnl.rewrite_layer_norm(mod))
        mod = tvm.transform.Sequential(outline)(dnnl.legalize_qnn_for_dnnl(mod))
        return dnnl.prune_dnnl_subgraphs(mod) if prune else mod'''

_CLML = '''\
from tvm.relax.backend.adreno.clml import OpenCLMLOffLoad


@tvm.instrument.pass_instrument
class WithoutCodegen:
    """STAND-IN: a TVM built without Qualcomm's SDK stops before the last pass."""

    def should_run(self, mod, info):
        has_sdk = tvm.get_global_func("relax.ext.openclml", allow_missing=True)
        return info.name != "RunCodegen" or has_sdk is not None'''


def partition_source(settings: Settings, code: Code | None = None) -> str:
    """Defines `partition(mod, params)`, which calls `prepare` if there are steps."""
    code = code or pipeline(settings)
    skipping = ", instruments=[WithoutCodegen()]" if code.above == _CLML else ""
    lines = [
        *(["mod = prepare(mod, params)"] if settings.before else []),
        f"with tvm.transform.PassContext(opt_level={settings.opt_level}{skipping}):",
        textwrap.indent(code.body, "    "),
    ]
    function = "def partition(mod, params):\n" + textwrap.indent("\n".join(lines), "    ")
    return "\n\n\n".join([f"import tvm\n{code.above}".strip(), function]) + "\n"


def pipeline(settings: Settings) -> Code:
    name = settings.backend
    if catalog.is_unlisted(settings.engine, name):
        name = f"tvm.relay.op.contrib.{name}:partition_for_{name}"
    if catalog.is_function(name):
        source, _, function = name.rpartition(":")
        found, above = f"load_file({source!r})[{function!r}]", f"{LOAD_FILE}\n\n\n{_CALL}"
        if not source.endswith(".py"):
            found = f"getattr(importlib.import_module({source!r}), {function!r})"
            above = f"import importlib\n{_CALL}"
        call = f"return call_pipeline(function, mod, params, {settings.options!r})"
        return Code(f"function = {found}\n{call}", above)
    backend = catalog.backends(settings.engine).get(name)
    if backend is None:
        return Code("return mod  # Partition it here, with your own backend's passes.")
    options = {**backend.resolve({}), **settings.options}
    changed = {o.name: options[o.name] for o in backend.options if options[o.name] != o.default}
    return (_relax if settings.engine == "relax" else _relay)(name, options, changed)


def _relay(name: str, options: Mapping[str, Any], changed: Mapping[str, Any]) -> Code:
    given = ["mod", "params" if options.get("bind_params", True) else "None"]
    keywords = {key: value for key, value in changed.items() if key != "bind_params"}
    above, remark = f"from tvm.relay.op.contrib.{name} import partition_for_{name}", ""
    if name == "tensorrt":
        target = {
            "tensorrt_version": [int(part) for part in options["version"].split(".")],
            "use_implicit_batch": options["implicit_batch"],
            "remove_no_mac_subgraphs": options["remove_no_mac_subgraphs"],
            "use_fp16": options["fp16"],
        }
        listed = "".join(f"    {each},\n" for each in _keywords(target))
        call = f"return tensorrt.partition_for_tensorrt({', '.join(given)}, target)"
        return Code(f"target = tensorrt_target(\n{listed})\n{call}", _TENSORRT)
    if name == "vitis_ai":
        keywords = {"dpu": options["dpu"]}
        remark = f"# Install PyXIR {options['pyxir']} first.\n" if "pyxir" in changed else ""
    if "disabled_ops" in keywords:
        keywords["disabled_ops"] = [op for op in options["disabled_ops"].split(",") if op]
    arguments = [*(given[:1] if name == "cudnn" else given), *_keywords(keywords)]
    call = f"{remark}return partition_for_{name}({', '.join(arguments)})"
    return Code(call, _DNNL if name == "dnnl" else above)


def _relax(name: str, options: Mapping[str, Any], changed: Mapping[str, Any]) -> Code:
    if name == "clml":
        return Code("return OpenCLMLOffLoad()(mod)", _CLML)
    if name != "patterns":
        call = f"return partition_for_{name}({', '.join(['mod', *_keywords(changed)])})"
        return Code(call, f"from {MODULES[name]} import partition_for_{name}")
    prefix, merge = options["prefix"], options["merge"]
    family = MODULES.get(prefix.partition(".")[0])
    flags = f"bind_constants={options['bind_constants']}, annotate_codegen={not merge}"
    body = [
        f"patterns = get_patterns_with_prefix({prefix!r})",
        f"mod = relax.transform.FuseOpsByPattern(patterns, {flags})(mod)",
        "return relax.transform.MergeCompositeFunctions()(mod)" if merge else "return mod",
    ]
    imports = [
        *([f"import {family}"] if family else []),
        "from tvm import relax",
        "from tvm.relax.backend.pattern_registry import get_patterns_with_prefix",
    ]
    return Code("\n".join(body), "\n".join(imports))


def _keywords(values: Mapping[str, Any]) -> List[str]:
    return [f"{key}={value!r}" for key, value in values.items()]
