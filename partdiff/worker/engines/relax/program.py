"""A Relax module as a Program. Its kernels are TVM's own, through LLVM."""

from __future__ import annotations

from typing import Any, Hashable, Iterator, List, Sequence

import numpy as np
import tvm
import tvm_ffi
from tvm import relax

from partdiff.snapshot import Node
from partdiff.worker.engines.relax.call_sites import CALL_TIR
from partdiff.worker.engines.relax.values import plain, tensor_of
from partdiff.worker.numerics.program import OUTPUTS, Kernel, Program
from partdiff.worker.pipeline.call_sites import CONSTANT, GraphReading

# Compiling costs more than the few runs, so LLVM optimises only lightly.
_TARGET = {"kind": "llvm", "opt-level": 1}


def program_of(module: Any, reading: GraphReading, stock: bool) -> Program:
    return Program(reading.graph, _RelaxCompiler(module, reading), stock)


class _RelaxCompiler:
    def __init__(self, module: Any, reading: GraphReading) -> None:
        self._module, self._sites, self._outputs = module, reading.sites, reading.outputs

    def literal(self, node: int, position: int) -> Any:
        operands = self._outputs if node == OUTPUTS else self._sites[node].operands
        expr = operands[position].site.expr
        tensor = tensor_of(expr)
        if tensor is not None:
            return tensor.numpy()
        value = np.asarray(plain(expr))
        return value.astype(float) if plain(expr) in ("inf", "-inf") else value

    def hidden(self, node: Node) -> Hashable:
        given = self._sites[node.id].expr.args if node.op == CALL_TIR else []
        return _body_hash(self._module[given[0]]) if given else None

    def signature(self, node: Node, arrays: Sequence[Any]) -> Hashable:
        fixed = [a.tobytes() for a, free in zip(arrays, self._free(node)) if not free]
        return self.hidden(node), *fixed

    def compile(self, node: Node, arrays: Sequence[Any]) -> Kernel:
        site, free = self._sites[node.id], self._free(node)
        call = site.expr
        if not isinstance(call.op, tvm.ir.Op):
            raise NotImplementedError("control flow or a stand-in")
        operands = [
            relax.Var(f"p{at}", relax.TensorType(array.shape, str(array.dtype)))
            if free[at]
            else _fixed(site.operands[at].site, array)
            for at, array in enumerate(arrays)
        ]
        builder, pending = relax.BlockBuilder(), iter(operands)
        arguments = [
            builder.add_func(self._module[each], str(each.name_hint))
            if isinstance(each, relax.GlobalVar)
            else _regrouped(each.ty, pending)
            for each in call.args
        ]
        with builder.function("main", [o for o, wanted in zip(operands, free) if wanted]):
            alone = relax.Call(call.op, arguments, call.attrs, call.ty_args)
            builder.emit_func_output(builder.emit(alone))
        kernel = _machine(builder.get())
        return lambda given: kernel([array for array, wanted in zip(given, free) if wanted])

    def build(self, inputs: Sequence[Node]) -> Kernel:
        module = self._module.clone()
        used = [self._sites[node.id].expr for node in inputs]
        module["main"] = relax.Function(used, module["main"].body).with_attr(
            "global_symbol", "main"
        )
        return _machine(module)

    def _free(self, node: Node) -> List[bool]:
        """Which operands are tensors. Numbers and shapes are compiled in."""
        sites = [each.site for each in self._sites[node.id].operands]
        return [
            tensor_of(site.expr) is not None
            if site.op == CONSTANT
            else not isinstance(site.expr.ty, relax.ShapeType)
            for site in sites
        ]


def _machine(module: Any) -> Kernel:
    module = relax.transform.DecomposeOpsForInference()(module)
    if "conv2d_transpose" in module.script(show_meta=False):  # it compiles in one layout only
        usual = {"relax.nn.conv2d_transpose": ["NCHW", "IOHW"]}
        module = relax.transform.ConvertLayout(usual)(relax.transform.ConvertToDataflow(1)(module))
    machine = relax.VirtualMachine(relax.build(module, tvm.target.Target(_TARGET)), tvm.cpu())
    return lambda given: _arrays(machine["main"](*map(tvm.runtime.tensor, given)))


def _body_hash(function: Any) -> int:
    return int(tvm_ffi.structural_hash(function.without_attr("global_symbol")))


def _fixed(site: Any, array: Any) -> Any:
    return site.expr if site.op == CONSTANT else relax.ShapeExpr([int(size) for size in array])


def _regrouped(kind: Any, operands: Iterator[Any]) -> Any:
    if isinstance(kind, relax.TupleType) and not any(
        isinstance(field, tvm.ir.PrimType) for field in kind.fields
    ):
        return relax.Tuple([_regrouped(field, operands) for field in kind.fields])
    return next(operands)


def _arrays(result: Any) -> List[Any]:
    if isinstance(result, tvm.runtime.Tensor):
        return [result.numpy()]
    if all(isinstance(size, int) for size in result):
        return [np.array(list(result), np.int64)]
    return [array for part in result for array in _arrays(part)]
