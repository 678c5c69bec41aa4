"""Leaves the repeats of a block out of a module, with their weights."""

from __future__ import annotations

from typing import Any, Sequence, Tuple

from tvm import relax

from partdiff.worker.engines.relax.values import address
from partdiff.worker.pipeline.call_sites import GraphReading


def skipping(module: Any, reading: GraphReading, skips: Sequence[Tuple[int, int]]) -> Any:
    """`reading` is of this very module, and `skips` are as in `PipelineRequest`."""
    main, calls = module["main"], [address(site.expr) for site in reading.sites]
    bindings = [binding for block in main.body.blocks for binding in block.bindings]
    variables = {address(binding.value): binding.var for binding in bindings}
    instead = {address(variables[calls[later]]): variables[calls[kept]] for later, kept in skips}

    def rebound(binding: Any) -> Any:
        earlier = instead.get(address(binding.var))
        return binding if earlier is None else relax.VarBinding(binding.var, earlier)

    blocks = [type(block)(list(map(rebound, block.bindings))) for block in main.body.blocks]
    body = relax.SeqExpr(blocks, main.body.body)
    shorter = module.clone()
    shorter["main"] = relax.Function(main.params, body, main.ret_ty, main.is_pure, main.attrs)
    return relax.transform.DeadCodeElimination()(relax.transform.CanonicalizeBindings()(shorter))
