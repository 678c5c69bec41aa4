"""oneDNN. TVM ships its patterns and checks but no pipeline, so the passes are chosen here.

They are the ones that TVM's own dnnl tests run, less the layout change that needs the library.
"""

from __future__ import annotations

from typing import Any

import tvm
from tvm.relay import build_module, transform
from tvm.relay.op.contrib import dnnl

from partdiff.worker.patches import Patch
from partdiff.worker.pipeline_run import Run
from partdiff.worker.relay.backends.stock import weights

_PRUNING = Patch(f"{dnnl.__name__}:is_valid_subgraph", "see why a region is pruned")
_SIMPLIFY = (
    "CanonicalizeOps InferType SimplifyInference FoldConstant FoldScaleAxis SimplifyExpr "
    "FoldConstant Legalize FoldConstant"
)


def partition(run: Run) -> Any:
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
        _PRUNING.apply(run.observer.watch_pruning(_PRUNING.current()))
        return dnnl.prune_dnnl_subgraphs(module)
