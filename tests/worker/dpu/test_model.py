"""Limits and failures that the recorded results do not reach."""

import pytest
from tvm import relay
from worker.dpu.nets import biased, conv, image, normed, ones, verdicts

from partdiff.worker.dpu.layers import PyxirError

ZCU104, ZCU102, ADF8H = "DPUCZDX8G-zcu104", "DPUCZDX8G-zcu102", "DPUCADF8H"


def pooled(kind, *window):
    return getattr(relay.nn, f"{kind}_pool2d")(conv(image()), window, layout="NHWC")


def padded(side):
    widths = [(0, 0), (side, side), (side, side), (0, 0)]
    return conv(relay.nn.pad(conv(image()), widths), padding=0)


def upsampled(depth):
    return relay.nn.upsampling(conv(image(2), depth, 1), 16, 16, "NHWC")


def leaky_maximum():
    x = biased(conv(image()))
    return relay.maximum(x * relay.const(0.1), x)


LIMITS = {
    "stride": (lambda: conv(image(), strides=5), ZCU104, ZCU102, "strides", "[5, 5]", "1 to 4"),
    "odd stride": (
        lambda: conv(image(), strides=3),
        ZCU102,
        ADF8H,
        "strides",
        "[3, 3]",
        "1, 2, 4 or 8",
    ),
    "area": (
        lambda: conv(image(), kernel=9),
        ZCU104,
        "DPUCVDX8G",
        "kernel_size",
        "81",
        "at most 64",
    ),
    "groups": (
        lambda: conv(image(), depthwise=True),
        "DPUCAHX8H-u50",
        "DPUCAHX8H-u280",
        "groups",
        "4",
        "1",
    ),
    "channels": (
        lambda: conv(image(), 3000, 1),
        "DPUCZDX8G-som",
        "DPUCZDX8G-ultra96",
        "shape",
        "3000",
        "1 to 2560",
    ),
    "bank": (
        lambda: conv(image(4, 2048), depthwise=True),
        ZCU104,
        "DPUCVDX8H-dwc",
        "kernel_size",
        "288",
        "at most 256",
    ),
    "pool": (
        lambda: pooled("max", 4, 4),
        ZCU104,
        "DPUCAHX8L",
        "pool_size",
        "[4, 4]",
        "2, 3, 5, 7 or 8",
    ),
    "oblong": (lambda: pooled("avg", 2, 3), ZCU102, ZCU104, "pool_size", "[2, 3]", "a square"),
    "pad": (lambda: padded(3), ZCU104, ZCU102, "pad_width", "[3, 3]", "0 to 2"),
    "upsampling": (
        lambda: upsampled(2048),
        ZCU104,
        "DPUCAHX8H-u50lv",
        "shape",
        "4096",
        "at most 2048",
    ),
}


@pytest.mark.parametrize("case", LIMITS)
def test_one_dpu_takes_what_another_refuses(case):
    build, takes, refuses, *facts = LIMITS[case]
    assert verdicts(build(), takes) == []
    (said,) = [verdict for _, verdict in verdicts(build(), refuses) if verdict.outcome == "refused"]
    assert [said.subject, said.observed, said.required] == facts


def test_only_some_dpus_see_a_leaky_relu_in_a_maximum():
    assert verdicts(leaky_maximum(), "DPUCZDX8G-kv260") == []
    ((op, said),) = verdicts(leaky_maximum(), "DPUCAHX8L")
    assert (op, said.outcome) == ("maximum", "no-rule")
    assert said.remedies == ["step:maximum-as-leaky-relu"]


def test_a_batch_norm_lets_relu6_follow_a_bias():
    ((_, said),) = verdicts(relay.clip(biased(conv(image())), 0, 6))
    assert (said.subject, said.observed) == ("producer", "add")
    assert said.remedies == ["step:restore-batch-norm"]
    assert verdicts(relay.clip(normed(biased(conv(image()))), 0, 6)) == []


def test_a_scalar_is_a_bias_once_pyxir_has_lost_the_batch_dimension():
    def host(activation):
        body = activation(conv(image())) + relay.const(1.0)
        return dict(verdicts(body))["add"].outcome

    assert (host(relay.sigmoid), host(relay.tanh)) == ("refused", "accepted")


def deconvolution(out, padding=0):
    x = relay.var("x", shape=(1, 4, 8, 8))
    return relay.nn.conv2d_transpose(x, ones(4, out, 3, 3), 2 * [2], padding, channels=out)


def directly_twice(combine):
    x = conv(image())
    return combine(x, relay.sigmoid(x))


FAILURES = {
    "channels": (lambda: deconvolution(6), AssertionError, "as many outputs"),
    "padding": (lambda: deconvolution(4, 1), NotImplementedError, "SAME"),
    "twice": (lambda: directly_twice(relay.subtract), ValueError, "twice"),
    "prelu": (lambda: relay.nn.prelu(image(), ones(4), 3), AssertionError, "nn.prelu"),
    "scalar": (lambda: conv(relay.maximum(image(), relay.const(0.0))), IndexError, "fewer"),
    "symbolic": (lambda: relay.nn.relu(image(batch=relay.Any())), AttributeError, "symbolic"),
    "batch": (lambda: relay.reshape(image(batch=2), (2, 1024)), AssertionError, "batch above 1"),
}


@pytest.mark.parametrize("case", FAILURES)
def test_a_construct_that_makes_pyxir_raise_is_named(case):
    build, kind, words = FAILURES[case]
    with pytest.raises(PyxirError, match=words) as raised:
        verdicts(build())
    assert raised.value.kind is kind


def test_an_add_may_read_a_convolution_twice():
    assert dict(verdicts(directly_twice(relay.add)))["sigmoid"].outcome == "no-rule"


def test_only_the_old_release_fails_on_a_bias_on_the_left():
    body = ones(4) + conv(image())
    assert verdicts(body) == []
    with pytest.raises(PyxirError, match="Swap the operands"):
        verdicts(body, version="0.3.1")


def test_only_the_old_release_fails_on_a_skip_around_an_nhwc_deconvolution():
    skip = biased(conv(image()))
    small = biased(conv(skip, strides=2))
    large = relay.nn.conv2d_transpose(small, ones(4, 4, 2, 2), (2, 2), data_layout="NHWC")
    body = relay.concatenate([skip, large], 3)
    assert verdicts(body) == []
    with pytest.raises(PyxirError, match=r"\[-1, 16, 16, 4\] and \[-1, 16, 8, 4\]") as raised:
        verdicts(body, version="0.3.1")
    assert raised.value.kind is AssertionError
