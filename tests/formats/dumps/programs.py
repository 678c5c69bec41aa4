"""Random Relay modules, partitioned by TVM's own passes."""

import numpy as np
import tvm
from hypothesis import strategies as st
from tvm import relay
from tvm.relay.dataflow_pattern import is_op, wildcard

from partdiff.worker.engines.relay.reader import RelayReader

_RANDOM = np.random.default_rng(0)
COMPILER = "dump_npu"
NAMES = ["x", "in:0", "a/b.1", "input 1", "f(x), g;h", "x_данные", "a / b", "x.0"]


def weights(*shape):
    return relay.const(_RANDOM.random(shape, "float32"))


def conv(x, kernel=3, **attrs):
    attrs = {"channels": 4, "kernel_size": (kernel,) * 2, "padding": (kernel // 2,) * 2, **attrs}
    return relay.nn.conv2d(x, weights(4, 4 // attrs.get("groups", 1), kernel, kernel), **attrs)


def _channels_last(x, y):
    x = relay.layout_transform(x, "NCHW", "NHWC")
    x = relay.nn.conv2d(x, weights(1, 1, 4, 4), data_layout="NHWC", kernel_layout="HWIO")
    return relay.transpose(x, (0, 3, 1, 2))


def _swap_halves(x, y):
    first, second = relay.split(x, 2, axis=1)
    return relay.concatenate([second, first], axis=1)


def _dense(x, y):
    x = relay.nn.dense(relay.nn.batch_flatten(x), weights(144, 144), units=144)
    return relay.reshape(relay.nn.softmax(x), (0, -1, 6, 6))


def _swish(x, y):
    x = conv(x, 1)
    return x * relay.sigmoid(x)


# Each takes two tensors of shape (1, 4, 6, 6) and gives a third.
STEPS = [
    lambda x, y: conv(x),
    lambda x, y: conv(x, groups=4),
    lambda x, y: relay.nn.relu(relay.nn.bias_add(conv(x, 1), weights(4))),
    lambda x, y: relay.nn.batch_norm(x, *(weights(4) for _ in range(4)), epsilon=0.001)[0],
    lambda x, y: relay.nn.max_pool2d(x, (3, 3), padding=(1, 1)),
    lambda x, y: relay.nn.upsampling(relay.nn.avg_pool2d(x, (2, 2), (2, 2), ceil_mode=True), 2, 2),
    lambda x, y: conv(relay.nn.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), padding=(0, 0)),
    lambda x, y: relay.nn.relu(x),
    lambda x, y: x + y,
    lambda x, y: x * relay.const(-2.5e-7),
    lambda x, y: x * relay.mean(y, [2, 3], keepdims=True),
    lambda x, y: x - relay.nn.global_avg_pool2d(y),
    lambda x, y: relay.clip(x, 0, float("inf")),
    lambda x, y: relay.cast(relay.cast(x, "int64") + relay.const(3, "int64"), "float32"),
    lambda x, y: relay.strided_slice(relay.concatenate([x, y], 1), [0, 2], [1, 6]),
    lambda x, y: relay.squeeze(relay.expand_dims(x, -1), [4]),
    _channels_last,
    _swap_halves,
    _dense,
    _swish,
]
OFFLOADABLE = ["nn.conv2d", "nn.relu", "add", "multiply", "concatenate", "nn.batch_norm", "split"]
_offloaded = set()
for _op in OFFLOADABLE:
    tvm.ir.register_op_attr(_op, f"target.{COMPILER}", lambda call: call.op.name in _offloaded)

_CONV = is_op("nn.conv2d")(wildcard(), wildcard())
PATTERNS = [
    (f"{COMPILER}.conv_bias_relu", is_op("nn.relu")(is_op("nn.bias_add")(_CONV, wildcard()))),
    (f"{COMPILER}.conv_sigmoid", is_op("sigmoid")(_CONV)),
    (f"{COMPILER}.pool", is_op("nn.max_pool2d")(wildcard())),
]


def typed(expr):
    return relay.transform.InferType()(tvm.IRModule.from_expr(expr))


def partition(module, offloaded, patterns=(), stages=4):
    _offloaded.clear()
    _offloaded.update(offloaded)
    passes = [
        relay.transform.MergeComposite(patterns),
        relay.transform.AnnotateTarget(COMPILER),
        relay.transform.MergeCompilerRegions(),
        relay.transform.PartitionGraph(),
    ]
    return tvm.transform.Sequential([*passes[:stages], relay.transform.InferType()])(module)


def live_graph(module):
    """What the worker reads from the module itself."""
    return RelayReader({}, {}).read(module).graph


@st.composite
def networks(draw, steps=STEPS):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=2, unique=True))
    values = [relay.var(name, shape=(1, 4, 6, 6)) for name in names]
    for step in draw(st.lists(st.sampled_from(steps), min_size=3, max_size=9)):
        value = step(values[-1], draw(st.sampled_from(values)))
        if isinstance(value, relay.Call) and draw(st.booleans()):
            source = relay.SourceName(f"block:{len(values)}/op;fused")
            value = relay.Call(
                value.op, value.args, value.attrs, span=relay.Span(source, 0, 0, 0, 0)
            )
        values.append(value)
    return typed(relay.Tuple(values[-2:]) if draw(st.booleans()) else values[-1])


@st.composite
def partitioned_modules(draw):
    offloaded = draw(st.sets(st.sampled_from(OFFLOADABLE), min_size=2))
    patterns = PATTERNS[: draw(st.integers(0, len(PATTERNS)))]
    return partition(draw(networks()), offloaded, patterns, draw(st.sampled_from([4, 4, 4, 3, 1])))
