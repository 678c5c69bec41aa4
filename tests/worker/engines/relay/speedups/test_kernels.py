"""numpy's folding against TVM's own, bit for bit."""

import numpy as np
import pytest
import tvm
from tvm import relay

from partdiff.worker.engines.relay.speedups import kernels
from partdiff.worker.engines.relay.speedups.dataflow import UnknownError
from partdiff.worker.engines.relay.speedups.folding import Folder

EDGES = [0.0, -0.0, 1.0, -1.0, 1e-3, 3e5]


def const(values, dtype="float32"):
    return relay.const(np.array(values, dtype), dtype)


def noise(*shape, dtype="float32", positive=False):
    values = np.random.default_rng(shape).standard_normal(shape) * 100
    if positive:
        return const(np.abs(values), dtype)
    values.flat[: len(EDGES)] = EDGES[: values.size]
    return const(values, dtype)


def typed(expr):
    return relay.transform.InferType()(tvm.IRModule.from_expr(expr))["main"].body


BLOCK = noise(2, 3, 4, 5)
SIZES = const([7, -2, 300, 4], "int64")
BY_NUMPY = {
    "add": relay.add(BLOCK, noise(4, 1)),
    "add zero": relay.add(BLOCK, const(0)),
    "add integers": relay.add(SIZES, const(5, "int64")),
    "subtract": relay.subtract(const(0), BLOCK),
    "multiply": relay.multiply(noise(257), noise(3, 257)),
    "multiply by zero": relay.multiply(BLOCK, const(0)),
    "divide": relay.divide(noise(257), noise(3, 257, positive=True)),
    "divide by a scalar": relay.divide(noise(257), const(3)),
    "negative": relay.negative(BLOCK),
    "sqrt": relay.sqrt(noise(257, positive=True)),
    "rsqrt": relay.rsqrt(noise(257, positive=True)),
    "rsqrt of doubles": relay.rsqrt(noise(257, dtype="float64", positive=True)),
    "maximum": relay.maximum(SIZES, const([[4], [-9]], "int64")),
    "minimum": relay.minimum(SIZES, const(4, "int64")),
    "equal": relay.equal(SIZES, const(4, "int64")),
    "less": relay.less(const(-1, "int64"), const(0, "int64")),
    "where": relay.where(relay.less(SIZES, const(0, "int64")), noise(3, 4), const(-0.0)),
    "cast doubles": relay.cast(noise(257, dtype="float64"), "float32"),
    "cast large integers": relay.cast(const([2**24 + 1, 2**53 + 2**29 + 1], "int64"), "float32"),
    "cast narrower": relay.cast(SIZES, "int16"),
    "cast bytes": relay.cast(const([0, 128, 255], "uint8"), "int32"),
    "full": relay.full(const(0.02), (3, 2), "float32"),
    "zeros_like": relay.cast(relay.zeros_like(BLOCK), "int32"),
    "transpose": relay.transpose(BLOCK, [3, -2, 0, 1]),
    "transpose all": relay.transpose(BLOCK),
    "layout_transform": relay.layout_transform(BLOCK, "HWIO", "OIHW"),
    "reshape": relay.reshape(BLOCK, [4, -1, 2]),
    "reshape to a scalar": relay.reshape(const([3]), []),
    "expand_dims": relay.expand_dims(BLOCK, -2, 2),
    "squeeze": relay.squeeze(noise(1, 8, 1), [-1]),
    "squeeze all": relay.squeeze(noise(1, 8, 1)),
    "concatenate": relay.concatenate([BLOCK, noise(2, 3, 1, 5)], -2),
    "take": relay.take(BLOCK, const([[2, 0]], "int32"), axis=1),
    "take one": relay.take(SIZES, const(2, "int64"), axis=0),
    "take flat": relay.take(BLOCK, const(77, "int64")),
    "strided_slice from far before": relay.strided_slice(SIZES, [-(2**63)], [-2], [1]),
    "strided_slice": relay.strided_slice(BLOCK, [0, -2], [1, 2**31 - 1], [1, 1]),
    "strided_slice axes": relay.strided_slice(BLOCK, [1], [-1], [1], axes=[3]),
    "shape_of": typed(relay.shape_of(relay.var("x", shape=(2, 3)), "int64")),
    "chain": relay.Tuple([BLOCK, relay.transpose(BLOCK * const(2))])[1],
}
BY_TVM = {
    "exp between": relay.transpose(relay.exp(noise(3, 3) / const(1e6))),
    "half": relay.add(const([1.5], "float16"), const([0.1], "float16")),
    "not a number": relay.sqrt(const([-1])),
    "by zero": relay.divide(const([1]), const([0])),
    "maximum of floats": relay.maximum(const([0.0]), const([-0.0])),
    "overflow": relay.add(const([127], "int8"), const([1], "int8")),
    "integer division": relay.divide(SIZES, const(2, "int64")),
    "cast truncating": relay.cast(const([1.7, -1.7]), "int32"),
    "reshape copying a size": relay.reshape(BLOCK, [0, -1]),
    "blocked layout": relay.layout_transform(noise(1, 8, 2, 2), "NCHW", "NCHW4c"),
    "take clipped": relay.take(SIZES, const([9, -1], "int32"), axis=0),
    "slice backwards": relay.strided_slice(SIZES, [3], [0], [-1]),
    "split": relay.split(SIZES, 2)[1],
}


