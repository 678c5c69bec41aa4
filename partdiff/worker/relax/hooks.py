"""Patches TVM so that a Timeline hears of every pass, whoever runs it and in whatever context."""

from __future__ import annotations

from typing import Any, Optional

import tvm
from tvm import relax

from partdiff.worker.relax.timeline import Conversions, Timeline
from partdiff.worker.relax.values import address


class Hooks:
    """Installed before any user code is loaded. Nothing is recorded until `timeline` is set."""

    def __init__(self) -> None:
        self.timeline: Optional[Timeline] = None
        self.conversions: Conversions = {}

    def install(self) -> None:
        api, transform = relax.transform._ffi_api, tvm.transform
        convert_layout, run_pass = api.ConvertLayout, transform.Pass.__call__
        new_context = transform.PassContext.__init__

        def convert(layouts: Any, *rest: Any) -> Any:
            made = convert_layout(layouts, *rest)
            wanted = {str(op): list(map(str, layout)) for op, layout in layouts.items()}
            self.conversions[address(made)] = made, wanted
            return made

        def run(called: Any, module: Any) -> Any:
            if self.timeline is None or self.timeline.inside_stock_pass:
                return run_pass(called, module)
            return self.timeline.follow(called, lambda: run_pass(called, module))

        def open_context(context: Any, *arguments: Any, **keywords: Any) -> None:
            # A pipeline that opens a context of its own would otherwise drop the instrument.
            if self.timeline and not self.timeline.inside_stock_pass and len(arguments) < 4:
                others = keywords.get("instruments") or ()
                keywords["instruments"] = [*others, _Instrument(self.timeline)]
            new_context(context, *arguments, **keywords)

        api.ConvertLayout = convert
        transform.Pass.__call__ = run
        transform.PassContext.__init__ = open_context


@tvm.instrument.pass_instrument
class _Instrument:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline

    def should_run(self, module: Any, info: Any) -> bool:
        return self._timeline.should_run(str(info.name))

    def run_before_pass(self, module: Any, info: Any) -> None:
        self._timeline.before_pass(module, str(info.name))

    def run_after_pass(self, module: Any, info: Any) -> None:
        self._timeline.after_pass(module)
