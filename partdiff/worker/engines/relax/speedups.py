"""Gets stock TVM's result sooner. `--stock` leaves this out."""

from __future__ import annotations

from typing import Any

import numpy as np
import tvm
from tvm import relax

from partdiff.worker.engines.relax.values import plain, tensor_of
from partdiff.worker.process.journal import Journal
from partdiff.worker.process.patches import Patch

TESTED_WITH = "0.27.0.post1"

_FOLD = Patch("tvm.relax.transform._ffi_api:FoldConstant", "transpose weights with numpy")
_DTYPES = ("float16", "float32", "int8", "uint8")


def install(journal: Journal) -> None:
    """TVM compiles a kernel for each shape of weight that it transposes, and a slow one."""
    if tvm.__version__ != TESTED_WITH:
        return
    stock_fold = _FOLD.current()

    def fold_constant() -> Any:
        stock = stock_fold()
        return tvm.transform.module_pass(
            lambda module, _: stock(_with_transposed_weights(module)),
            opt_level=int(stock.info.opt_level),
            name=str(stock.info.name),
        )

    _FOLD.apply(fold_constant)
    journal.applied("speed-up: weights are transposed with numpy")


def _with_transposed_weights(module: Any) -> Any:
    """TVM's own pass runs next, and does whatever is left."""
    if "main" not in module or not isinstance(module["main"], relax.Function):
        return module
    main = module["main"]
    blocks = [
        relax.DataflowBlock(list(map(_folded, block.bindings)))
        if isinstance(block, relax.DataflowBlock)
        else block
        for block in main.body.blocks
    ]
    body = relax.SeqExpr(blocks, main.body.body)
    module = module.clone()
    module["main"] = relax.Function(main.params, body, main.ret_ty, main.is_pure, main.attrs)
    return relax.transform.Normalize()(module)


def _folded(binding: Any) -> Any:
    call = binding.value
    is_call = isinstance(binding, relax.VarBinding) and isinstance(call, relax.Call)
    if not (is_call and call.op.same_as(tvm.ir.Op.get("relax.permute_dims"))):
        return binding
    weight = tensor_of(call.args[0])
    if weight is None or str(weight.dtype) not in _DTYPES:
        return binding
    moved = np.transpose(np.from_dlpack(weight), plain(call.attrs.axes))
    return relax.VarBinding(binding.var, relax.const(moved, str(weight.dtype)))
