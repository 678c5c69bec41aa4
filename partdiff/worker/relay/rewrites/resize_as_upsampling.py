import tvm
from tvm import relay
from tvm.relay import dataflow_pattern as dfp


def resize_as_upsampling(mod: tvm.IRModule) -> tvm.IRModule:
    class Rewriter(dfp.DFPatternCallback):
        def callback(
            self, old: relay.Expr, new: relay.Expr, _: object
        ) -> relay.Expr:
            attrs, before, after = (
                old.attrs,
                old.args[0].checked_type,
                old.checked_type,
            )
            axes = [attrs.layout.index(axis) for axis in "HW"]
            scales = [
                int(after.shape[axis]) / int(before.shape[axis])
                for axis in axes
            ]
            if attrs.method != "nearest_neighbor" or any(
                scale % 1 for scale in scales
            ):
                return new
            mode = (attrs.coordinate_transformation_mode, attrs.rounding_method)
            if mode[0] == "align_corners" or mode[1] == "ceil":
                return new
            return relay.nn.upsampling(
                new.args[0], *scales, layout=attrs.layout
            )

    rewriter = Rewriter(require_type=True, rewrite_once=True)
    rewriter.pattern = dfp.is_op("image.resize2d")(None)
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod
