"""Small NHWC networks written in Relay, and what the model of PyXIR makes of them."""

import numpy as np
import tvm
from tvm import relay

from partdiff import catalog
from partdiff.engines.relay.backends import DEFAULT_DPU
from partdiff.worker.dpu.decision import decide
from partdiff.worker.dpu.targets import find_target
from partdiff.worker.engines.relay.reader import RelayReader


def ones(*shape):
    return relay.const(np.ones(shape, "float32"))


def channels(x):
    return relay.transform.InferTypeLocal(x).concrete_shape[-1]


def image(size=16, depth=4, batch=1):
    return relay.var("x", shape=(batch, size, size, depth))


def conv(x, out=4, kernel=3, depthwise=False, **attrs):
    depth = channels(x)
    attrs = {"padding": kernel // 2, "data_layout": "NHWC", "kernel_size": (kernel,) * 2, **attrs}
    if depthwise:
        weight = ones(kernel, kernel, depth, 1)
        return relay.nn.conv2d(
            x, weight, groups=depth, channels=depth, kernel_layout="HWOI", **attrs
        )
    return relay.nn.conv2d(x, ones(kernel, kernel, depth, out), kernel_layout="HWIO", **attrs)


def biased(x):
    return x + ones(1, 1, 1, channels(x))


def normed(x):
    return relay.nn.batch_norm(x, *(ones(channels(x)) for _ in range(4)), axis=3)[0]


def module(body):
    return relay.transform.InferType()(tvm.IRModule.from_expr(body))


def verdicts(body, dpu=DEFAULT_DPU, version="0.3.5"):
    """(operator, verdict) for each call that stays on the host."""
    graph = RelayReader({}, {}).read(module(body)).graph
    decision = decide(graph, find_target(dpu, version))
    for node, verdict in decision.verdicts.items():
        verdict.remedies = catalog.steps_against("relay", graph, graph.nodes[node], verdict)
    return [(graph.nodes[node].op, verdict) for node, verdict in decision.verdicts.items()]
