"""Records what each pass of a pipeline added, removed or never got to do."""

from __future__ import annotations

from collections import Counter
from typing import Any, Dict, List, Optional, Tuple

import tvm
from tvm import relax

from partdiff.snapshot import PassRecord
from partdiff.worker.census import Census, changes
from partdiff.worker.journal import Journal
from partdiff.worker.relax.call_sites import CONTROL_FLOW, Walk
from partdiff.worker.relax.observer import Observer
from partdiff.worker.relax.reader import Reader
from partdiff.worker.relax.values import address

_FUSE, _MERGE = "FuseOpsByPattern", "MergeCompositeFunctions"

Conversions = Dict[int, Tuple[Any, Dict[str, List[str]]]]
"""Each ConvertLayout pass and the layouts that it asks for, by its address."""


class Timeline:
    def __init__(
        self,
        module: Any,
        conversions: Conversions,
        reader: Reader,
        observer: Observer,
        journal: Journal,
    ) -> None:
        self.fused: Optional[Any] = None
        """The module as the last pass that draws regions left it."""
        self.merges_regions = False
        self._conversions = conversions
        self._reader, self._observer, self._journal = reader, observer, journal
        self._census = census(reader.walk(module))
        self._plan: List[Tuple[Any, bool]] = []
        self._running: List[Tuple[str, Any, int]] = []
        """Each open pass: its name, the pass if it was planned, and the records before it."""
        self._records = 0

    @property
    def inside_stock_pass(self) -> bool:
        """TVM's passes count as one step, whatever they run inside. A user's may hold others."""
        return any(hasattr(relax.transform, name) for name, _, _ in self._running)

    def follow(self, called: Any, run: Any) -> Any:
        outer, depth = self._plan, len(self._running)
        self._plan = _members(called, skippable=False)
        try:
            result = run()
            self._note_skipped()
            return result
        finally:
            self._plan, self._running = outer, self._running[:depth]

    def should_run(self, name: str) -> bool:
        if name == "RunCodegen":
            self._journal.applied("RunCodegen skipped, so that the regions stay in the module")
            self._next(name)
        return name != "RunCodegen"

    def before_pass(self, module: Any, name: str) -> None:
        planned = None if self.inside_stock_pass else self._next(name)
        if planned is not None:
            self._journal.stage("partition", name)
        if name == _FUSE:
            self._observer.fusing = self._reader.walk(module)
        if name == _MERGE and (CONTROL_FLOW, "") in self._census:
            self._journal.suspect(
                "The model has control flow, which MergeCompositeFunctions cannot walk. "
                "Cut it off with --output-node or --shape."
            )
        self._running.append((name, planned, self._records))

    def after_pass(self, module: Any) -> None:
        name, planned, records = self._running.pop()
        self.merges_regions |= name == _MERGE
        if name in (_FUSE, _MERGE):
            self.fused = module.clone()
        if planned is None:
            return
        before = self._census
        if name not in (_FUSE, _MERGE):
            self._census = census(self._reader.walk(module))
        if records == self._records or before != self._census:
            self._record(changes(name, before, self._census), planned)
        self._journal.stage("partition")

    def _next(self, name: str) -> Any:
        self._note_skipped()
        return self._plan.pop(0)[0] if self._plan and self._plan[0][0].info.name == name else None

    def _note_skipped(self) -> None:
        """TVM tells instruments nothing of a pass that it skips, so the plan must say."""
        context = tvm.transform.PassContext.current()
        while self._plan and self._plan[0][1]:
            info = self._plan[0][0].info
            record = PassRecord(str(info.name), skipped=True)
            if info.name not in context.disabled_pass:
                if info.opt_level <= context.opt_level or info.name in context.required_pass:
                    return
                record.needs_level, record.skipped_at = int(info.opt_level), int(context.opt_level)
            self._record(record, self._plan.pop(0)[0])

    def _record(self, record: PassRecord, planned: Any) -> None:
        record.converts = self._conversions.get(address(planned), (None, {}))[1]
        self._records += 1
        self._journal.passed(record)


def census(walk: Walk) -> Census:
    return Counter(
        (site.op, site.attrs.get("data_layout") or site.attrs.get("layout") or "")
        for site in walk.calls()
    )


def _members(called: Any, skippable: bool) -> List[Tuple[Any, bool]]:
    """A pipeline's passes in order, each with whether TVM may leave it out."""
    stock = hasattr(relax.transform, str(called.info.name))
    if stock or not isinstance(called, tvm.transform.Sequential):
        return [(called, skippable)]
    return [member for each in called.passes for member in _members(each, skippable=True)]
