"""An open model on Relay."""

from __future__ import annotations

import re
from typing import Any, Dict, List, Sequence

import tvm

from partdiff.engines.relay import versions as supported
from partdiff.errors import PartdiffError

if supported.is_older(tvm.__version__, supported.OLDEST_THAT_LOADS):
    raise PartdiffError(f"{supported.too_old(tvm.__version__)}. {supported.USE_A_DUMP}")

try:
    from tvm import relay
except ImportError as error:
    if error.name and not error.name.startswith("tvm"):
        raise PartdiffError(
            f"this Python's TVM needs the package '{error.name}'. Install it there."
        ) from None
    raise PartdiffError(
        f"this Python has TVM {tvm.__version__}, which has no Relay. "
        "Use --engine relax, or a Python with TVM 0.19 or older."
    ) from None

from partdiff.engines.relay.declaration import ENGINE
from partdiff.engines.relay.rewrites import limits
from partdiff.protocol.events import Judged
from partdiff.protocol.requests import ModelRequest, PipelineRequest
from partdiff.protocol.submodels import Cutter
from partdiff.snapshot import Graph, parts
from partdiff.worker.emit.writer import Writer
from partdiff.worker.engines.relay import backends, speedups
from partdiff.worker.engines.relay.importers import import_model
from partdiff.worker.engines.relay.importers.imported import ImportedRelay
from partdiff.worker.engines.relay.observer import RelayObserver
from partdiff.worker.engines.relay.part_names import restore_part_names
from partdiff.worker.engines.relay.program import program_of
from partdiff.worker.engines.relay.reader import RelayReader
from partdiff.worker.engines.relay.seeded_weights import SeededWeights
from partdiff.worker.engines.relay.skipping import skipping
from partdiff.worker.engines.relay.speedups import stored_import
from partdiff.worker.engines.relay.submodels import RelayCutter
from partdiff.worker.engines.relay.timeline import RelayTimeline, shallow_copy
from partdiff.worker.engines.relay.values import tensors
from partdiff.worker.engines.relay.within_limits import suggest_steps
from partdiff.worker.numerics.program import Program
from partdiff.worker.pipeline.pipeline_run import Run, suggest_remedies
from partdiff.worker.pipeline.prepare import prepared, prepared_on_record
from partdiff.worker.process import user_code
from partdiff.worker.process.journal import Journal
from partdiff.worker.process.second_model import Aside

VERSIONS = {"tvm": str(tvm.__version__)}
_FUSION_PATTERNS = {
    0: "elementwise",
    1: "broadcast",
    2: "injective",
    3: "reduction",
    4: "output-fusable",
    7: "tuple",
    8: "opaque",
}


