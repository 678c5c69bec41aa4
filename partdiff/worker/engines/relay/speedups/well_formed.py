"""Checks a function that is put into a module in two walks over it, where TVM takes seven.

TVM checks each function that a pass returns, and copies it to do so.
"""

from __future__ import annotations

from typing import Any

from tvm import relay

from partdiff.worker.process.patches import GlobalFunction

NAME = "a function is checked without a copy of it"

_CHECK = GlobalFunction("relay.ir.WarnIfMalformed", "check a function without copying it")


def install() -> None:
    stock, analysis = _CHECK.current(), relay.analysis

    def check(module: Any, function: Any) -> None:
        """TVM's own check words any fault. Free type variables it leaves to the next inference."""
        is_plain = isinstance(function, relay.Function) and not module.type_definitions
        if not (is_plain and analysis.well_formed(function)) or analysis.free_vars(function):
            stock(module, function)

    _CHECK.apply(check)
