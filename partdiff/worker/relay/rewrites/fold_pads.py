import tvm
from tvm import relay


def fold_pads(mod: tvm.IRModule) -> tvm.IRModule:
    return relay.transform.FoldExplicitPadding()(
        relay.transform.FoldConstant()(mod)
    )
