"""Writes 1-D convolutions and pools as 2-D ones, on an image of height 1."""

from __future__ import annotations

from typing import TYPE_CHECKING, Optional

from partdiff.engines.relay.rewrites.limits.channelwise import ImageView
from partdiff.engines.relay.rewrites.limits.layers import Layer
from partdiff.engines.relay.rewrites.limits.parts import Rebuild, is_fixed, weights_of
from partdiff.engines.relay.rewrites.values import RelayTensor
from partdiff.rewrites.rewrite import Rewrite

if TYPE_CHECKING:
    import tvm
    from tvm import relay
    from tvm.relay import Expr


def conv1d_as_conv2d(mod: tvm.IRModule) -> tvm.IRModule:
    rebuild = Rebuild(mod)
    views = {"NCW": ImageView(rebuild, "NCHW"), "NWC": ImageView(rebuild, "NHWC")}

    def lifted(value: RelayTensor) -> Optional[Expr]:
        if value.op not in ("nn.conv1d", "nn.max_pool1d", "nn.avg_pool1d"):
            return views["NCW"].follow(value) or views["NWC"].follow(value)
        attrs, parts = value.attrs, rebuild.parts_of(value)
        layout = attrs.get("data_layout") or attrs["layout"]
        if not is_fixed(value) or layout not in views or attrs["out_layout"] not in ("", layout):
            return None
        view, (left, right) = views[layout], (attrs["padding"] * 2)[:2]
        data = view.image(value.operands[0], parts)
        window = {"strides": [1, *attrs["strides"]], "dilation": [1, *attrs["dilation"]]}
        if value.op != "nn.conv1d":
            window.update((k, attrs[k]) for k in ("ceil_mode", "count_include_pad") if k in attrs)
            pool = relay.nn.max_pool2d if "max" in value.op else relay.nn.avg_pool2d
            size, padding = [1, *attrs["pool_size"]], [0, left, 0, right]
            call = pool(data, size, padding=padding, layout=view.layout, **window)
            return view.computed(value, parts.named(call), parts)
        weights = weights_of(value.operands[1])
        if weights is None:
            return None
        weights = weights.transpose([attrs["kernel_layout"].index(axis) for axis in "OIW"])
        layer = Layer(parts, data, view.shape(value.operands[0]), view.layout, weights[:, :, None])
        layer = layer.but(groups=attrs["groups"], padding=[[0, 0], [left, right]], **window)
        return view.computed(value, layer.build(), parts)

    return rebuild.finish(lifted)


REWRITE = Rewrite(
    conv1d_as_conv2d,
    "write 1-D convolutions and pools as 2-D ones",
    within_limits=lambda obstacle: (
        [""] if obstacle.node.op in ("nn.conv1d", "nn.max_pool1d", "nn.avg_pool1d") else []
    ),
)
