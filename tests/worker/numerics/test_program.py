"""The numpy kernels, against TVM's own."""

import math

import numpy as np
import tvm
from tvm import relay
from worker.numerics import kernel_probe
from worker.numerics.graphs import ints, noise, save

from partdiff.config import Config
from partdiff.experiments.models import open_models
from partdiff.snapshot import Node, Tensor
from partdiff.worker.numerics import numpy_kernels
from partdiff.worker.numerics.numpy_kernels import KERNELS

ONLY_RELAX = {"astype", "leakyrelu", "permute_dims", "concat", "flatten", "quantize", "dequantize"}
NOT_COMPILABLE = {"unique"}  # the generated models compare it with onnxruntime instead


def errors_of(model, **settings):
    config = Config(stock=True, plugins=[kernel_probe.__file__], cache=False, **settings)
    with open_models([model], config, needs_backend=False) as (opened,):
        errors = opened.content.session.ask(kernel_probe.AgainstTvm())
    assert isinstance(errors, dict), errors
    for name, error in errors.items():
        assert error <= (1 if name.endswith("quantize") and "deq" not in name else 1e-5), name
    return set(errors)


def every_operator():
    nn, qnn, c = relay.nn, relay.qnn, relay.const
    x, y = relay.var("x", shape=(2, 4, 6, 7)), relay.var("y", shape=(7,))
    rows, above = relay.reshape(x, (8, -1)), relay.greater(x, y)
    line, cube = relay.reshape(x, (2, 4, 42)), relay.reshape(x, (1, 2, 4, 6, 7))
    last = relay.layout_transform(x, "NCHW", "NHWC")
    binary = "add subtract multiply divide maximum minimum equal not_equal less less_equal"
    positive, bytes_ = relay.abs(x), qnn.quantize(x, c(0.05), c(3))
    weight, scales = c((noise(4, 4, 3, 3) * 99).astype("int8")), c(np.abs(noise(4)) / 99)
    sums = qnn.conv2d(bytes_, weight, c(3), c(0), c(0.05), scales, (3, 3), 4, padding=(1, 1))
    window = {"strides": (2, 1), "padding": (1, 0, 2, 1)}
    outputs = [
        *(getattr(relay, name)(x, y) for name in [*binary.split(), "greater_equal"]),
        *(
            getattr(relay, name)(x)
            for name in ["negative", "exp", "tanh", "floor", "ceil", "sigmoid", "copy", "erf"]
        ),
        *(getattr(relay, name)(positive) for name in ("log", "sqrt", "rsqrt")),
        *(getattr(relay, name)(x, (1, -1)) for name in ("sum", "mean", "max", "min")),
        *(getattr(relay, f"logical_{n}")(above, relay.logical_not(above)) for n in ("and", "or")),
        *(getattr(relay, name)(relay.log(x)) for name in ("isnan", "isinf", "isfinite")),
        relay.take(x, c(ints(5, 0, 2)), 2),
        relay.power(positive, y),
        relay.where(above, x, y),
        relay.cast(x, "int32"),
        relay.clip(x, -1, 2),
        nn.relu(relay.annotation.stop_fusion(x)),
        nn.leaky_relu(x, 0.2),
        nn.prelu(x, c(noise(4))),
        nn.bias_add(x, y, -1),
        nn.batch_norm(x, *(c(np.abs(noise(4, seed=n))) for n in range(4)), epsilon=0.1)[0],
        nn.softmax(nn.dropout(x), 2),
        relay.squeeze(relay.expand_dims(x, 1)),
        nn.batch_flatten(relay.transpose(x, (0, 2, 3, 1))),
        relay.concatenate(list(relay.split(x, [1, 3], 2))[::-1], 2),
        relay.strided_slice(x, [1, -5], [99, -1], [2, 1], axes=[2, 3]),
        nn.pad(x, [(0, 0), (1, 0), (0, 2), (1, 3)], 0.5),
        nn.conv1d(line, c(noise(3, 4, 5)), 2, (1, 2)),
        nn.conv2d(x, c(noise(6, 2, 3, 2)), groups=2, dilation=(1, 2), **window),
        nn.conv2d(x, c(noise(4, 1, 3, 3)), groups=4),
        nn.conv2d(last, c(noise(5, 3, 2, 4)), data_layout="NHWC", kernel_layout="OHWI", **window),
        nn.conv2d(last, c(noise(3, 3, 4, 2)), 1, 0, 1, 4, 8, (3, 3), "NHWC", "HWOI"),
        nn.conv3d(cube, c(noise(3, 2, 2, 3, 1)), padding=(1, 0, 0, 0, 1, 2)),
        nn.dense(rows, c(noise(5, 42))),
        nn.matmul(rows, rows, transpose_a=True),
        nn.batch_matmul(line, line),
        *(getattr(nn, f"{kind}_pool1d")(line, 3, 2) for kind in ("max", "avg")),
        *(getattr(nn, f"{kind}_pool2d")(x, (3, 2), **window) for kind in ("max", "avg")),
        *(getattr(nn, f"{kind}_pool3d")(cube, (2, 3, 2)) for kind in ("max", "avg")),
        *(getattr(nn, f"global_{kind}_pool2d")(last, "NHWC") for kind in ("max", "avg")),
        nn.avg_pool2d(last, (3, 2), layout="NHWC", count_include_pad=True, **window),
        qnn.dequantize(qnn.requantize(sums, scales, c(0), c(9.0), c(-7), 1), c(0.5), c(2)),
        qnn.dense(
            nn.batch_flatten(bytes_), nn.batch_flatten(bytes_), c(3), c(1), c(1.0), c(1.0), 2
        ),
    ]
    return tvm.IRModule.from_expr(relay.Function([x, y], relay.Tuple(outputs)))


