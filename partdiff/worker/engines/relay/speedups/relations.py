"""Remembers the type of each convolution.

TVM prints a debug text that no one reads whenever it relates two layouts. So a convolution takes
thirty times as long to type as other operators, in every inference.
"""

from __future__ import annotations

from typing import Any, Dict, List, Optional, Tuple

import tvm
from tvm import relay
from tvm.runtime import _ffi_api, _ffi_node_api

from partdiff.worker.engines.relay.values import items, tensors
from partdiff.worker.process.patches import TypeRelation

NAME = "the type of each convolution is remembered"

_RELATIONS = [
    TypeRelation(op, "remember the types that it gives") for op in ("nn.conv2d", "qnn.conv2d")
]


def install() -> None:
    for relation in _RELATIONS:
        relation.apply(_Remembering(relation.target, relation.current()))


class _Remembering:
    def __init__(self, op: str, stock: Any) -> None:
        self._op, self._stock = tvm.ir.Op.get(op), stock
        self._unify = tvm.get_global_func("tvm.relay.type_relation.Identity")
        self._known: Dict[int, List[Tuple[Any, Optional[Any]]]] = {}
        self._asking = False

    def __call__(self, types: Any, operands: int, attrs: Any, reporter: Any) -> Any:
        """`types` are the operands' and the result's, as far as they are known."""
        result = None if self._asking else self._result(types, attrs)
        if result is None:
            return self._stock(types, operands, attrs, reporter)
        unknown = _ffi_api.ArrayGetItem(types, operands)
        return self._unify(_ffi_api.Array(result, unknown), 1, attrs, reporter)

    def _result(self, types: Any, attrs: Any) -> Optional[Any]:
        question = _ffi_api.Array(types, attrs)
        alike = self._known.setdefault(_ffi_node_api.StructuralHash(question, True), [])
        for earlier, result in alike:
            if _ffi_node_api.StructuralEqual(earlier, question, False, True):
                return result
        alike.append((question, self._asked(items(types)[:-1], attrs)))
        return alike[-1][1]

    def _asked(self, operands: List[Any], attrs: Any) -> Optional[Any]:
        """Only of static types, which the relation cannot refine. Errors are left to it."""
        if any(not each.dtype or None in each.shape for kind in operands for each in tensors(kind)):
            return None
        call = relay.Call(self._op, [relay.Var("operand", kind) for kind in operands], attrs)
        self._asking = True
        try:
            with tvm.transform.PassContext():  # a failure would spoil the running one's diagnostics
                return relay.transform.InferTypeLocal(call)
        except Exception:
            return None
        finally:
            self._asking = False
