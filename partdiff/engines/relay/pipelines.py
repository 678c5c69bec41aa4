"""The code that calls each of Relay's listed backends. Workers run it, and scripts hold it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping

from partdiff.catalog.backend import Backend
from partdiff.codegen.interface import PipelineCode
from partdiff.codegen.layout import call

if TYPE_CHECKING:
    import tvm
    from tvm import relay
    from tvm.relay import transform
    from tvm.relay.op.contrib import dnnl


def pipeline(backend: Backend, options: Mapping[str, Any]) -> PipelineCode:
    arguments = ["mod", "params" if options.get("bind_params", True) else "None"]
    keywords = backend.changed(options)
    keywords.pop("bind_params", None)
    if backend.name == "tensorrt":
        return _tensorrt(arguments, options)
    if backend.name == "dnnl":
        line = f"return {call('partition_for_dnnl', *arguments, **keywords)}"
        return PipelineCode([line], functions=[partition_for_dnnl])

    lines = []
    if backend.name == "cudnn":
        arguments = ["mod"]
    if backend.name == "vitis_ai":
        if "pyxir" in keywords:
            lines.append(f"# Install PyXIR {options['pyxir']} first.")
        keywords = {"dpu": options["dpu"]}
    if "disabled_ops" in keywords:
        keywords["disabled_ops"] = [op for op in options["disabled_ops"].split(",") if op]
    function = f"{backend.name}.partition_for_{backend.name}"
    lines.append(f"return {call(function, *arguments, **keywords)}")
    return PipelineCode(lines, [f"from tvm.relay.op.contrib import {backend.name}"])


def _tensorrt(arguments: list[str], options: Mapping[str, Any]) -> PipelineCode:
    """This pipeline reads its options from a target."""
    attributes = {
        "tensorrt_version": [int(part) for part in options["version"].split(".")],
        "use_implicit_batch": options["implicit_batch"],
        "remove_no_mac_subgraphs": options["remove_no_mac_subgraphs"],
        "use_fp16": options["fp16"],
    }
    lines = [
        f"options = {attributes!r}",
        'if "tensorrt" in tvm.target.Target.list_kinds():',
        '    target = tvm.target.Target({"kind": "tensorrt", **options})',
        "else:  # STAND-IN for the target. This TVM can partition for TensorRT, but not compile.",
        "    tensorrt.is_tensorrt_compiler_enabled = lambda: True",
        "    tensorrt.get_tensorrt_target = lambda: SimpleNamespace(attrs=options)",
        "    target = contextlib.nullcontext()",
        f"return {call('tensorrt.partition_for_tensorrt', *arguments, 'target')}",
    ]
    needs = [
        "import contextlib",
        "from types import SimpleNamespace",
        "from tvm.relay.op.contrib import tensorrt",
    ]
    return PipelineCode(lines, needs)


def partition_for_dnnl(mod: tvm.IRModule, params: Any, prune: bool = True) -> tvm.IRModule:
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
        return dnnl.prune_dnnl_subgraphs(mod) if prune else mod
