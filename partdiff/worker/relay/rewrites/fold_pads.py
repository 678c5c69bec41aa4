import tvm
from tvm import relay


def fold_pads(mod: tvm.IRModule) -> tvm.IRModule:
    mod = relay.transform.FoldConstant()(mod)
    return relay.transform.FoldExplicitPadding()(mod)
