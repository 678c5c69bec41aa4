import tvm
from tvm import relay


def cancel_transposes(mod: tvm.IRModule) -> tvm.IRModule:
    return relay.transform.SimplifyExpr()(mod)