class RelayModel(SeededWeights):
    engine = ENGINE

    def __init__(self, request: ModelRequest, journal: Journal) -> None:
        if supported.is_older(tvm.__version__):
            journal.caveat(f"{supported.too_old(tvm.__version__)}. {supported.USE_A_DUMP}")
        self._stock_ops = tvm.ir.Op.list_op_names()
        if not request.stock:
            speedups.install(journal)
        self._observer = RelayObserver()
        self._observer.install()
        self._timeline = RelayTimeline(self._observer)
        self._timeline.install()
        super().__init__(request, journal)

    def _import(self, request: ModelRequest, journal: Journal) -> ImportedRelay:
        for plugin in request.plugins:
            user_code.load_module(plugin)
        with self._timeline.inferring_less():
            return stored_import.import_once(
                lambda: speedups.run_importer(import_model, request, journal), request, journal
            )

    def _hold(self, imported: ImportedRelay) -> Graph:
        self._module, self._params = imported.module, imported.params
        self._observer.reader = RelayReader(imported.params, imported.source_ops)
        self._typed_module = _typed(self._module)
        self._reading = self._observer.read(self._typed_module)
        return self._reading.graph

    def _partition(self, request: PipelineRequest, journal: Journal) -> None:
        with self._timeline.inferring_less():
            self._run(request, journal)

    def _run(self, request: PipelineRequest, journal: Journal) -> None:
        settings, module = request.settings, self._module
        if request.skips:
            module = skipping(self._typed_module, self._reading, request.skips)
        census = self._timeline.census
        module = prepared_on_record(settings, module, self._params, census, journal)
        journal.stage("partition")
        self._observer.assumptions.numbers = set(request.assumed)
        steps = {step.partition("=")[0] for step in settings.before}
        has_parts = any(rewrite.name in steps for rewrite in limits.IN_ORDER)
        has_parts |= any(parts.shared_name(node.names) for node in self._reading.graph.nodes)
        rewritten = self._observer.read(_typed(module)).graph if has_parts else None
        run = Run(module, self._params, request, journal, self._observer)
        self._timeline.start(module, journal)
        with tvm.transform.PassContext(opt_level=settings.opt_level):
            module = backends.partition(run)
        self._timeline.stop()
        # A typed function may still hold calls that a rewrite left without types.
        self._describe(relay.transform.InferType()(shallow_copy(module)), run, rewritten)

    def tensorflow_operators(self) -> List[str]:
        from partdiff.worker.engines.relay.importers import frozen_graph  # it loads TensorFlow

        return sorted(frozen_graph.accepted_operators())

    def writer(self) -> Writer:
        return Writer("relay", self._request, self._module, self._params, self._import)

    def cutter(self) -> Cutter:
        if self._request.format == "onnx":
            return super().cutter()
        return RelayCutter(self._request.path, _typed(self._module), self._params)

    def program(self, steps: Sequence[str] = ()) -> Program:
        return self._program(self._module, self._params, self._observer.reader, steps)

    def other_program(self, request: ModelRequest, steps: Sequence[str] = ()) -> Program:
        other = self._import(request, Aside(self._journal))
        reader = RelayReader(other.params, other.source_ops)
        return self._program(other.module, other.params, reader, steps)

    def _program(
        self, module: Any, params: Any, reader: RelayReader, steps: Sequence[str]
    ) -> Program:
        module = _typed(module)
        if steps:
            kinds = [tensors(each.checked_type)[0] for each in module["main"].params]
            pin = ["pin-batch"] * any(None in kind.shape for kind in kinds)
            with self._timeline.inferring_less():
                module = prepared("relay", [*steps, *pin], shallow_copy(module), params)
        return program_of(module, params, reader, self._request.stock)

    def _describe(self, module: Any, run: Run, rewritten: Graph | None) -> None:
        """`rewritten` is the graph that the pipeline was given, if it may have split layers."""
        final = self._observer.read(module)
        judged = self._observer.judged(self._timeline.annotated, final)
        if rewritten is not None:
            restore_part_names(rewritten, final.graph)
            restore_part_names(rewritten, judged.graph)
        self._observer.attach(judged, self._timeline.outlined)
        suggest_remedies(judged.graph, run)
        if not run.request.assumed:
            suggest_steps(judged, self._observer.checks, run.journal)
        if judged is not final:
            run.journal.send(Judged(judged.graph))
        run.journal.fill(
            partitioned=final.graph,
            merges_regions=self._timeline.merges_regions or self._timeline.outlined is None,
            custom_ops=self._custom_ops({node.op for node in final.graph.nodes}),
            text=_text(module),
        )

    def _custom_ops(self, present: set[str]) -> Dict[str, str]:
        registered = tvm.ir.Op.list_op_names()
        if len(registered) == len(self._stock_ops):  # reading each name is slow
            return {}
        found = {}
        for name in present.intersection(map(str, registered)) - set(map(str, self._stock_ops)):
            pattern = tvm.ir.Op.get(name).get_attr("TOpPattern")
            found[name] = "unset" if pattern is None else _FUSION_PATTERNS[int(pattern)]
        return found


def _typed(module: Any) -> Any:
    functions = module.functions.values()
    if all(function._checked_type_ is not None for function in functions):
        return module
    return relay.transform.InferType()(shallow_copy(module))


def _text(module: Any) -> str:
    """mrvl writes the current folder into the module, and a snapshot must not depend on that."""
    return re.sub(r'working_dir="(?:[^"\\]|\\.)*"', 'working_dir="."', module.astext(False))


Model = RelayModel
