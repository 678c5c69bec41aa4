"""Runs two versions of a model on the CPU, with TVM's LLVM backend."""

from __future__ import annotations

from typing import Any, List

import tvm
from tvm import relay
from tvm.contrib import graph_executor

from partdiff.snapshot import Numerics, ops
from partdiff.worker.numerics import judge, seeded_input
from partdiff.worker.relay import kernel_run
from partdiff.worker.relay.values import tensors

# Compiling costs more than the single run, so LLVM optimises only lightly.
_TARGET = "llvm -opt-level=1"
_SATURATING = ("nn.softmax", "sigmoid", "tanh", "argmax")


def compare(original: Any, rewritten: Any) -> Numerics:
    """Both modules are typed, with static shapes and bound weights."""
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
    # One function for both, so that the kernels they have in common are compiled once.
    shared = dict(zip(after.params, before.params))
    both = relay.Tuple([*expected, relay.bind(relay.Tuple(actual), shared)])
    results = _run(relay.Function(before.params, both))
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


def _run(function: Any) -> List[Any]:
    kinds = [parameter.checked_type for parameter in function.params]
    inputs = [seeded_input(k.concrete_shape, k.dtype, position) for position, k in enumerate(kinds)]
    try:
        return kernel_run.run(function, inputs)
    except Exception:  # TVM's whole compiler knows more, and says best why a graph cannot run
        return _built_and_run(function, inputs)


def _built_and_run(function: Any, inputs: List[Any]) -> List[Any]:
    with tvm.transform.PassContext(opt_level=0, required_pass=["FoldConstant"]):
        library = relay.build(tvm.IRModule.from_expr(function), _TARGET)
    executor = graph_executor.GraphModule(library["default"](tvm.cpu()))
    for parameter, array in zip(function.params, inputs):
        if executor.get_input_index(str(parameter.name_hint)) >= 0:
            executor.set_input(str(parameter.name_hint), array)
    executor.run()
    return [executor.get_output(index).numpy() for index in range(executor.get_num_outputs())]
