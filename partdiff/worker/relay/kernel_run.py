"""Runs plain dataflow one compiled kernel at a time.

The kernels are TVM's own, through LLVM. `relay.build` spends most of its time inferring types
again and again and on schedules that a single run does not repay.
"""

from __future__ import annotations

import logging
from collections import Counter
from typing import Any, Dict, Hashable, List, Sequence

import tvm
from tvm import relay
from tvm.relay.backend import te_compiler

from partdiff.worker.relay.values import address, items, tensors

# No schedule is registered for the key, so each operator gets TVM's plain loops.
_PLAIN = "llvm -keys=unscheduled -opt-level=1"
_SCHEDULED = "llvm -opt-level=1"
_MACS_THAT_REPAY_A_SCHEDULE = 100_000_000
_CONFIG = {"tir.disable_assert": True, "tir.disable_cse_tir": True}


def run(function: Any, inputs: Sequence[Any]) -> List[Any]:
    """Raises on control flow, on shapes that are not static and on operators without a kernel."""
    logging.getLogger("strategy").setLevel(logging.ERROR)  # "not optimized for this platform"
    main = _lowered(function)
    order = _post_order(main.body)
    readers = Counter(address(part) for expr in order for part in _operands(expr))
    repeats = Counter(_signature(expr) for expr in order if isinstance(expr, relay.Call))
    values = {address(p): tvm.nd.array(array) for p, array in zip(items(main.params), inputs)}
    kernels: Dict[Hashable, Any] = {}
    for expr in order:
        parts = _operands(expr)
        given = [values[address(part)] for part in parts]
        if isinstance(expr, relay.Call):
            key = _signature(expr)
            if key not in kernels:
                kernels[key] = _compiled(expr, repeats[key])
            results = [tvm.nd.empty(t.shape, t.dtype) for t in tensors(expr.checked_type)]
            kernels[key](*_flat(given), *results)
            several = isinstance(expr.checked_type, relay.TupleType)
            values[address(expr)] = results if several else results[0]
        elif isinstance(expr, relay.Tuple):
            values[address(expr)] = given
        elif isinstance(expr, relay.TupleGetItem):
            values[address(expr)] = given[0][expr.index]
        elif isinstance(expr, relay.Constant):
            values[address(expr)] = expr.data
        for where in map(address, parts):
            readers[where] -= 1
            if not readers[where]:
                del values[where]
    return [array.numpy() for array in _flat(values[address(main.body)])]


def _lowered(function: Any) -> Any:
    """With the operators that have no kernel spelled out, as `relay.build` would."""
    used = {str(e.op.name) for e in _post_order(function.body) if isinstance(e, relay.Call)}
    passes = [relay.transform.InferType(), relay.transform.SimplifyInference()]
    if any(name.startswith("qnn.") for name in used):
        passes.insert(1, relay.qnn.transform.CanonicalizeOps())
    module = tvm.IRModule.from_expr(function)
    for each in (*passes, relay.transform.FoldConstant()):
        module = each(module)
    return module["main"]


def _post_order(body: Any) -> List[Any]:
    found: List[Any] = []
    relay.analysis.post_order_visit(body, found.append)
    plain = (relay.Call, relay.Tuple, relay.TupleGetItem, relay.Var, relay.Constant, tvm.ir.Op)
    if not all(isinstance(expr, plain) for expr in found):
        raise NotImplementedError("control flow")
    return [expr for expr in found if not isinstance(expr, tvm.ir.Op)]


def _operands(expr: Any) -> List[Any]:
    if isinstance(expr, relay.Call):
        return items(expr.args)
    if isinstance(expr, relay.Tuple):
        return items(expr.fields)
    return [expr.tuple_value] if isinstance(expr, relay.TupleGetItem) else []


def _flat(value: Any) -> List[Any]:
    return [leaf for part in value for leaf in _flat(part)] if isinstance(value, list) else [value]


def _signature(call: Any) -> Hashable:
    attrs = None if call.attrs is None else tvm.ir.structural_hash(call.attrs)
    types = (tvm.ir.structural_hash(argument.checked_type) for argument in items(call.args))
    return address(call.op), attrs, *types


def _compiled(call: Any, repeats: int) -> Any:
    parameters = [relay.var(f"p{i}", each.checked_type) for i, each in enumerate(items(call.args))]
    alone = relay.Function(parameters, _on_cpu(call, parameters))
    typed = relay.transform.InferType()(tvm.IRModule.from_expr(alone))["main"]
    if relay.ty.is_dynamic(typed.checked_type):
        raise NotImplementedError("a shape that depends on data")
    heavy = _macs(call) * repeats > _MACS_THAT_REPAY_A_SCHEDULE
    with tvm.transform.PassContext(opt_level=0, config=_CONFIG):
        target = tvm.target.Target(_SCHEDULED if heavy else _PLAIN)
        return te_compiler.get().jit(typed.with_attr("Primitive", 1), target)


def _on_cpu(call: Any, operands: List[Any]) -> Any:
    """The CPU has convolutions for one kernel layout only, so another is transposed to it."""
    attrs = call.attrs
    if call.op.name == "nn.conv2d_transpose" and attrs.data_layout == "NHWC":
        data = relay.layout_transform(operands[0], "NHWC", "NCHW")
        weight = relay.layout_transform(operands[1], attrs.kernel_layout, "IOHW")
        usual = {"data_layout": "NCHW", "kernel_layout": "IOHW", "out_layout": ""}
        result = relay.nn.conv2d_transpose(data, weight, **{**dict(attrs), **usual})
        return relay.layout_transform(result, "NCHW", "NHWC")
    if call.op.name != "nn.conv2d" or attrs.data_layout not in ("NCHW", "NHWC"):
        return relay.Call(call.op, operands, attrs)
    data, kernel = (argument.checked_type.shape for argument in call.args)
    layouts = str(attrs.data_layout), str(attrs.kernel_layout)
    depthwise = attrs.groups > 1 and relay.op.strategy.is_depthwise_conv2d(
        data, layouts[0], kernel, layouts[1], attrs.groups
    )
    wanted = "OIHW" if layouts[0] == "NCHW" else "HWOI" if depthwise else "HWIO"
    if wanted == layouts[1]:
        return relay.Call(call.op, operands, attrs)
    weight = relay.layout_transform(operands[1], layouts[1], wanted)
    return relay.nn.conv2d(operands[0], weight, **{**dict(attrs), "kernel_layout": wanted})


def _macs(call: Any) -> int:
    """Roughly. Each output of a layer takes one output channel's worth of its second operand."""
    name = str(call.op.name)
    if name not in ("nn.conv2d", "nn.dense", "nn.batch_matmul"):
        return 0
    result, weight = tensors(call.checked_type)[0], tensors(call.args[1].checked_type)[0]
    if name != "nn.conv2d":
        return result.elements * (weight.shape[-1] or 1)
    channels = result.shape[str(call.attrs.data_layout).index("C")] or 1
    return result.elements * weight.elements // channels
