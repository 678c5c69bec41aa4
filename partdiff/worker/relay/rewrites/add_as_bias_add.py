import tvm
from tvm import relay
from tvm.relay import dataflow_pattern as dfp


def add_as_bias_add(mod: tvm.IRModule) -> tvm.IRModule:
    class Rewriter(dfp.DFPatternCallback):
        def callback(
            self, old: relay.Expr, new: relay.Expr, _: object
        ) -> relay.Expr:
            layer, bias = sorted(
                new.args, key=lambda arg: isinstance(arg, relay.Constant)
            )
            shape, values = old.checked_type.shape, bias.data.numpy()
            axis = getattr(
                layer.attrs, "data_layout", "." * (len(shape) - 1) + "C"
            ).index("C")
            sizes = (1,) * (len(shape) - values.ndim) + values.shape
            if not values.size == sizes[axis] == int(shape[axis]):
                return new
            return relay.nn.bias_add(
                layer, relay.const(values.ravel(), values.dtype.name), axis
            )

    rewriter = Rewriter(require_type=True, rewrite_once=True)
    layer = (
        dfp.is_op("nn.conv2d")
        | dfp.is_op("nn.conv2d_transpose")
        | dfp.is_op("nn.dense")
    )
    rewriter.pattern = dfp.is_op("add")(layer(None), dfp.is_constant())
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod
