"""The numeric check's way of running a graph, against TVM's whole compiler."""

import numpy as np
import pytest
import tvm
from tvm import relay

from partdiff.worker.relay import execute, kernel_run


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, "float32")


def network(x):
    """Tuples in and out, a shared operand, a batch norm, and calls with different attributes."""
    y = relay.nn.conv2d(x, relay.const(noise(3, 3, 4, 4)), data_layout="NHWC", kernel_layout="HWIO")
    y = relay.nn.conv2d(
        y, relay.const(noise(1, 1, 4, 1)), groups=4, data_layout="NHWC", kernel_layout="HWOI"
    )
    y = relay.nn.batch_norm(y, *[relay.const(np.abs(noise(4)))] * 4, axis=3)[0]
    left, right = relay.split(y, 2, axis=3)
    joined = relay.concatenate([relay.clip(right, 0, 1), relay.clip(left, 0, 2), left * left], 3)
    return relay.Function([x], relay.Tuple([joined, y, relay.sum(y)]))


def test_it_computes_what_relay_build_computes_in_any_kernel_layout():
    function, inputs = network(relay.var("x", shape=(1, 6, 6, 4))), [noise(1, 6, 6, 4)]
    expected = execute._built_and_run(function, inputs)
    with tvm.transform.PassContext(opt_level=3):
        convert = relay.transform.ConvertLayout({"nn.conv2d": ["NHWC", "OHWI"]})
        converted = convert(relay.transform.InferType()(tvm.IRModule.from_expr(function)))["main"]
    assert "OHWI" in str(converted)
    for each in (function, converted):
        for wanted, got in zip(expected, kernel_run.run(each, inputs), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4)


def test_a_heavy_layer_gets_a_schedule_and_the_right_result():
    x, weight, data = relay.var("x", shape=(512, 512)), noise(513, 512), noise(512, 512)
    function = relay.Function([x], relay.nn.dense(x, relay.const(weight)))
    (result,) = kernel_run.run(function, [data])
    np.testing.assert_allclose(result, data @ weight.T, atol=1e-3)


def test_a_shape_that_depends_on_data_is_refused():
    x = relay.var("x", shape=(4,))
    with pytest.raises(NotImplementedError):
        kernel_run.run(relay.Function([x], relay.argwhere(x)), [noise(4)])
