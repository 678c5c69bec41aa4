"""Cuts an imported Relay module. A submodel is stored as the Python API stores a live module."""

from __future__ import annotations

import base64
import functools
from typing import Any, Dict, List, Set

import tvm
from tvm import relay

from partdiff.errors import PartdiffError
from partdiff.protocol.submodels import Submodel, SubmodelFile
from partdiff.worker.engines.relay.speedups.dataflow import UnknownError, operands
from partdiff.worker.engines.relay.values import span_names
from partdiff.worker.submodels.weights import Scrambler


class RelayCutter:
    def __init__(self, path: str, typed: Any, params: Dict[str, Any]) -> None:
        self._main, self._params = typed["main"], params
        exprs: List[Any] = []
        relay.analysis.post_order_visit(self._main.body, exprs.append)
        self._fixed: Set[Any] = set()
        self._readers: Dict[Any, List[str]] = {}
        for expr in (each for each in exprs if not isinstance(each, tvm.ir.Op)):
            try:
                parts = operands(expr)
            except UnknownError:
                raise PartdiffError(
                    f"{path}: it has loops, branches or functions, and cannot be cut apart. "
                    "Choose a part without them with --shape and --output-node."
                ) from None
            is_input = isinstance(expr, relay.Var) and expr.name_hint not in params
            if _operator(expr) == "shape_of" or (not is_input and self._fixed.issuperset(parts)):
                self._fixed.add(expr)
        for expr in (each for each in reversed(exprs) if not isinstance(each, tvm.ir.Op)):
            through = self._readers.get(expr, []) if expr in self._fixed else []
            for part in operands(expr):
                self._readers.setdefault(part, []).extend({_operator(expr), *through})
        self._calls = [each for each in exprs if isinstance(each, relay.Call)]

    def names(self) -> List[List[str]]:
        return [span_names(call.span) for call in self._calls]

    def cut(self, submodel: Submodel) -> SubmodelFile:
        chosen = [self._calls[position] for position in submodel.nodes]
        inside, scramble = set(chosen), Scrambler()
        weights: Dict[str, Any] = {}
        variables: List[Any] = []
        operators: List[str] = []
        read: Set[Any] = set()

        def variable(kind: Any) -> Any:
            if isinstance(kind, relay.TupleType):
                return relay.Tuple(list(map(variable, kind.fields)))
            variables.append(relay.var(f"t{len(variables)}", kind))
            return variables[-1]

        def constant(expr: Any, data: Any) -> Any:
            if submodel.anonymous:
                data = tvm.nd.array(scramble(data.numpy(), self._readers.get(expr, ())))
            return relay.Constant(data)

        @functools.lru_cache(maxsize=None)
        def copy(expr: Any) -> Any:
            if isinstance(expr, relay.Constant):
                return constant(expr, expr.data)
            source = expr.tuple_value if isinstance(expr, relay.TupleGetItem) else expr
            cut_off = isinstance(source, relay.Call) and not (
                source in inside or source in self._fixed
            )
            if cut_off or isinstance(expr, relay.Var):
                made = variable(expr.checked_type)
                if expr in self._fixed:
                    weights[made.name_hint] = constant(expr, self._params[expr.name_hint])
                return made
            read.update(operands(expr))
            parts = list(map(copy, operands(expr)))
            span = None if submodel.anonymous else expr.span
            if isinstance(expr, relay.Call):
                operators.append(_operator(expr))
                return relay.Call(expr.op, parts, expr.attrs, span=span)
            if isinstance(expr, relay.Tuple):
                return relay.Tuple(parts, span)
            return relay.TupleGetItem(parts[0], expr.index, span)

        copies = list(map(copy, chosen))
        ends = [
            result
            for call, made in zip(chosen, copies)
            if call not in read
            for result in _results(call, made)
        ] or [variable(self._main.params[0].checked_type)]
        body = relay.Tuple(ends) if ends[1:] else ends[0]
        module = tvm.IRModule.from_expr(relay.Function(variables, body))
        text = tvm.ir.save_json(tvm.runtime.convert([module, weights]))
        return SubmodelFile(
            "module", base64.b64encode(text.encode()).decode(), operators, scramble.kept
        )


def _operator(expr: Any) -> str:
    return str(expr.op.name) if isinstance(expr, relay.Call) else ""


def _results(call: Any, made: Any) -> List[Any]:
    if not isinstance(call.checked_type, relay.TupleType):
        return [made]
    # A batch norm's other results exist only in training, and passes refuse a use of them.
    count = (
        1 if _operator(call) in ("nn.batch_norm", "nn.dropout") else len(call.checked_type.fields)
    )
    return [relay.TupleGetItem(made, index) for index in range(count)]