def test_each_numpy_kernel_computes_what_relay_does():
    assert errors_of(every_operator()) == set(KERNELS) - ONLY_RELAX - NOT_COMPILABLE


def test_they_read_relax_operands_and_attributes_too(tmp_path):
    def body(g, x):
        y = g.LeakyRelu(g.conv(x, bias=[noise(4)], pads=[1, 0, 2, 1]), alpha=0.2)
        y = g.BatchNormalization(y, *(np.abs(noise(4, seed=n)) for n in range(4)))
        y = g.Pad(g.Clip(y, -1.0, 2.0), ints(0, 0, 1, 0, 0, 0, 2, 3), 0.5)
        y = g.AveragePool(y, kernel_shape=[3, 2], pads=[1, 0, 1, 1])
        y = g.Slice(g.Transpose(y, perm=[0, 2, 3, 1]), ints(1), ints(99), ints(2), ints(2))
        y = g.Concat(*g.Split(y, ints(1, 3), axis=3, results=2)[::-1], axis=3)
        step = 0.05, np.array(3, "int8")
        y = g.DequantizeLinear(g.QuantizeLinear(g.Softmax(y, axis=1), *step), *step)
        return g.Cast(g.MatMul(g.ReduceMean(y, axes=[1]), noise(4, 3)), to=11), g.Erf(x)

    checked = errors_of(save(tmp_path / "m.onnx", body), engine="relax")
    assert checked >= ONLY_RELAX - {"flatten"} | {"avg_pool2d", "strided_slice", "batch_norm"}


def test_erf_in_numpy_is_right_to_the_last_bit_but_one():
    sizes = np.concatenate([np.geomspace(1e-37, 1e37, 5000), np.linspace(0, 7, 50_000), [np.inf]])
    data = np.concatenate([sizes, -sizes, [np.nan]]).astype("float32")
    (result,) = numpy_kernels.run(Node(0, "erf", outputs=[Tensor(data.shape, "float32")]), [data])
    exact = np.array([math.erf(each) for each in data], "float32")
    np.testing.assert_array_max_ulp(result[:-1], exact[:-1], maxulp=1)
    assert np.isnan(result[-1])
    assert np.array_equal(np.signbit(result[:-1]), np.signbit(exact[:-1]))
