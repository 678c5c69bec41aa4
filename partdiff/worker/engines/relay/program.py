"""A Relay module as a Program. Its kernels are TVM's own, through LLVM."""

from __future__ import annotations

import contextlib
import logging
from typing import Any, Hashable, Iterator, List, Mapping, Sequence

import numpy as np
import tvm
from tvm import relay
from tvm.relay.backend import te_compiler

from partdiff.snapshot import Node, ops
from partdiff.worker.engines.relay.reader import RelayReader
from partdiff.worker.engines.relay.values import items, tensors, view
from partdiff.worker.numerics.program import OUTPUTS, Kernel, Program
from partdiff.worker.pipeline.call_sites import CONSTANT, GraphReading

# No schedule is registered for the key, so each operator gets TVM's plain loops.
_PLAIN = "llvm -keys=unscheduled -opt-level=1"
_SCHEDULED = "llvm -opt-level=1"
_MACS_THAT_REPAY_A_SCHEDULE = 30_000_000
# With that pass, TVM 0.19 may write debug information which its LLVM rejects, and later abort.
_NO_CSE = {"tir.disable_cse_tir": True}
_CONFIG = {"tir.disable_assert": True, **_NO_CSE}


def program_of(module: Any, params: Mapping[str, Any], reader: RelayReader, stock: bool) -> Program:
    """The module is typed."""
    logging.getLogger("strategy").setLevel(logging.ERROR)  # "not optimized for this platform"
    reading = reader.read(module)
    return Program(reading.graph, _RelayCompiler(module, reading, params), stock)


class _RelayCompiler:
    def __init__(self, module: Any, reading: GraphReading, params: Any) -> None:
        self._module = module
        self._sites, self._outputs, self._params = reading.sites, reading.outputs, params

    def literal(self, node: int, position: int) -> Any:
        operands = self._outputs if node == OUTPUTS else self._sites[node].operands
        site = operands[position].site
        array = site.expr.data if site.op == CONSTANT else self._params[str(site.expr.name_hint)]
        array = array.data if isinstance(array, relay.Constant) else array
        return array if isinstance(array, np.ndarray) else view(array)

    def hidden(self, node: Node) -> Hashable:
        return None

    def signature(self, node: Node, arrays: Sequence[Any]) -> Hashable:
        return tuple(a.tobytes() for a, fixed in zip(arrays, _fixed(node, arrays)) if fixed)

    def compile(self, node: Node, arrays: Sequence[Any]) -> Kernel:
        call, fixed = self._sites[node.id].expr, _fixed(node, arrays)
        if not isinstance(call.op, tvm.ir.Op):
            raise NotImplementedError("control flow or a stand-in")
        operands = [
            relay.const(array, str(array.dtype))
            if fixed[at]
            else relay.var(f"p{at}", shape=array.shape, dtype=str(array.dtype))
            for at, array in enumerate(arrays)
        ]
        pending = iter(operands)
        arguments = [_regrouped(each.checked_type, pending) for each in items(call.args)]
        free = [operand for operand in operands if isinstance(operand, relay.Var)]
        module = tvm.IRModule.from_expr(relay.Function(free, _on_cpu(call, arguments)))
        kernel = _built(relay.transform.InferType()(module), _target_for(node))
        return lambda given: kernel([tvm.nd.array(a) for a, f in zip(given, fixed) if not f])

    def build(self, inputs: Sequence[Node]) -> Kernel:
        module = tvm.IRModule(dict(self._module.functions), self._module.type_definitions)
        main = relay.build_module.bind_params_by_name(
            _ForCpu().visit(module["main"]), dict(self._params)
        )
        names = [str(self._sites[node.id].expr.name_hint) for node in inputs]
        free = {str(each.name_hint): each for each in relay.analysis.free_vars(main.body)}
        module["main"] = relay.Function([free[name] for name in names], main.body)
        return _machine(module)


class _ForCpu(relay.ExprMutator):
    def visit_call(self, call: Any) -> Any:
        if not isinstance(call.op, tvm.ir.Op):
            return super().visit_call(call)
        return _on_cpu(call, [self.visit(argument) for argument in items(call.args)])


def _fixed(node: Node, arrays: Sequence[Any]) -> List[bool]:
    """Which operands TVM must know while it compiles: scales and zero points."""
    return [
        node.op.startswith("qnn.") and at > 0 and array.ndim <= 1 for at, array in enumerate(arrays)
    ]


def _regrouped(kind: Any, operands: Iterator[Any]) -> Any:
    if isinstance(kind, relay.TupleType):
        return relay.Tuple([_regrouped(field, operands) for field in items(kind.fields)])
    return next(operands)


def _target_for(node: Node) -> str:
    """Without the CPU's own schedules, TVM's 1-D convolution ignores its groups."""
    is_grouped = node.attrs.get("groups", 1) != 1
    return _SCHEDULED if is_grouped or ops.macs(node) > _MACS_THAT_REPAY_A_SCHEDULE else _PLAIN


def _built(module: Any, target_name: str) -> Kernel:
    """One primitive function if that can be done, since a whole build takes far longer."""
    main = module["main"]
    if not relay.ty.is_dynamic(main.checked_type):
        target = tvm.target.Target(target_name)
        context = tvm.transform.PassContext(opt_level=0, config=_CONFIG)
        with contextlib.suppress(Exception), context:  # as for an operator that a pass spells out
            function = te_compiler.get().jit(main.with_attr("Primitive", 1), target)

            def primitive(given: Sequence[Any]) -> List[Any]:
                results = [tvm.nd.empty(t.shape, t.dtype) for t in tensors(main.ret_type)]
                function(*given, *results)
                return [result.numpy() for result in results]

            return primitive
    if isinstance(main.body, relay.Call) and main.body.op.name in ("nn.batch_norm", "nn.dropout"):
        # TVM can spell out only their first result.
        results = relay.Tuple([relay.TupleGetItem(main.body, 0), *items(main.params)[-2:]])
        module = tvm.IRModule.from_expr(relay.Function(main.params, results))
    return _machine(module)


def _machine(module: Any) -> Kernel:
    with tvm.transform.PassContext(opt_level=1, required_pass=["FoldConstant"], config=_NO_CSE):
        machine = tvm.runtime.vm.VirtualMachine(relay.vm.compile(module, _SCHEDULED), tvm.cpu())
    return lambda given: _arrays(machine.run(*given))


def _arrays(result: Any) -> List[Any]:
    if isinstance(result, tvm.nd.NDArray):
        return [result.numpy()]
    return [array for part in result for array in _arrays(part)]


def _on_cpu(call: Any, operands: List[Any]) -> Any:
    """The CPU has convolutions for one kernel layout only, so another is transposed to it."""
    attrs = call.attrs
    if call.op.name == "nn.conv2d_transpose" and attrs.data_layout in ("NCHW", "NHWC"):
        data = relay.layout_transform(operands[0], attrs.data_layout, "NCHW")
        weight = relay.layout_transform(operands[1], attrs.kernel_layout, "IOHW")
        usual = {"data_layout": "NCHW", "kernel_layout": "IOHW", "out_layout": ""}
        result = relay.nn.conv2d_transpose(data, weight, **{**dict(attrs), **usual})
        return relay.layout_transform(result, "NCHW", attrs.data_layout)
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
