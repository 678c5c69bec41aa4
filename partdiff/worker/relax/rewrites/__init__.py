"""Rewrites that keep a model's numbers. Each file is printed for users to paste as it stands."""

from partdiff.worker.steps import Rewrite

REWRITES = (
    Rewrite("bind-params", "bind the weights as constants"),
    Rewrite("pin-batch", "set each symbolic dimension of the inputs to 1"),
    Rewrite("restore-clips", "spell the importer's Clip kernels as relax.clip"),
    Rewrite("restore-pads", "spell the importer's Pad kernels as relax.nn.pad"),
    Rewrite("fold-pads", "fold explicit pads into the layers after them"),
    Rewrite("fold-batch-norm", "fold batch norms into the weights"),
    Rewrite(
        "convert-layout",
        "convert the layout to {}",
        argument=r"N(CHW|HWC)(,[OIHW]{4})?",
        example="NCHW or NHWC or NHWC,OHWI",
    ),
    Rewrite("cancel-transposes", "cancel transposes that undo each other"),
    Rewrite("fold-weights", "fold reshapes and transposes of weights into the weights"),
)

SEQUENCES = {
    "fold-pads": ("restore-pads", "fold-pads"),
    "fold-batch-norm": ("fold-weights", "fold-batch-norm"),
    "convert-layout": ("convert-layout", "fold-weights", "cancel-transposes"),
}
"""The rewrites that need others around them."""
