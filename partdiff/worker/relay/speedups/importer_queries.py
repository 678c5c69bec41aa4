"""Answers the importers' questions about types and values without going over the graph again.

For each node, TVM's importers infer types and fold constants over all that comes before it.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import Any, Callable, Dict, Iterator, List, Tuple

import tvm
from tvm import relay
from tvm.relay.frontend import common

from partdiff.worker.relay.speedups.dataflow import Remembered, UnknownError, with_operands
from partdiff.worker.relay.speedups.folding import Folder
from partdiff.worker.relay.values import tensors

NAME = "the importer's type inference and constant folding are remembered"

_ASKERS = ("common", "onnx", "tensorflow", "tensorflow_ops", "tflite")


class Typer(Remembered[Any]):
    """A variable of each expression's type. Only static types, which no consumer can refine."""

    def evaluate(self, expr: Any, parts: List[Any], values: List[Any]) -> Any:
        if isinstance(expr, relay.Var):
            kind = expr.type_annotation
        elif isinstance(expr, relay.Constant):
            data = expr.data
            kind = relay.TensorType(data.shape, data.dtype)
        else:
            # TVM writes the type into the expression, so it is given one that nobody else holds.
            alone = with_operands(expr, values) if parts else _copy(expr)
            try:
                kind = relay.transform.InferTypeLocal(alone)
            except Exception as error:  # the stock path is to raise it
                raise UnknownError from error
        if any(not each.dtype or None in each.shape for each in tensors(kind)):
            raise UnknownError
        return relay.Var("operand", kind)


class Typed:
    """Stands for a typed copy of an expression, which is only made if more is asked of it."""

    def __init__(self, checked_type: Any, whole: Callable[[], Any]) -> None:
        self.checked_type = checked_type
        self._whole = whole

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole(), name)


@contextlib.contextmanager
def answering() -> Iterator[None]:
    answers = _answers()
    replaced: List[Tuple[Any, str, Any]] = []
    for module in (common._SpanFiller, *(getattr(relay.frontend, name) for name in _ASKERS)):
        for name, value in list(vars(module).items()):
            if id(value) in answers:
                replaced.append((module, name, value))
                setattr(module, name, answers[id(value)])
    try:
        yield
    finally:
        for module, name, value in replaced:
            setattr(module, name, value)


def _answers() -> Dict[int, Callable[..., Any]]:
    """A replacement for each stock function, by its identity."""
    typer, folder = Typer(), Folder()
    stock_type, stock_fold, stock_value = (
        common.infer_type,
        common.fold_constant,
        common.infer_value,
    )
    stock_fill, converters = common._SpanFiller.visit, relay.frontend.onnx._get_convert_map
    stock_onnx = relay.frontend.onnx.from_onnx

    def infer_type(node: Any, mod: Any = None) -> Any:
        whole = functools.partial(stock_type, node, mod)
        with contextlib.suppress(UnknownError):
            return Typed(typer(_expression(node)).type_annotation, whole)
        return whole()

    def fold_constant(node: Any, mod: Any = None) -> Any:
        with contextlib.suppress(UnknownError):
            return folder(_expression(node))
        return stock_fold(node, mod)

    def infer_value(input_val: Any, params: Any, mod: Any = None) -> Any:
        with contextlib.suppress(UnknownError):
            return _value(_expression(input_val), params)
        return stock_value(input_val, params, mod)

    def from_onnx(*arguments: Any, **keywords: Any) -> Any:
        # TVM has the whole model copied for ONNX's checker, and at most prints a warning.
        checker = importlib.import_module("onnx.checker")
        check, vars(checker)["check_model"] = checker.check_model, lambda _: None
        try:
            return stock_onnx(*arguments, **keywords)
        finally:
            vars(checker)["check_model"] = check

    def fill_span(filler: Any, expr: Any) -> Any:
        # Asking an operator for its span fails, and each failure in C++ builds a stack trace.
        return expr if isinstance(expr, tvm.ir.Op) else stock_fill(filler, expr)

    return {
        id(stock_fill): fill_span,
        id(stock_onnx): from_onnx,
        id(stock_type): infer_type,
        id(stock_fold): fold_constant,
        id(stock_value): infer_value,
        id(converters): functools.lru_cache(maxsize=None)(converters),
    }


def _expression(node: Any) -> Any:
    if not isinstance(node, relay.Expr):
        raise UnknownError
    return node


def _copy(call: Any) -> Any:
    if not isinstance(call, relay.Call):
        raise UnknownError
    return relay.Call(call.op, [], call.attrs, None, call.span)


def _value(expr: Any, params: Any) -> Any:
    folder = Folder(compiles=False)
    for variable in relay.analysis.free_vars(expr):
        weight = params.get(variable.name_hint)
        if not isinstance(weight, tvm.nd.NDArray):
            raise UnknownError
        folder.remember(variable, relay.Constant(weight))
    folded = folder(expr)
    if not isinstance(folded, relay.Constant):
        raise UnknownError
    return folded.data.copyto(tvm.cpu())
