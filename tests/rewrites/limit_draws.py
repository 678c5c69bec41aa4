"""Seeded layers in both layouts, each with an argument for one of the rewrites for limits."""

import random

import numpy as np
import tvm
from tvm import relay

from partdiff.snapshot.fragments import Port
from partdiff.worker.engines.relay.program import program_of
from partdiff.worker.engines.relay.reader import RelayReader
from partdiff.worker.engines.relay.timeline import shallow_copy
from partdiff.worker.pipeline.prepare import prepared


class Draw(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.default_rng(self.getrandbits(32))
        self.layout = self.choice(["NCHW", "NHWC"])
        self.axis = self.layout.index("C")

    def pair(self, *choices):
        first = self.choice(choices)
        return [first, first if self.random() < 0.6 else self.choice(choices)]

    def weights(self, *shape):
        return relay.const(self.numbers.normal(size=shape).astype("float32"))

    def image(self, channels, *sizes):
        sizes = sizes or (self.randint(13, 20), self.randint(13, 20))
        named = dict(zip("NCHW", [self.choice([1, 2]), channels, *sizes], strict=True))
        return relay.var("x", shape=[named[axis] for axis in self.layout])

    def conv(self, kind, data=None, inputs=6, outputs=0, dilations=(1,), strides=(1, 1, 2, 3, 4)):
        data = self.image(inputs) if data is None else data
        groups = {"conv": 1, "deconv": 1, "depthwise": inputs, "grouped": inputs // 2}[kind]
        outputs = outputs or groups * self.choice([1, 2] if groups > 1 else [5, 7])
        kernel = self.pair(*range(1, 8 if dilations == (1,) else 4))
        sizes = dict(zip("OIHW", [outputs, inputs // groups, *kernel], strict=True))
        order = "HWIO" if self.layout == "NHWC" else "OIHW"
        if kind == "depthwise" and self.layout == "NHWC":  # as TensorFlow's importer has it
            order, sizes["O"], sizes["I"] = "HWOI", inputs, outputs // inputs
        function = relay.nn.conv2d_transpose if kind == "deconv" else relay.nn.conv2d
        return function(
            data,
            self.weights(*map(sizes.get, order)),
            strides=self.pair(*strides),
            padding=[self.randrange(size) for size in kernel * 2],
            dilation=self.pair(*dilations),
            groups=groups,
            channels=outputs,
            kernel_size=kernel,
            data_layout=self.layout,
            kernel_layout=order,
        )

    def activated(self, data, channels, axis=None):
        axis = self.axis if axis is None else axis
        if self.random() < 0.3:
            vectors = [self.weights(channels) for _ in range(3)]
            data = relay.nn.batch_norm(data, *vectors, relay.exp(vectors[0]), axis=axis)[0]
        return relay.sigmoid(relay.nn.bias_add(data, self.weights(channels), axis))

    def pool(self, kind):
        window = self.pair(2, 3, 4, 5, 6, 8, 9, 13)
        is_global = self.random() < 0.4
        data = self.image(3, *window) if is_global else self.image(3)
        settings = {"layout": self.layout}
        if not is_global:
            settings["strides"] = window if self.random() < 0.3 else self.pair(1, 1, 2, 4)
            settings["padding"] = [self.randint(0, size // 2) for size in window * 2]
        if kind == "max":
            return relay.nn.max_pool2d(data, window, **settings)
        return relay.nn.avg_pool2d(data, window, count_include_pad=self.random() < 0.5, **settings)

    def layer(self, kind):
        if kind == "dense":
            dense = relay.nn.dense(relay.var("x", shape=[3, 6]), self.weights(7, 6))
            return self.activated(dense, 7, 1)
        conv = self.conv(kind)
        return self.activated(conv, int(conv.attrs.channels))


def conv1d(d):
    data = relay.var("x", shape=[2, 4, 17])
    for groups in (1, d.choice([1, 2, 4])):
        weights = d.weights(4, 4 // groups, 3)
        data = relay.nn.conv1d(data, weights, d.choice([1, 2]), d.pair(0, 1, 2), 1, groups, 4, 3)
        data = d.activated(data, 4, 1)
    return relay.nn.max_pool1d(data, 2), ""


def dense(d):
    data = d.conv("conv", d.image(3, 7, 7), 3, 4, strides=(4, 7))
    width = int(np.prod(relay.transform.InferTypeLocal(data).concrete_shape[1:]))
    data = d.activated(relay.nn.dense(relay.nn.batch_flatten(data), d.weights(5, width)), 5, 1)
    return relay.nn.dense(data, d.weights(3, 5)), d.choice(["window", "1x1"])


def shuffle(d):
    block, (old, new) = d.choice([2, 3]), d.sample(["DCR", "CRD"], 2)
    data = d.image(2 * block**2)
    if d.random() < 0.7:
        data = d.activated(d.conv("conv", outputs=2 * block**2, strides=(4,)), 2 * block**2)
    return relay.nn.depth_to_space(data, block, d.layout, old), new


def pad(d):
    widths = [(0, 0) if axis in "NC" else d.pair(0, 1, 2, 3) for axis in d.layout]
    if d.random() < 0.3:
        return relay.nn.mirror_pad(d.image(2), widths, "SYMMETRIC"), way(d)
    return relay.nn.pad(d.image(2), widths, pad_mode=d.choice(["edge", "reflect"])), way(d)


def global_pool(d):
    data, axes = d.image(3, 6, 9), [d.layout.index("H"), d.layout.index("W")]
    choices = [
        relay.nn.global_max_pool2d(data, d.layout),
        relay.nn.adaptive_avg_pool2d(data, [2, 3], d.layout),
        relay.mean(data, axes, keepdims=d.random() < 0.5),
    ]
    return d.choice(choices), ""


def channels(d):
    kind = d.choice(["conv", "conv", "depthwise", "dense", "deconv"])
    argument = f"{kind},{d.choice(['1..', '4../4', '8+16'])},{d.choice(['4../4', '2..4/2'])}"
    if kind in ("dense", "deconv"):
        return d.layer(kind), argument
    first = d.activated(d.conv("conv", d.image(3, 25, 25), 3, 5, strides=(1,)), 5)
    second = d.conv("depthwise", relay.add(first, relay.nn.relu(first)), 5, 5, strides=(1,))
    return relay.Tuple([d.conv("conv", second, 5), relay.exp(first)]), argument


def way(d, *others):
    return d.choice(["slice", "split", *others])


def on(kinds, model, argument):
    def draw(d):
        kind = d.choice(kinds.split())
        return model(d, kind), argument(d).replace("KIND", kind)

    return draw


def dilated(d, kind):
    return d.conv(kind, dilations=(1, 2, 3, 4), strides=(1, 2))


def sizes(d):
    return d.choice(["1..2", "1..3", "1+3", "2..3", "1+2+4", "3+5"])


CONVS, LAYERS = "conv depthwise grouped", "conv depthwise grouped deconv dense"
CASES = {
    "conv1d-as-conv2d": conv1d,
    "dense-as-conv2d": dense,
    "deconv-as-conv": on("deconv", Draw.conv, lambda d: ""),
    "reorder-shuffles": shuffle,
    "shuffle-as-deconv": lambda d: (shuffle(d)[0], ""),
    "pad-as-slices": pad,
    "global-pool-as-window": global_pool,
    "pool-as-conv": on("avg", Draw.pool, lambda d: d.choice(["none", "1..3"])),
    "split-groups": on("depthwise grouped", Draw.conv, lambda d: f"KIND,1..2,{way(d)}"),
    "merge-groups": on("depthwise grouped", Draw.conv, lambda d: f"KIND,1..{d.randint(1, 3)}"),
    "split-dilated": on(CONVS, dilated, lambda d: f"KIND,1,{way(d)}"),
    "expand-dilation": on(CONVS, dilated, lambda d: f"KIND,1..{d.randint(1, 2)}"),
    "space-to-depth": on(
        "conv",
        Draw.conv,
        lambda d: f"{sizes(d)},1..{d.randint(1, 2)},{d.choice(['operator', 'slice', 'conv'])}",
    ),
    "subsample-strides": on(
        CONVS, Draw.conv, lambda d: f"KIND,1..2,{d.choice(['slice', 'pool', 'conv'])}"
    ),
    "even-padding": on(CONVS, Draw.conv, lambda d: ""),
    "cascade-kernels": on("conv", Draw.conv, sizes),
    "split-kernels": on(
        CONVS,
        lambda d, kind: d.choice([Draw.conv, dilated])(d, kind),
        lambda d: f"KIND,{sizes(d)},{d.choice(['any', 'square'])},{way(d, 'overlap')}",
    ),
    "chain-pools": on("max avg", Draw.pool, lambda d: f"KIND,{sizes(d)},1..{d.randint(2, 4)}"),
    "separate-padding": on(
        f"{CONVS} max avg",
        lambda d, kind: d.pool(kind) if len(kind) == 3 else d.conv(kind),
        lambda d: "KIND,1",
    ),
    "pad-channels": channels,
    "split-outputs": on(LAYERS, Draw.layer, lambda d: f"KIND,{d.randint(2, 4)},{way(d)}"),
    "split-inputs": on(LAYERS, Draw.layer, lambda d: f"KIND,{d.randint(2, 4)},{way(d)}"),
}


def outputs(module, data):
    program = program_of(module, {}, RelayReader({}, {}), stock=False)
    results = {node.id: arrays for node, arrays in program.run({Port(program.inputs[0].id): data})}
    results[program.inputs[0].id] = [data]
    return [results[each.node][each.index] for each in program.graph.outputs]


def trial(name, seed):
    """None if the step left the model alone. Otherwise its largest relative error."""
    draw = Draw(f"{name} {seed}")
    body, argument = CASES[name](draw)
    module = relay.transform.InferType()(tvm.IRModule.from_expr(body))
    step = f"{name}={argument}".rstrip("=")
    rewritten = prepared("relay", [step], shallow_copy(module), {})
    if tvm.ir.structural_equal(module["main"], rewritten["main"]):
        return None
    assert tvm.ir.structural_equal(module["main"].ret_type, rewritten["main"].ret_type), (
        step,
        seed,
    )
    shape = module["main"].params[0].checked_type.concrete_shape
    data = draw.numbers.normal(size=shape).astype("float32")
    pairs = zip(outputs(module, data), outputs(rewritten, data), strict=True)
    return max(float(np.abs(old - new).max() / np.abs(old).max()) for old, new in pairs)
