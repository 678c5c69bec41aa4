"""Runs two versions of a model on the CPU, with TVM's LLVM backend."""

from __future__ import annotations

from typing import Any, List

import tvm
from tvm import relay

from partdiff.snapshot import Numerics, ops
from partdiff.worker.numerics import judge, seeded_input
from partdiff.worker.relay.values import tensors

# Compiling costs more than the single run, so LLVM optimises only lightly.
_TARGET = "llvm -opt-level=1"
_SATURATING = ("nn.softmax", "sigmoid", "tanh", "argmax")


def compare(original: Any, rewritten: Any) -> Numerics:
    """Both modules are typed and have their weights bound."""
    before, after = original["main"], rewritten["main"]
    if [p.name_hint for p in before.params] != [p.name_hint for p in after.params]:
        return Numerics("different", reason="the model's inputs changed")
    expected, actual = _outputs(before.body), _outputs(after.body)
    if len(expected) != len(actual):
        return Numerics("different", reason="the number of outputs changed")
    for left, right in zip(list(map(_unsaturated, expected)), list(map(_unsaturated, actual))):
        if left is not None and right is not None and _same_type(left, right):
            expected.append(left)
            actual.append(right)
    inputs = _inputs(before)
    # One module for both, so that the kernels they have in common are compiled once.
    module = tvm.IRModule(original.functions, original.type_definitions)
    calls, variables = [], []
    for name, function, outputs in (("before", before, expected), ("after", after, actual)):
        returns = relay.TupleType([output.checked_type for output in outputs])
        module[name] = relay.Function(function.params, relay.Tuple(outputs), returns)
        fresh = [relay.var(p.name_hint, p.checked_type) for p in function.params]
        calls.append(module.get_global_var(name)(*fresh))
        variables += fresh
    module["main"] = relay.Function(variables, relay.Tuple(calls))
    results = _run(module, [*inputs, *inputs])
    return judge(results[: len(results) // 2], results[len(results) // 2 :])


def _outputs(body: Any) -> List[Any]:
    return list(body.fields) if isinstance(body, relay.Tuple) else [body]


def _unsaturated(output: Any) -> Any:
    """The operand of a final softmax or the like, which could hide a difference."""
    while isinstance(output, relay.Call) and isinstance(output.op, tvm.ir.Op):
        if output.op.name in _SATURATING:
            return output.args[0] if len(output.checked_type.shape) <= 2 else None
        if ops.family_of(str(output.op.name)) not in ("reshape", "identity"):
            break
        output = output.args[0]
    return None


def _same_type(left: Any, right: Any) -> bool:
    return tensors(left.checked_type) == tensors(right.checked_type)


def _inputs(function: Any) -> List[Any]:
    kinds = [tensors(parameter.checked_type)[0] for parameter in function.params]
    return [
        seeded_input([1 if size is None else size for size in kind.shape], kind.dtype, position)
        for position, kind in enumerate(kinds)
    ]


def _run(module: Any, inputs: List[Any]) -> List[Any]:
    with tvm.transform.PassContext(opt_level=0, required_pass=["FoldConstant"]):
        executable = relay.vm.compile(module, _TARGET)
    return _arrays(tvm.runtime.vm.VirtualMachine(executable, tvm.cpu()).invoke("main", *inputs))


def _arrays(result: Any) -> List[Any]:
    if isinstance(result, tvm.nd.NDArray):
        return [result.numpy()]
    return [array for part in result for array in _arrays(part)]
