"""Records what each pass of a pipeline added, removed or never got to do."""

from __future__ import annotations

from collections import Counter
from typing import Any, Optional

from tvm import relax

from partdiff.worker.engines.relax.call_sites import RelaxWalk
from partdiff.worker.engines.relax.observer import RelaxObserver
from partdiff.worker.engines.relax.reader import RelaxReader
from partdiff.worker.pipeline.call_sites import CONTROL_FLOW
from partdiff.worker.pipeline.census import Census, changes
from partdiff.worker.pipeline.pass_hooks import PassHooks
from partdiff.worker.process.journal import Journal
from partdiff.worker.process.patches import Patch

_FUSE, _MERGE = "FuseOpsByPattern", "MergeCompositeFunctions"
_CONVERT = Patch("tvm.relax.transform._ffi_api:ConvertLayout", "learn which layouts it asks for")


class RelaxTimeline(PassHooks):
    """For each open pass, `_running` has its name, the pass if planned, and the records before."""

    def __init__(self, observer: RelaxObserver) -> None:
        super().__init__(relax.transform, _CONVERT)
        self.fused: Optional[Any] = None
        """The module as the last pass that draws regions left it."""
        self._observer = observer

    def start(self, module: Any, journal: Journal, reader: RelaxReader) -> None:
        self._started, self._journal, self._reader = True, journal, reader
        self._census: Census = census(reader.walk(module))

    def should_run(self, module: Any, name: str) -> bool:
        if name == "RunCodegen":
            self._journal.applied("RunCodegen skipped, so that the regions stay in the module")
            self._next(name)
        return name != "RunCodegen"

    def before_pass(self, module: Any, name: str) -> None:
        planned = self._next(name) if self._looks_inside() else None
        if planned is not None:
            self._journal.stage("partition", name)
        if name == _FUSE:
            self._observer.before_fusing(self._reader.walk(module))
        if name == _MERGE and (CONTROL_FLOW, "") in self._census:
            self._journal.suspect(
                "The model has control flow, which MergeCompositeFunctions cannot walk. "
                "Cut it off with --output-node or --shape."
            )
        self._running.append((name, planned, self._records))

    def after_pass(self, module: Any, name: str) -> None:
        _, planned, records = self._running.pop()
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

    def _looks_inside(self) -> bool:
        """TVM's passes count as one step, whatever they run inside. A user's may hold others."""
        return not any(hasattr(relax.transform, name) for name, _, _ in self._running)


def census(walk: RelaxWalk) -> Census:
    return Counter(
        (site.op, site.attrs.get("data_layout") or site.attrs.get("layout") or "")
        for site in walk.calls()
    )
