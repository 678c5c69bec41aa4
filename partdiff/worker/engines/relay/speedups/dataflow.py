"""A remembering walk over plain dataflow: operator calls, tuples, variables and constants."""

from __future__ import annotations

from typing import Any, Callable, Dict, Generic, List, Tuple, TypeVar

import tvm
from tvm import relay

from partdiff.worker.engines.relay.values import address, items

T = TypeVar("T")

_SEALED = ("Compiler", "Extern", "SkipOptimization", "Primitive")


class UnknownError(Exception):
    """The speed-up was not written for this, so stock TVM must do it."""


class Remembered(Generic[T]):
    """Gives each expression a value once, from those of its operands. Expressions never change."""

    def __init__(self) -> None:
        # Each holds its expression, or another could be given the address.
        self._known: Dict[int, Tuple[Any, T]] = {}
        self._unknown: Dict[int, Any] = {}

    def __call__(self, expr: Any) -> T:
        where = address(expr)
        if where in self._unknown:
            raise UnknownError
        if where not in self._known:
            try:
                parts = self.parts(expr)
                self.remember(expr, self.evaluate(expr, parts, [self(part) for part in parts]))
            except UnknownError:
                self._unknown[where] = expr
                raise
        return self._known[where][1]

    def remember(self, expr: Any, value: T) -> None:
        self._known[address(expr)] = expr, value

    def parts(self, expr: Any) -> List[Any]:
        return operands(expr)

    def evaluate(self, expr: Any, parts: List[Any], values: List[T]) -> T:
        raise NotImplementedError


def operands(expr: Any) -> List[Any]:
    if isinstance(expr, relay.Call) and isinstance(expr.op, tvm.ir.Op):
        return items(expr.args)
    if isinstance(expr, (relay.Constant, relay.Var)):
        return []
    if isinstance(expr, relay.TupleGetItem):
        return [expr.tuple_value]
    if isinstance(expr, relay.Tuple):
        return items(expr.fields)
    raise UnknownError


def with_operands(expr: Any, parts: List[Any]) -> Any:
    """A copy that keeps the span and the type, as TVM's own mutators make it."""
    if isinstance(expr, relay.Call):
        return relay.expr.CallWithFields(expr, None, parts)
    if isinstance(expr, relay.Tuple):
        return relay.expr.TupleWithFields(expr, parts)
    return relay.expr.TupleGetItemWithFields(expr, parts[0])


def sole_function(module: Any) -> Any:
    """The module's `main`, if it is the only function and TVM's function passes would visit it."""
    functions = module.functions
    if len(functions) != 1:
        raise UnknownError
    ((name, function),) = functions.items()
    if name.name_hint != "main" or not isinstance(function, relay.Function):
        raise UnknownError
    if is_sealed(function):
        raise UnknownError
    return function


def is_sealed(function: Any) -> bool:
    return bool(function.attrs) and any(key in function.attrs for key in _SEALED)


def with_main(module: Any, function: Any) -> Any:
    module = module.clone()
    module["main"] = function
    return module


def in_place_of(stock: Any, run: Callable[[Any], Any]) -> Any:
    """A pass that pipelines and instruments take for `stock`, since its name and level are."""
    return tvm.transform.module_pass(
        lambda module, _: run(module), int(stock.info.opt_level), str(stock.info.name)
    )
