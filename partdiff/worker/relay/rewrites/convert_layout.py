import tvm
from tvm import relay


def convert_layout(
    mod: tvm.IRModule, data: str, kernel: str = "default"
) -> tvm.IRModule:
    layouts = {"nn.conv2d": [data, kernel], "qnn.conv2d": [data, kernel]}
    layouts["nn.conv2d_transpose"] = [data, "default"]
    for pool in (
        "max_pool2d",
        "avg_pool2d",
        "global_max_pool2d",
        "global_avg_pool2d",
    ):
        if relay.op.get("nn." + pool).get_attr("FTVMConvertOpLayout"):
            layouts["nn." + pool] = [data]
    mod = relay.transform.ConvertLayout(layouts)(mod)
    return relay.transform.FoldConstant()(mod)
