"""Answers the importers' questions about types and values without going over the graph again.

For each node, TVM's importers infer types and fold constants over all that comes before it.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Dict, Iterator, List

import tvm
from tvm import relay
from tvm.relay.frontend import common

from partdiff.worker.engines.relay.speedups.dataflow import Remembered, UnknownError, with_operands
from partdiff.worker.engines.relay.speedups.folding import Folder
from partdiff.worker.engines.relay.values import tensors
from partdiff.worker.process.patches import Patch

NAME = "the importer's type inference and constant folding are remembered"

_ASKERS = {
    "common": "infer_type infer_value fold_constant",
    "onnx": "infer_type infer_value fold_constant",
    "tensorflow": "_infer_type _infer_value",
    "tensorflow_ops": "_infer_type _infer_value",
    "tflite": "_infer_type _fold_constant",
}
_QUERIES = [
    Patch(f"tvm.relay.frontend.{module}:{name}", "remember the answers")
    for module, names in _ASKERS.items()
    for name in names.split()
]
_FILL = Patch(f"{common.__name__}:_SpanFiller.visit", "spare a C++ stack trace for each operator")
_FROM_ONNX = Patch("tvm.relay.frontend.onnx:from_onnx", "turn ONNX's checker off while it runs")
_CHECKER = Patch("onnx.checker:check_model", "spare a copy of the model for what is only a warning")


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
    with contextlib.ExitStack() as stack:
        for patch, answer in _answers().items():
            stack.enter_context(patch.applied(answer))
        yield


def _answers() -> Dict[Patch, Callable[..., Any]]:
    typer, folder = Typer(), Folder()
    stock_type, stock_value = common.infer_type, common.infer_value
    stock_fold, stock_fill, stock_onnx = common.fold_constant, _FILL.current(), _FROM_ONNX.current()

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
        with _CHECKER.applied(lambda _: None):
            return stock_onnx(*arguments, **keywords)

    def fill_span(filler: Any, expr: Any) -> Any:
        return expr if isinstance(expr, tvm.ir.Op) else stock_fill(filler, expr)

    answers = {stock_type: infer_type, stock_value: infer_value, stock_fold: fold_constant}
    queries: Dict[Patch, Any] = {p: answers.get(p.current(), p.current()) for p in _QUERIES}
    return {**queries, _FILL: fill_span, _FROM_ONNX: from_onnx}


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
