"""Folds constants with numpy where that gives the same bits. `--stock` leaves this out.

TVM compiles a kernel for each call that it folds, in every trial.
"""

from __future__ import annotations

from typing import Any, Dict, Optional

import numpy as np
import tvm
from tvm import relax

from partdiff.snapshot import Node, ops
from partdiff.worker.engines.relax.values import address, attributes, plain, tensor_of, tensor_type
from partdiff.worker.numerics import numpy_kernels
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.process.journal import Journal
from partdiff.worker.process.patches import Patch

TESTED_WITH = "0.27.0.post1"

_FOLD = Patch("tvm.relax.transform._ffi_api:FoldConstant", "fold constants with numpy")
_EXACT = ("reshape", "permute_dims", "take", "strided_slice", "where", "less", "add", "dequantize")
_DTYPES = ("float32", "int8", "uint8", "int32", "int64", "bool")
_EXACT_IN_FLOAT32 = 1 << 23


def install(journal: Journal) -> None:
    if tvm.__version__ != TESTED_WITH:
        return
    stock_fold = _FOLD.current()

    def fold_constant() -> Any:
        stock = stock_fold()
        return tvm.transform.module_pass(
            lambda module, _: stock(_folded(module)),
            opt_level=int(stock.info.opt_level),
            name=str(stock.info.name),
        )

    _FOLD.apply(fold_constant)
    journal.applied("speed-up: constants are folded with numpy")


def _folded(module: Any) -> Any:
    """TVM's own pass runs next, and does whatever is left."""
    if "main" not in module or not isinstance(module["main"], relax.Function):
        return module
    main = module["main"]
    known: Dict[int, Array] = {}

    def rebound(binding: Any) -> Any:
        is_plain = isinstance(binding, relax.VarBinding) and isinstance(binding.value, relax.Call)
        array = _computed(binding.value, known) if is_plain else None
        if array is None:
            return binding
        known[address(binding.var)] = array
        return relax.VarBinding(binding.var, relax.const(array, array.dtype.name))

    blocks = [
        relax.DataflowBlock(list(map(rebound, block.bindings)))
        if isinstance(block, relax.DataflowBlock)
        else block
        for block in main.body.blocks
    ]
    if not known:
        return module
    body = relax.SeqExpr(blocks, main.body.body)
    module = module.clone()
    module["main"] = relax.Function(main.params, body, main.ret_ty, main.is_pure, main.attrs)
    return relax.transform.Normalize()(module)


def _computed(call: Any, known: Dict[int, Array]) -> Optional[Array]:
    name = str(call.op.name) if isinstance(call.op, tvm.ir.Op) else ""
    if name == "relax.shape_to_tensor":
        return _whole_numbers(call.args[0].ty.values)
    if ops.bare(name) not in _EXACT:
        return None
    arrays = []
    for operand in call.args:
        array = _value(operand, known)
        if array is None:
            return None
        arrays.append(array)
    result = tensor_type(call.ty)
    if result.dtype not in _DTYPES or None in result.shape:
        return None
    # TVM rounds a large integer to float32 before it scales it.
    if name == "relax.dequantize" and not all(map(_is_small, arrays)):
        return None
    node = Node(0, name, outputs=[result], attrs=attributes(call.attrs))
    results = numpy_kernels.run(node, arrays)
    return results[0] if results else None


def _value(operand: Any, known: Dict[int, Array]) -> Optional[Array]:
    if isinstance(operand, (relax.ShapeExpr, relax.Tuple)):
        return _whole_numbers(operand)
    tensor = tensor_of(operand)
    if tensor is None:
        return known.get(address(operand))
    return np.from_dlpack(tensor) if str(tensor.dtype) in _DTYPES else None


def _whole_numbers(expressions: Any) -> Optional[Array]:
    numbers = plain(expressions)
    are_known = bool(numbers) and all(type(each) is int for each in numbers)
    return np.array(numbers, "int64") if are_known else None


def _is_small(array: Array) -> bool:
    return max(float(array.max(initial=0)), -float(array.min(initial=0))) < _EXACT_IN_FLOAT32
