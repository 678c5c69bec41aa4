"""Runs two versions of a model on the CPU, with TVM's LLVM backend."""

from __future__ import annotations

from typing import Any, List, Optional

import tvm
from tvm import relax

from partdiff.snapshot import Numerics, Tensor, ops
from partdiff.worker.numerics import judge, seeded_input
from partdiff.worker.relax.values import tensor_type

# Compiling costs more than the single run, so LLVM optimises only lightly.
_TARGET = {"kind": "llvm", "opt-level": 1}
_SATURATING = ("relax.nn.softmax", "relax.sigmoid", "relax.tanh", "relax.argmax")


def compare(original: Any, rewritten: Any) -> Numerics:
    """Both modules have static inputs and constant weights."""
    modules = [relax.transform.ToNonDataflow()(module) for module in (original, rewritten)]
    before, after = (module["main"] for module in modules)
    if _inputs(before) != _inputs(after):
        return Numerics("different", reason="the model's inputs changed")
    expected, actual = _outputs(before), _outputs(after)
    if len(expected) != len(actual):
        return Numerics("different", reason="the number of outputs changed")
    hidden = [
        (_unsaturated(before, left), _unsaturated(after, right))
        for left, right in zip(expected, actual)
    ]
    for left, right in hidden:
        if left is not None and right is not None and tensor_type(left.ty) == tensor_type(right.ty):
            expected.append(left)
            actual.append(right)
    return judge(_run(modules[0], expected), _run(modules[1], actual))


def _inputs(function: Any) -> List[Tensor]:
    return [tensor_type(parameter.ty) for parameter in function.params]


def _outputs(function: Any) -> List[Any]:
    result = function.body.body
    if not isinstance(result.ty, relax.TupleType):
        return [result]
    value = _definition(function, result)
    if isinstance(value, relax.Tuple):
        return list(value.fields)
    return [relax.TupleGetItem(result, index) for index in range(len(result.ty.fields))]


def _definition(function: Any, expr: Any) -> Any:
    values = relax.analysis.get_var2val(function)
    while isinstance(expr, relax.Var) and expr in values:
        expr = values[expr]
    return expr


def _unsaturated(function: Any, output: Any) -> Optional[Any]:
    """The operand of a final softmax or the like, which could hide a difference."""
    call = _definition(function, output)
    if not isinstance(call, relax.Call) or not isinstance(call.op, tvm.ir.Op):
        return None
    if call.op.name in _SATURATING:
        return call.args[0] if call.args[0].ty.ndim <= 2 else None
    reshapes = ops.family_of(str(call.op.name)) == "reshape"
    return _unsaturated(function, call.args[0]) if reshapes else None


def _run(module: Any, outputs: List[Any]) -> List[Any]:
    main = module["main"]
    body = relax.SeqExpr(main.body.blocks, relax.Tuple(outputs))
    function = relax.Function(main.params, body, relax.AnyType(), main.is_pure, main.attrs)
    module = module.clone()
    module["main"] = function
    module = relax.transform.Normalize()(module)
    machine = relax.VirtualMachine(relax.build(module, tvm.target.Target(_TARGET)), tvm.cpu())
    inputs = [
        tvm.runtime.tensor(seeded_input([size or 1 for size in kind.shape], kind.dtype, position))
        for position, kind in enumerate(_inputs(main))
    ]
    return [result.numpy() for result in machine["main"](*inputs)]
