"""MergeComposite without the type inference that follows each pattern which changed nothing.

Every pattern is still tried, in order, by TVM's own matcher, and every check is still called.
"""

from __future__ import annotations

from typing import Any, List

from tvm import relay

from partdiff.worker.engines.relay.speedups.dataflow import (
    UnknownError,
    in_place_of,
    sole_function,
    with_main,
)

NAME = "types are not inferred again after a pattern that matched nothing"


def with_less_inference(stock_merge: Any, partition: Any) -> Any:
    """Wrap MergeComposite's constructor. `partition` is TVM's own, for one pattern."""

    def merge_composite(names: List[str], patterns: List[Any], *checks: Any) -> Any:
        stock = stock_merge(names, patterns, *checks)

        def run(module: Any) -> Any:
            try:
                function = sole_function(module)
            except UnknownError:
                return stock(module)
            for position, (name, pattern, check) in enumerate(zip(names, patterns, checks)):
                merged = partition(pattern, function, {"Composite": name}, check)
                if position == 0 or not merged.same_as(function):  # it may have come untyped
                    module = relay.transform.InferType()(with_main(module, merged))
                    function = module["main"]
            return module

        complete = 0 < len(names) == len(patterns) == len(checks)
        return in_place_of(stock, run) if complete else stock

    return merge_composite