def assert_same(folded, expr):
    stock = relay.transform.FoldConstantExpr(expr, tvm.IRModule())
    assert (folded.data.shape, folded.data.dtype) == (stock.data.shape, stock.data.dtype)
    assert folded.data.numpy().tobytes() == stock.data.numpy().tobytes()


@pytest.mark.parametrize("name", BY_NUMPY)
def test_numpy_gives_the_bits_that_tvm_gives(name):
    assert_same(Folder(compiles=False)(BY_NUMPY[name]), BY_NUMPY[name])


@pytest.mark.parametrize("name", BY_TVM)
def test_what_numpy_might_do_differently_is_left_to_tvm(name):
    with pytest.raises(UnknownError):
        Folder(compiles=False)(BY_TVM[name])
    assert_same(Folder()(BY_TVM[name]), BY_TVM[name])


@pytest.mark.parametrize(
    ("dtype", "scale", "zero", "axis"),
    [
        ("int8", [0.013, 7e-5, 3.1], [3, -128, 127], 1),
        ("uint8", 0.0471, 131, -1),
        ("int32", [1e-7, 0.3, 0.011, 2.0, 9e-4], 0, -1),
    ],
)
def test_weights_are_dequantised_only_when_asked_and_as_tvm_does(dtype, scale, zero, axis):
    limits = np.iinfo(dtype)
    steps = np.random.default_rng(0).integers(limits.min, limits.max, (2, 3, 4, 5))
    expr = relay.qnn.op.dequantize(const(steps, dtype), const(scale), const(zero, "int32"), axis)
    stock = relay.transform.FoldConstantExpr(expr, tvm.IRModule(), fold_qnn=True)
    folded = Folder(compiles=False, folds_qnn=True)(expr)
    assert folded.data.numpy().tobytes() == stock.data.numpy().tobytes()
    assert isinstance(Folder()(expr), relay.Call)


def test_every_kernel_is_compared():
    assert set(kernels.KERNELS) <= {"qnn.dequantize", *(name.split()[0] for name in BY_NUMPY)}


@pytest.mark.parametrize(
    "expr",
    [
        relay.If(const(True, "bool"), BLOCK, BLOCK),
        relay.add(BLOCK, const([1, 2])),
        relay.add(BLOCK, const(1, "float64")),
        relay.shape_of(relay.transpose(BLOCK)),
    ],
    ids=["branch", "bad shapes", "bad types", "shape of what is not yet constant"],
)
def test_control_flow_and_errors_go_the_stock_way(expr):
    with pytest.raises(UnknownError):
        Folder()(expr)


def test_a_remembered_result_serves_only_the_same_bits():
    folder = Folder()
    for zero in (0.0, -0.0, 0.0):
        expr = relay.tanh(const([zero, 0.5]))
        assert_same(folder(expr), expr)
