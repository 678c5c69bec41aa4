"""A user's backend for Relax, which folds calls on constants of its own and saves the results."""

from pathlib import Path

import numpy as np
from tvm import relax
from tvm.relax import op


def run(mod, folder):
    generator = np.random.default_rng(0)
    floats = relax.const(generator.normal(size=(2, 3, 4)).astype("float32"))
    small = relax.const(generator.integers(-128, 128, (4, 50), "int8"))
    large = relax.const(generator.integers(1 << 25, 1 << 30, (4, 50), "int32"))
    scales = relax.const(generator.random(4, "float32"))
    indices = relax.const([-1, 2], "int64")
    builder = relax.BlockBuilder()
    with builder.function("main", []):
        with builder.dataflow():
            emit, zero = builder.emit, relax.const(0, "int64")
            shape = emit(op.shape_to_tensor(emit(op.shape_of(floats))))
            size = emit(op.take(shape, relax.const(2, "int64"), axis=0))
            within = emit(op.where(emit(op.less(indices, zero)), emit(indices + size), indices))
            calls = [
                op.permute_dims(floats, [1, -1, 0]),
                op.permute_dims(floats),
                op.reshape(emit(floats + floats), (4, -1)),
                op.strided_slice(floats, [2, 0], [1, -1], [99, 2], [2, 1]),
                op.strided_slice(floats, [2], [3], [0], [-1]),
                op.take(floats, within, axis=-1),
                op.less(floats, emit(op.exp(floats))),
                op.dequantize(small, scales, relax.const([1, -7, 0, 3], "int8"), axis=0),
                op.dequantize(large, scales, relax.const([0] * 4, "int32"), axis=0),
            ]
            results = builder.emit_output(relax.Tuple(calls))
        builder.emit_func_output(results)
    main = relax.transform.FoldConstant()(builder.get())["main"]
    constants = main.body.blocks[0].bindings[-1].value.fields
    np.savez(Path(folder, "folded"), *(each.value.numpy() for each in constants))
    return mod
