"""Records what each pass of a pipeline added, removed or never got to do."""

from __future__ import annotations

from collections import Counter
from typing import Any, Dict, List, Optional, Tuple

import tvm
from tvm import relay

from partdiff.snapshot import PassRecord
from partdiff.worker.census import Census, changes
from partdiff.worker.journal import Journal
from partdiff.worker.relay.call_sites import ANNOTATIONS
from partdiff.worker.relay.observer import Observer
from partdiff.worker.relay.values import address

_PARTS_OF_PARTITION_GRAPH = (
    "FlattenNestedTuples",
    "RemoveDefaultAnnotations",
    "NameMangleExtFuncs",
)
_KEEP_OPERATORS = ("InferType", "AnnotateTarget", "MergeCompilerRegions")


class Timeline:
    def __init__(self, observer: Observer) -> None:
        self.annotated: Optional[Any] = None
        self.outlined: Optional[Any] = None
        """The module as the last PartitionGraph found it, and as it left it."""
        self.merges_regions = False
        self._observer = observer
        self._journal: Optional[Journal] = None
        self._census: Census = {}
        self._conversions: Dict[int, Tuple[Any, Dict[str, List[str]]]] = {}
        self._plan: List[Any] = []
        self._running: List[Optional[Any]] = []
        self._calls = 0

    def install(self) -> None:
        """Hook TVM before any user code is loaded. Nothing is recorded until `start`."""
        convert_layout = relay.transform._ffi_api.ConvertLayout
        run_pass, new_context = tvm.transform.Pass.__call__, tvm.transform.PassContext.__init__
        instrument = _instrument(self)

        def convert(layouts: Any) -> Any:
            made = convert_layout(layouts)
            wanted = {str(op): [str(each) for each in value] for op, value in layouts.items()}
            self._conversions[address(made)] = made, wanted
            return made

        def run(called: Any, module: Any) -> Any:
            if self._journal is None or self._calls:
                return run_pass(called, module)
            self._plan, self._calls = _members(called, skippable=False), 1
            try:
                result = run_pass(called, module)
                self._note_skipped()
                return result
            finally:
                self._plan, self._running, self._calls = [], [], 0

        def open_context(context: Any, *arguments: Any, **keywords: Any) -> None:
            # A pipeline that opens a context of its own would otherwise drop the instrument.
            if self._journal is not None and not self._calls and len(arguments) < 4:
                keywords["instruments"] = [*(keywords.get("instruments") or ()), instrument]
            new_context(context, *arguments, **keywords)

        relay.transform._ffi_api.ConvertLayout = convert
        tvm.transform.Pass.__call__ = run
        tvm.transform.PassContext.__init__ = open_context

    def start(self, module: Any, journal: Journal) -> None:
        self._journal, self._census = journal, self.census(module)

    def stop(self) -> None:
        self._journal = None

    def census(self, module: Any) -> Census:
        counts: Counter[Tuple[str, str]] = Counter()
        keys = self._observer.reader.keys

        def count(expr: Any) -> None:
            if isinstance(expr, relay.Call) and isinstance(expr.op, tvm.ir.Op):
                name = keys.op_name(expr.op)
                if "conv" in name or "pool" in name:
                    attrs = keys.attrs(expr.attrs)[0]
                    counts[name, attrs.get("data_layout") or attrs.get("layout") or ""] += 1
                elif name not in ANNOTATIONS:
                    counts[name, ""] += 1

        for function in module.functions.values():
            if isinstance(function, relay.Function):
                relay.analysis.post_order_visit(function, count)
        return counts

    def before_pass(self, module: Any, info: Any) -> None:
        if self._journal is None:
            return
        planned = None
        if not any(each is not None for each in self._running):
            self._note_skipped()
            if self._plan and self._plan[0][0].info.name == info.name:
                planned = self._plan.pop(0)[0]
                hidden = info.name in _PARTS_OF_PARTITION_GRAPH
                self._journal.stage("partition", "PartitionGraph" if hidden else str(info.name))
                if info.name == "PartitionGraph":
                    self.annotated = shallow_copy(module)
                if info.name == "AnnotateTarget":
                    self._census = self.census(module)
                    self._observer.before_annotation(sorted({op for op, _ in self._census}))
        self._running.append(planned)

    def after_pass(self, module: Any) -> None:
        finished = self._running.pop() if self._running else None
        if finished is None or self._journal is None:
            return
        name, before = str(finished.info.name), self._census
        if name in _PARTS_OF_PARTITION_GRAPH:
            return
        if name not in _KEEP_OPERATORS:
            self._census = self.census(module)
        record = changes(name, before, self._census)
        record.converts = self._converts(finished)
        self._journal.passed(record)
        self._journal.stage("partition")
        self.merges_regions |= name == "MergeCompilerRegions"
        if name == "PartitionGraph":
            self.outlined = shallow_copy(module)

    def _note_skipped(self) -> None:
        """TVM tells instruments nothing of a pass that it skips, so the plan must say."""
        context = tvm.transform.PassContext.current()
        while self._plan and self._journal is not None:
            planned, skippable = self._plan[0]
            name, level = str(planned.info.name), _level(planned)
            disabled = name in context.disabled_pass
            low = level > context.opt_level and name not in context.required_pass
            if not (skippable and (disabled or low)):
                return
            self._plan.pop(0)
            record = PassRecord(name, skipped=True, converts=self._converts(planned))
            if not disabled:
                record.needs_level, record.skipped_at = level, int(context.opt_level)
            self._journal.passed(record)

    def _converts(self, planned: Any) -> Dict[str, List[str]]:
        return self._conversions.get(address(planned), (None, {}))[1]


def shallow_copy(module: Any) -> Any:
    """Passes and pipelines change the module that they are given."""
    return tvm.IRModule(module.functions, module.type_definitions)


def _members(called: Any, skippable: bool) -> List[Tuple[Any, bool]]:
    """A pipeline's passes in order. TVM's own sequences, such as FoldScaleAxis, count as one."""
    stock = hasattr(relay.transform, str(called.info.name))
    if not isinstance(called, tvm.transform.Sequential) or stock:
        return [(called, skippable or isinstance(called, tvm.transform.Sequential))]
    return [member for each in called.passes for member in _members(each, skippable=True)]


def _level(planned: Any) -> int:
    """FoldScaleAxis has level 0, but folds nothing below the level of its parts."""
    parts = planned.passes if planned.info.name == "FoldScaleAxis" else [planned]
    return max(int(part.info.opt_level) for part in parts)


def _instrument(timeline: Timeline) -> Any:
    @tvm.instrument.pass_instrument
    class Instrument:
        def run_before_pass(self, module: Any, info: Any) -> None:
            timeline.before_pass(module, info)

        def run_after_pass(self, module: Any, info: Any) -> None:
            timeline.after_pass(module)

    return Instrument()
