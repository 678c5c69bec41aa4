"""What the verdicts of TVM's own backends say, in terms of the model."""
# ruff: noqa: E501

import numpy as np
import pytest
import tvm
from tvm import relay

import partdiff


def ones(*shape, dtype="float32"):
    return relay.const(np.ones(shape, dtype), dtype)


def host(body, backend, shape=(1, 4, 8, 8), dtype="float32", **keywords):
    """The last host node of each operator."""
    module = tvm.IRModule.from_expr(body(relay.var("x", shape=shape, dtype=dtype)))
    graph = partdiff.take_snapshot(module, backend=backend, **keywords).partitioned
    return {node.op: node for node in graph.nodes if node.attempts}


def conv(x, weights=(4, 4, 3, 3), **attrs):
    return relay.nn.conv2d(x, ones(*weights), kernel_size=weights[2:], channels=weights[0], **attrs)


def integer_conv(x, scales=()):
    zero, one = relay.const(0), relay.const(1.0)
    layouts = {"data_layout": "NHWC", "kernel_layout": "HWIO"}
    weights = ones(3, 3, 8, 4, dtype="int8")
    y = relay.qnn.op.conv2d(x, weights, zero, zero, one, ones(*scales), (3, 3), 4, **layouts)
    y = relay.nn.bias_add(y, ones(4, dtype="int32"), axis=3)
    y = relay.qnn.op.requantize(y, ones(*scales), zero, one, zero, axis=3, out_dtype="int8")
    return relay.clip(y, -128, 127)


def qdq(x):
    return relay.qnn.op.dequantize(
        relay.qnn.op.quantize(x, relay.const(0.5), relay.const(0)), relay.const(0.5), relay.const(0)
    )


@pytest.mark.parametrize(
    ("backend", "body", "op", "concept", "reason"),
    [
        ("clml", lambda x: x / relay.const(3.0), "divide", "scalar-operand", "the divisor is a scalar"),
        ("clml", lambda x: x * ones(4, 1, 1), "multiply", "broadcast", "[1, 4, 8, 8] and [4, 1, 1]"),
        ("clml", lambda x: conv(x, (4, 2, 3, 3), groups=2), "nn.conv2d", "grouped", "has 2 groups"),
        ("cudnn", lambda x: conv(x, padding=(0, 0, 1, 1)), "nn.conv2d", "padding", "uneven"),
        ("bnns", lambda x: relay.nn.conv2d(x, x), "nn.conv2d", "not-constant", "the weights are not"),
        ("tensorrt", lambda x: relay.reshape(x, (4, 64)), "reshape", "batch-dimension", "the batch dimension changes from 1 to 4"),
        ("tensorrt", lambda x: relay.transpose(x, (1, 0, 2, 3)), "transpose", "batch-dimension", "the batch dimension moves"),
        ("tensorrt", lambda x: relay.nn.softmax(x, axis=0), "nn.softmax", "batch-dimension", "the axis is 0"),
        ("tensorrt", lambda x: relay.exp(x.astype("float64")), "exp", "dtype", "the input is float64"),
        ("dnnl", lambda x: relay.nn.relu(relay.sin(conv(x))), "nn.relu", "no-heavy-compute", "no heavy compute"),
        ("arm_compute_lib", lambda x: conv(qdq(x)), "qnn.quantize", "quantised", "integer layers"),
    ],
)  # fmt: skip
def test_the_reason_names_the_concept(backend, body, op, concept, reason):
    verdict = host(body, backend)[op].attempts[0]
    assert verdict.concept == concept and reason in verdict.reason and verdict.help


def test_per_channel_scales_and_the_setting_that_avoids_them():
    nodes = host(lambda x: integer_conv(x, (4,)), "arm_compute_lib", dtype="int8")
    verdict = nodes["qnn.conv2d"].attempts[0]
    assert verdict.reason == "the weights' scales are per-channel, and the backend needs per-tensor"
    assert "per_channel=False" in verdict.help and "shape" in verdict.condition


@pytest.mark.parametrize("backend", ["vitis_ai", "bnns", "tensorrt"])
def test_a_float_backend_says_one_thing_of_an_integer_model(backend):
    nodes = host(integer_conv, backend, dtype="int8")
    assert {"qnn.conv2d", "clip"} <= set(nodes)
    assert len({(v.concept, v.reason) for node in nodes.values() for v in node.attempts}) == 1
    assert nodes["clip"].attempts[0].concept == "quantised"


def test_all_refusals_of_a_check_at_once():
    def body(x):
        return conv(x, (4, 2, 3, 3), groups=2)

    node = host(body, "arm_compute_lib", shape=(2, 4, 8, 8))["nn.conv2d"]
    assert [verdict.reason for verdict in node.attempts] == ["data_layout is NCHW, needs NHWC"]
    assert [verdict.concept for verdict in node.further] == ["batch-dimension", "grouped"]


def test_a_kernel_size_read_under_the_wrong_layout_is_no_refusal():
    node = host(lambda x: conv(x, (4, 1, 3, 3), groups=4), "arm_compute_lib")["nn.conv2d"]
    assert node.attempts[0].concept == "layout" and node.further == []


def test_all_limits_of_the_dpu_at_once():
    def body(x):
        return relay.nn.max_pool2d(conv(x), (9, 9), strides=(9, 9))

    node = host(body, "vitis_ai", shape=(1, 4, 32, 32))["nn.max_pool2d"]
    assert [verdict.subject for verdict in (*node.attempts, *node.further)] == [
        "pool_size",
        "strides",
    ]


def test_all_limits_of_a_rules_file_at_once(tmp_path):
    rules = tmp_path / "npu.toml"
    rules.write_text(
        'name = "npu"\n[ops."nn.conv2d".attrs]\nstrides = { max = 1 }\ndilation = { max = 1 }\n'
    )
    node = host(lambda x: conv(x, strides=(2, 2), dilation=(2, 2)), str(rules))["nn.conv2d"]
    assert {v.subject for v in (node.attempts[0], *node.further)} == {"strides", "dilation"}


def test_a_pattern_whose_rest_is_missing_is_not_nearest():
    [verdict] = host(lambda x: conv(x) * ones(4, 1, 1), "bnns")["multiply"].attempts
    assert (verdict.outcome, verdict.rule) == ("no-rule", "")
    assert verdict.reason == "the backend has no rule for multiply on its own"


def test_a_bias_that_was_not_folded_is_named():
    def body(x):
        y = relay.nn.conv2d(x, ones(3, 3, 8, 4), data_layout="NHWC", kernel_layout="HWIO")
        return relay.nn.relu(y + relay.squeeze(ones(1, 4)))

    [verdict] = host(body, "arm_compute_lib")["nn.relu"].attempts
    assert "a squeeze of constants that was not folded" in verdict.reason
    assert "FoldConstant" in verdict.help
