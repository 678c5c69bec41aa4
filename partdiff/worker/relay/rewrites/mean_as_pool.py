import tvm
from tvm import relay
from tvm.relay import dataflow_pattern as dfp


def mean_as_pool(mod: tvm.IRModule) -> tvm.IRModule:
    class Rewriter(dfp.DFPatternCallback):
        def callback(
            self, old: relay.Expr, new: relay.Expr, _: object
        ) -> relay.Expr:
            axes = sorted(int(axis) % 4 for axis in old.attrs.axis or ())
            layout = (
                "NHWC" if axes == [1, 2] else "NCHW" if axes == [2, 3] else ""
            )
            if (
                not layout
                or old.attrs.exclude
                or len(old.args[0].checked_type.shape) != 4
            ):
                return new
            pool = relay.nn.global_avg_pool2d(new.args[0], layout)
            return pool if old.attrs.keepdims else relay.reshape(pool, [0, -1])

    rewriter = Rewriter(require_type=True, rewrite_once=True)
    rewriter.pattern = dfp.is_op("mean")(None)
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod
