"""Constant folding that computes with numpy where TVM would compile a kernel for each call."""

from __future__ import annotations

import contextlib
from typing import Any, Dict, List, Optional, Tuple

import numpy as np
import tvm
from tvm import relay

from partdiff.worker.engines.relay.speedups import kernels
from partdiff.worker.engines.relay.speedups.dataflow import (
    Remembered,
    UnknownError,
    in_place_of,
    is_sealed,
    sole_function,
    with_main,
    with_operands,
)
from partdiff.worker.engines.relay.values import address, attributes, items, tensors, view
from partdiff.worker.process.patches import Patch

NAME = "constants are folded with numpy"

_FOLD = Patch("tvm.relay.transform._ffi_api:FoldConstant", "fold constants with numpy")
_FOLD_SCALE = Patch("tvm.relay.transform._ffi_api:FoldScaleAxis", "fold its constants with numpy")
_FOLD_SCALES = Patch(
    "tvm.relay.transform.fake_quantization_to_integer:fold_constant",
    "multiply the scales of integer layers with numpy",
)
_SMALL = 4096
_LEFT_TO_TVM = ("on_device", "device_copy", "vm.shape_of", "ndarray_size")


def install() -> None:
    stock_fold, stock_fold_scale_axis = _FOLD.current(), _FOLD_SCALE.current()

    def fold_constant(fold_qnn: bool) -> Any:
        stock = stock_fold(fold_qnn)
        return in_place_of(stock, lambda module: stock(_folded(module, bool(fold_qnn))))

    def fold_scale_axis() -> Any:
        stock = stock_fold_scale_axis()  # its last pass is a FoldConstant that C++ made
        passes = [*items(stock.passes)[:-1], fold_constant(False)]
        return tvm.transform.Sequential(passes, int(stock.info.opt_level), str(stock.info.name))

    def fold_scales(expr: Any) -> Any:
        with contextlib.suppress(UnknownError):
            expr = Folder(compiles=False)(expr)
        return stock_fold_scales(expr)

    stock_fold_scales = _FOLD_SCALES.current()
    _FOLD_SCALES.apply(fold_scales)
    _FOLD.apply(fold_constant)
    _FOLD_SCALE.apply(fold_scale_axis)


class Folder(Remembered[Any]):
    """What TVM's `FoldConstantExpr` makes of an expression."""

    def __init__(self, compiles: bool = True, folds_qnn: bool = False) -> None:
        """`compiles` lets TVM evaluate the calls that numpy cannot, rather than giving up."""
        super().__init__()
        self._compiles, self._folds_qnn = compiles, folds_qnn
        self._results: Dict[int, List[Tuple[Any, Any]]] = {}
        """Of the small calls that TVM has evaluated, by their hash. Repeated blocks ask again."""

    def parts(self, expr: Any) -> List[Any]:
        """Composites are entered, since a backend's `optimize` hook folds inside them."""
        if isinstance(expr, relay.Function) and not is_sealed(expr):
            return [expr.body]
        return [expr.op, *items(expr.args)] if _calls_function(expr) else super().parts(expr)

    def evaluate(self, expr: Any, parts: List[Any], values: List[Any]) -> Any:
        if not parts:
            return expr
        if isinstance(expr, relay.Function):
            return relay.function.FunctionWithFields(expr, None, values[0])
        if _calls_function(expr):
            return relay.expr.CallWithFields(expr, values[0], values[1:])
        if isinstance(expr, relay.TupleGetItem) and isinstance(values[0], relay.Tuple):
            return values[0].fields[expr.index]
        if isinstance(expr, relay.Call):
            op = str(expr.op.name)
            if op in _LEFT_TO_TVM:
                raise UnknownError
            if op == "shape_of":
                shape = _shape_of(expr, parts[0], values[0])
                if shape is not None:
                    return shape
            elif all(map(_is_constant, values)):
                is_kept = op.startswith("qnn.") and not self._folds_qnn
                computed = None if is_kept else _computed(op, expr, values)
                return self._compiled(expr, values) if computed is None else computed
        same = all(address(part) == address(value) for part, value in zip(parts, values))
        return expr if same else with_operands(expr, values)

    def _compiled(self, call: Any, values: List[Any]) -> Any:
        if not self._compiles:
            raise UnknownError
        call = with_operands(call, values)
        is_small = all(
            isinstance(v, relay.Constant) and view(v.data).size <= _SMALL for v in values
        )
        alike = self._results.setdefault(tvm.ir.structural_hash(call), []) if is_small else []
        for earlier, result in alike:
            if tvm.ir.structural_equal(earlier, call):
                return relay.Constant(result.data.copyto(tvm.cpu()))
        try:
            result = relay.transform.FoldConstantExpr(call, tvm.IRModule())
        except Exception as error:  # the stock path is to raise it
            raise UnknownError from error
        if isinstance(result, relay.Constant):
            alike.append((call, result))
        return result


def _folded(module: Any, folds_qnn: bool) -> Any:
    """TVM's own pass runs next, and does whatever is left."""
    with contextlib.suppress(UnknownError):
        function = sole_function(module)
        body = Folder(folds_qnn=folds_qnn)(function.body)
        return with_main(module, relay.function.FunctionWithFields(function, None, body))
    return module


def _calls_function(expr: Any) -> bool:
    return isinstance(expr, relay.Call) and isinstance(expr.op, relay.Function)


def _is_constant(expr: Any) -> bool:
    if isinstance(expr, relay.Tuple):
        return all(map(_is_constant, items(expr.fields)))
    return isinstance(expr, relay.Constant)


def _computed(op: str, call: Any, values: List[Any]) -> Optional[Any]:
    joins = op == "concatenate" and isinstance(values[0], relay.Tuple)
    constants = items(values[0].fields) if joins else values
    if op not in kernels.KERNELS or joins != (op == "concatenate"):
        return None
    if not all(isinstance(constant, relay.Constant) for constant in constants):
        return None
    arrays = [constant.data for constant in constants]
    if not all(array.dtype in kernels.DTYPES for array in arrays):
        return None
    result = kernels.run(op, attributes(call.attrs), list(map(view, arrays)))
    return None if result is None else _constant(result)


def _shape_of(call: Any, operand: Any, folded: Any) -> Optional[Any]:
    """TVM goes by what it knew of the operand before it folded it."""
    if isinstance(operand, relay.Constant):
        shape = operand.data.shape
    elif operand._checked_type_ is not None:
        shape = tensors(operand._checked_type_)[0].shape
    else:
        shape = (None,)
    if None in shape:
        if isinstance(folded, relay.Constant) or isinstance(operand, relay.TupleGetItem):
            raise UnknownError  # folding twice could go further than folding once
        return None
    if not shape or max(shape) >= 1 << 31 or call.attrs.dtype not in ("int32", "int64"):
        raise UnknownError
    return _constant(np.array(shape, call.attrs.dtype))


def _constant(array: Any) -> Any:
    if array.dtype.name == "bool":  # numpy gets no view of these
        return relay.Constant(tvm.nd.array(array))
    data = tvm.nd.empty(array.shape, array.dtype.name)
    np.copyto(view(data), array)
    return relay.Constant(data)
