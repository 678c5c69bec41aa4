"""MergeComposite without the work that it spends on patterns which change nothing.

Each pattern whose last operator is in the graph is still tried, in order, by TVM's own matcher. So
every check is still called.
"""

from __future__ import annotations

from typing import Any, List, Set

import tvm
from tvm import relay
from tvm.relay import dataflow_pattern as dfp

from partdiff.worker.engines.relay.speedups.dataflow import (
    UnknownError,
    in_place_of,
    sole_function,
    with_main,
)
from partdiff.worker.engines.relay.values import address

NAME = "a pattern that matches nothing costs no search or type inference"


def with_less_inference(stock_merge: Any, partition: Any) -> Any:
    """Wrap MergeComposite's constructor. `partition` is TVM's own, for one pattern."""

    def merge_composite(names: List[str], patterns: List[Any], *checks: Any) -> Any:
        stock = stock_merge(names, patterns, *checks)

        def run(module: Any) -> Any:
            try:
                function = sole_function(module)
            except UnknownError:
                return stock(module)
            present = set(map(address, map(tvm.ir.Op.get, relay.analysis.list_op_freqs(module))))
            for position, (name, pattern, check) in enumerate(zip(names, patterns, checks)):
                if position and not _may_match(pattern, present):
                    continue
                merged = partition(pattern, function, {"Composite": name}, check)
                if position == 0 or not merged.same_as(function):  # it may have come untyped
                    module = relay.transform.InferType()(with_main(module, merged))
                    function = module["main"]
            return module

        complete = 0 < len(names) == len(patterns) == len(checks)
        return in_place_of(stock, run) if complete else stock

    return merge_composite


def _may_match(pattern: Any, present: Set[int]) -> bool:
    """False only if the pattern ends in an operator that is not among those `present`."""
    if isinstance(pattern, dfp.AltPattern):
        return _may_match(pattern.left, present) or _may_match(pattern.right, present)
    if isinstance(pattern, dfp.CallPattern):
        return _may_match(pattern.op, present)
    if isinstance(pattern, dfp.TupleGetItemPattern):
        return _may_match(pattern.tuple, present)
    if isinstance(pattern, dfp.AttrPattern):
        return _may_match(pattern.pattern, present)
    if isinstance(pattern, dfp.ExprPattern) and isinstance(pattern.expr, tvm.ir.Op):
        return address(pattern.expr) in present
    return True
