"""Rewrites that keep a model's numbers. Each file is printed as it stands."""

from partdiff.worker.steps import Rewrite

REWRITES = (
    Rewrite("bind-params", "bind the weights as constants"),
    Rewrite("pin-batch", "set each symbolic dimension of the inputs to 1"),
    Rewrite("remove-barriers", "remove stop_fusion, copy and dropout"),
    Rewrite(
        "keep-mean-dims", "give each mean keepdims, and reshape afterwards"
    ),
    Rewrite(
        "convert-layout",
        "convert the layout to {}",
        argument=r"N(CHW|HWC)(,[OIHW]{4})?",
        example="NCHW or NHWC or NHWC,OHWI",
    ),
    Rewrite("cancel-transposes", "cancel transposes that undo each other"),
    Rewrite("fold-batch-norm", "fold batch norms into the weights"),
    Rewrite("fold-pads", "fold explicit pads into the layers after them"),
    Rewrite("add-as-bias-add", "spell bias additions as nn.bias_add"),
    Rewrite("bias-add-as-add", "spell nn.bias_add as add"),
    Rewrite("flatten-as-reshape", "spell squeeze and batch_flatten as reshape"),
    Rewrite("mean-as-pool", "spell spatial means as global average pools"),
    Rewrite("pool-as-mean", "spell global average pools as means"),
    Rewrite(
        "maximum-as-leaky-relu", "spell max(x, alpha * x) as nn.leaky_relu"
    ),
    Rewrite(
        "simplify-resize",
        "give nearest-neighbour resizes TVM's default attributes",
    ),
    Rewrite(
        "resize-as-upsampling",
        "spell nearest-neighbour resizes as nn.upsampling",
    ),
    Rewrite(
        "restore-batch-norm",
        "put an identity batch norm between each bias and its ReLU",
    ),
)
