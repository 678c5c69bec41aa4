"""Hears of every pass on either engine, whoever runs it and in whatever context."""

from __future__ import annotations

from typing import Any, Callable, Dict, List, Tuple

import tvm

from partdiff.snapshot import PassRecord
from partdiff.worker.process.journal import Journal
from partdiff.worker.process.patches import Patch

_RUN = Patch("tvm.ir.transform:Pass.__call__", "learn which passes a pipeline plans, and so skips")
_CONTEXT = Patch("tvm.ir.transform:PassContext.__init__", "follow a pipeline into its own context")


class PassHooks:
    """The base of each engine's Timeline, which says what to do before and after a pass."""

    _journal: Journal

    def __init__(self, stock: Any, convert_layout: Patch) -> None:
        """`stock` is the module of TVM's own passes."""
        self.merges_regions = False
        self._stock, self._convert_layout = stock, convert_layout
        self._started = False
        self._conversions: List[Tuple[Any, Dict[str, List[str]]]] = []
        self._plan: List[Tuple[Any, bool]] = []
        """The passes to come, each with whether TVM may leave it out."""
        self._running: List[Any] = []
        self._calls = self._records = 0

    def install(self) -> None:
        """Hook TVM before any user code is loaded. Nothing is recorded until `start`."""
        convert_layout, run_pass = self._convert_layout.current(), _RUN.current()
        new_context, instrument = _CONTEXT.current(), _Instrument(self)

        def convert(layouts: Any, *rest: Any) -> Any:
            made = convert_layout(layouts, *rest)
            wanted = {str(op): list(map(str, layout)) for op, layout in layouts.items()}
            self._conversions.append((made, wanted))
            return made

        def run(called: Any, module: Any) -> Any:
            if not (self._started and self._looks_inside()):
                return self._call(run_pass, called, module)
            outer = self._plan, self._running[:], self._calls
            self._plan, self._calls = self._members(called, skippable=False), self._calls + 1
            try:
                result = self._call(run_pass, called, module)
                self._note_skipped()
                return result
            finally:
                self._plan, self._running, self._calls = outer

        def open_context(context: Any, *arguments: Any, **keywords: Any) -> None:
            if self._listens() and self._looks_inside() and len(arguments) < 4:
                keywords["instruments"] = [*(keywords.get("instruments") or ()), instrument]
            new_context(context, *arguments, **keywords)

        self._convert_layout.apply(convert)
        _RUN.apply(run)
        _CONTEXT.apply(open_context)

    def stop(self) -> None:
        self._started = False

    def should_run(self, module: Any, name: str) -> bool:
        return True

    def before_pass(self, module: Any, name: str) -> None:
        raise NotImplementedError

    def after_pass(self, module: Any, name: str) -> None:
        raise NotImplementedError

    def _call(self, run_pass: Callable[[Any, Any], Any], called: Any, module: Any) -> Any:
        """Python code calls a pass."""
        return run_pass(called, module)

    def _listens(self) -> bool:
        return self._started

    def _looks_inside(self) -> bool:
        """Whether a pass that starts now is a step of its own, and no part of a running one."""
        return not self._calls

    def _level(self, planned: Any) -> int:
        return int(planned.info.opt_level)

    def _members(self, called: Any, skippable: bool) -> List[Tuple[Any, bool]]:
        """TVM's own sequences, such as FoldScaleAxis, count as one pass."""
        stock = hasattr(self._stock, str(called.info.name))
        if stock or not isinstance(called, tvm.transform.Sequential):
            return [(called, skippable)]
        return [member for each in called.passes for member in self._members(each, skippable=True)]

    def _next(self, name: str) -> Any:
        """The planned pass that is now starting, or None."""
        self._note_skipped()
        return self._plan.pop(0)[0] if self._plan and self._plan[0][0].info.name == name else None

    def _note_skipped(self) -> None:
        """TVM tells instruments nothing of a pass that it skips, so the plan must say."""
        context = tvm.transform.PassContext.current()
        while self._plan and self._plan[0][1]:
            name, level = str(self._plan[0][0].info.name), self._level(self._plan[0][0])
            record = PassRecord(name, skipped=True)
            if name not in context.disabled_pass:
                if level <= context.opt_level or name in context.required_pass:
                    return
                record.needs_level, record.skipped_at = level, int(context.opt_level)
            self._record(record, self._plan.pop(0)[0])

    def _record(self, record: PassRecord, planned: Any) -> None:
        record.converts = next((v for made, v in self._conversions if made.same_as(planned)), {})
        self._records += 1
        self._journal.passed(record)


@tvm.instrument.pass_instrument
class _Instrument:
    def __init__(self, hooks: PassHooks) -> None:
        self._hooks = hooks

    def should_run(self, module: Any, info: Any) -> bool:
        return self._hooks.should_run(module, str(info.name))

    def run_before_pass(self, module: Any, info: Any) -> None:
        self._hooks.before_pass(module, str(info.name))

    def run_after_pass(self, module: Any, info: Any) -> None:
        self._hooks.after_pass(module, str(info.name))
