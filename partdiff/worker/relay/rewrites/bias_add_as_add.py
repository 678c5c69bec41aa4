import tvm
from tvm import relay


def bias_add_as_add(mod: tvm.IRModule) -> tvm.IRModule:
    return relay.transform.FoldConstant()(
        relay.transform.CanonicalizeOps()(mod)
    )
