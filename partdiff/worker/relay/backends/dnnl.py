"""oneDNN. TVM ships its patterns and checks but no pipeline, so the passes are chosen here.

They are the ones that TVM's own dnnl tests run, less the layout change that needs the library.
"""

from __future__ import annotations

from typing import Any

from partdiff.catalog.backend import Backend, Option, Run
from partdiff.worker.relay.backends.stock import BIND_PARAMS, weights

_SIMPLIFY = (
    "CanonicalizeOps InferType SimplifyInference FoldConstant FoldScaleAxis SimplifyExpr "
    "FoldConstant Legalize FoldConstant"
)


def partition(run: Run) -> Any:
    import tvm
    from tvm.relay import build_module, transform
    from tvm.relay.op.contrib import dnnl

    module = run.module
    if weights(run):
        module["main"] = build_module.bind_params_by_name(module["main"], run.params)
    for name in ("nn.conv2d", "nn.conv2d_transpose"):
        tvm.ir.Op.get(name).reset_attr("FTVMLegalize")
        tvm.ir.register_op_attr(name, "FTVMLegalize", dnnl.legalize_group_conv)
    outline = [
        transform.MergeComposite(dnnl.pattern_table()),
        transform.AnnotateTarget("dnnl"),
        transform.MergeCompilerRegions(),
        transform.PartitionGraph(),
    ]
    with tvm.transform.PassContext(opt_level=3):
        module = tvm.transform.Sequential([getattr(transform, p)() for p in _SIMPLIFY.split()])(
            module
        )
        for respell in (
            dnnl.rewrite_layer_norm,
            dnnl.rewrite_dense_bias_gelu_reshape_last,
            dnnl.legalize_qnn_for_dnnl,
        ):
            module = respell(module)
        module = tvm.transform.Sequential(outline)(module)
        if not run.options["prune"]:
            return module
        dnnl.is_valid_subgraph = run.observer.watch_pruning(dnnl.is_valid_subgraph)
        return dnnl.prune_dnnl_subgraphs(module)


BACKEND = Backend(
    "dnnl",
    "Intel oneDNN, from TVM's pattern table",
    partition,
    (
        Option(
            "prune",
            True,
            "return regions without heavy compute to the host",
            tested_as="compute_intensive",
        ),
        BIND_PARAMS,
    ),
)
