from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.rewrites.shared import converting, for_rank

if TYPE_CHECKING:
    import tvm
    from tvm import relay


def convert_layout(
    mod: tvm.IRModule, data: str, kernel: str = "default", transposed: str = ""
) -> tvm.IRModule:
    layouts = {}
    for name in map(str, relay.analysis.list_op_freqs(mod)):
        wanted = [data, transposed or kernel if "transpose" in name else kernel]
        op = tvm.ir.Op.get(name)
        if op.get_attr("FTVMConvertOpLayout") is not None:
            count = 2 if "conv" in name or "roi" in name else 1
            wanted = [data, "default"] if "roi" in name else wanted
            layouts[name] = [for_rank(each, name) for each in wanted[:count]]
    # Only in a Sequential does the pass get nn.bias_add out of its way first.
    convert = relay.transform.ConvertLayout(layouts)
    mod = tvm.transform.Sequential([convert])(mod)
    return relay.transform.FoldConstant()(mod)


REWRITE = converting(convert_layout)
