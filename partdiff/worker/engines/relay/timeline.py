"""Records what each pass of a pipeline added, removed or never got to do."""

from __future__ import annotations

import contextlib
import functools
from collections import Counter
from typing import Any, Callable, Iterator, List, Optional, Tuple

import tvm
from tvm import relay

from partdiff.worker.engines.relay import speedups
from partdiff.worker.engines.relay.call_sites import ANNOTATIONS
from partdiff.worker.engines.relay.observer import RelayObserver
from partdiff.worker.engines.relay.speedups.inference import INFER, Inferences
from partdiff.worker.pipeline.census import Census, changes
from partdiff.worker.pipeline.pass_hooks import PassHooks
from partdiff.worker.process.journal import Journal
from partdiff.worker.process.patches import Patch

_PARTS_OF_PARTITION_GRAPH = (
    "FlattenNestedTuples",
    "RemoveDefaultAnnotations",
    "NameMangleExtFuncs",
)
_KEEP_OPERATORS = ("InferType", "AnnotateTarget", "MergeCompilerRegions")
_CONVERT = Patch("tvm.relay.transform._ffi_api:ConvertLayout", "learn which layouts it asks for")


class RelayTimeline(PassHooks):
    def __init__(self, observer: RelayObserver) -> None:
        super().__init__(relay.transform, _CONVERT)
        self.annotated: Optional[Any] = None
        self.outlined: Optional[Any] = None
        """The module as the last PartitionGraph found it, and as it left it."""
        self._observer = observer
        self._inferences: Optional[Inferences] = None
        self._counted: Tuple[Any, Census] = None, Counter()

    @contextlib.contextmanager
    def inferring_less(self) -> Iterator[None]:
        """With the speed-ups, passes that run meanwhile leave out needless inferences."""
        self._inferences = Inferences() if speedups.are_installed() else None
        try:
            with tvm.transform.PassContext():
                yield
        finally:
            self._inferences = None

    def start(self, module: Any, journal: Journal) -> None:
        self._started, self._journal, self._census = True, journal, self.census(module)

    def census(self, module: Any) -> Census:
        functions = list(module.functions.values())
        if len(functions) == 1 and functions[0].same_as(self._counted[0]):
            return self._counted[1]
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

        for function in functions:
            if isinstance(function, relay.Function):
                relay.analysis.post_order_visit(function, count)
        self._counted = (functions[0] if len(functions) == 1 else None), counts
        return counts

    def should_run(self, module: Any, name: str) -> bool:
        if name != INFER or not (self._inferences and self._inferences.is_needless(module)):
            return True
        self.before_pass(module, name)  # the account is the same as without the speed-up
        self._finish(module)
        return False

    def before_pass(self, module: Any, name: str) -> None:
        planned = None if any(each is not None for each in self._running) else self._next(name)
        if planned is not None:
            hidden = name in _PARTS_OF_PARTITION_GRAPH
            self._journal.stage("partition", "PartitionGraph" if hidden else name)
            if name == "PartitionGraph":
                self.annotated = shallow_copy(module)
            if name == "AnnotateTarget":
                self._census = self.census(module)
                self._observer.before_annotation(module, sorted({op for op, _ in self._census}))
        self._running.append(planned)
        if self._inferences:
            following = (str(each.info.name) for each, _ in self._plan)
            self._inferences.before_pass(module, name, following)

    def after_pass(self, module: Any, name: str) -> None:
        if self._inferences:
            self._inferences.after_pass(module, name)
        self._finish(module)

    def _call(self, run_pass: Callable[[Any, Any], Any], called: Any, module: Any) -> Any:
        if self._inferences is None or not isinstance(module, tvm.IRModule):
            return run_pass(called, module)
        infers_first = called.info.name == INFER
        return self._inferences.call(functools.partial(run_pass, called), module, infers_first)

    def _listens(self) -> bool:
        return self._started or self._inferences is not None

    def _finish(self, module: Any) -> None:
        finished = self._running.pop() if self._running else None
        if finished is None:
            return
        name, before = str(finished.info.name), self._census
        if name in _PARTS_OF_PARTITION_GRAPH:
            return
        if name not in _KEEP_OPERATORS:
            self._census = self.census(module)
        self._record(changes(name, before, self._census), finished)
        self._journal.stage("partition")
        self.merges_regions |= name == "MergeCompilerRegions"
        if name == "PartitionGraph":
            self.outlined = shallow_copy(module)

    def _members(self, called: Any, skippable: bool) -> List[Tuple[Any, bool]]:
        """A sequence that is called directly still leaves its parts out."""
        return super()._members(called, skippable or isinstance(called, tvm.transform.Sequential))

    def _level(self, planned: Any) -> int:
        """FoldScaleAxis has level 0, but folds nothing below the level of its parts."""
        parts = planned.passes if planned.info.name == "FoldScaleAxis" else [planned]
        return max(int(part.info.opt_level) for part in parts)


def shallow_copy(module: Any) -> Any:
    """Passes and pipelines change the module that they are given."""
    return tvm.IRModule(module.functions, module.type_definitions)
