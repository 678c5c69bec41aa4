from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.catalog.shared_rewrites import converting

if TYPE_CHECKING:
    import tvm
    from tvm import relay


def convert_layout(
    mod: tvm.IRModule, data: str, kernel: str = "default"
) -> tvm.IRModule:
    layouts = {"nn.conv2d": [data, kernel], "qnn.conv2d": [data, kernel]}
    layouts["nn.conv2d_transpose"] = [data, "default"]
    for pool in ("max", "avg", "global_max", "global_avg"):
        layouts[f"nn.{pool}_pool2d"] = [data]
    # Only in a Sequential does the pass get nn.bias_add out of its way first.
    convert = relay.transform.ConvertLayout(layouts)
    mod = tvm.transform.Sequential([convert])(mod)
    return relay.transform.FoldConstant()(mod)


REWRITE = converting(convert_layout)
