"""An open model on Relax."""

from __future__ import annotations

import importlib.util
import re
from typing import Any, Sequence, Set, Tuple

import tvm

from partdiff.errors import PartdiffError

if tuple(map(int, re.findall(r"\d+", tvm.__version__)[:2])) < (0, 27):
    raise PartdiffError(
        f"this Python has TVM {tvm.__version__}, and the Relax engine needs 0.27 or newer. "
        + ("Use --engine relay, or leave" if importlib.util.find_spec("tvm.relay") else "Leave")
        + " out --python to let partdiff set one up."
    )

from partdiff.engines.relax.declaration import ENGINE
from partdiff.protocol.events import Judged
from partdiff.protocol.requests import ModelRequest, PipelineRequest
from partdiff.snapshot import Graph
from partdiff.worker.emit.writer import Writer
from partdiff.worker.engines.open_model import OpenModel
from partdiff.worker.engines.relax import backends, speedups
from partdiff.worker.engines.relax.importers import import_model
from partdiff.worker.engines.relax.importers.imported import ImportedRelax
from partdiff.worker.engines.relax.observer import RelaxObserver
from partdiff.worker.engines.relax.program import program_of
from partdiff.worker.engines.relax.reader import RelaxReader
from partdiff.worker.engines.relax.skipping import skipping
from partdiff.worker.engines.relax.timeline import RelaxTimeline, census
from partdiff.worker.numerics.program import Program
from partdiff.worker.pipeline.call_sites import GraphReading
from partdiff.worker.pipeline.pipeline_run import Run, suggest_remedies
from partdiff.worker.pipeline.prepare import prepared, prepared_on_record
from partdiff.worker.process import user_code
from partdiff.worker.process.journal import Journal
from partdiff.worker.process.second_model import Aside

VERSIONS = {"tvm": str(tvm.__version__)}


class RelaxModel(OpenModel):
    """Relax's importers make the weights constants, so `params` is always empty."""

    engine = ENGINE

    def __init__(self, request: ModelRequest, journal: Journal) -> None:
        if not request.stock:
            speedups.install(journal)
        self._observer = RelaxObserver()
        self._observer.install()
        self._timeline = RelaxTimeline(self._observer)
        self._timeline.install()
        for plugin in request.plugins:
            user_code.load_module(plugin)
        super().__init__(request, journal)

    def _import(self, request: ModelRequest, journal: Journal) -> ImportedRelax:
        return import_model(request, journal)

    def _hold(self, imported: ImportedRelax) -> Graph:
        self._module = imported.module
        self._reader = RelaxReader(imported.module, imported.sources())
        return self._reader.imported.graph

    def _partition(self, request: PipelineRequest, journal: Journal) -> None:
        settings, module = request.settings, self._module.clone()
        if request.skips:
            module = skipping(module, self._reader.imported, request.skips)
        module = prepared_on_record(
            settings, module, {}, lambda m: census(self._reader.walk(m)), journal
        )
        run = Run(module, {}, request, journal, self._observer)
        journal.stage("partition")
        self._observer.assumptions.numbers = set(request.assumed)
        timeline = self._timeline
        timeline.start(module, journal, self._reader)
        with tvm.transform.PassContext(opt_level=settings.opt_level):
            module = backends.partition(run)
        timeline.stop()
        final = judged = self._reader.read(module)
        if timeline.fused is not None and not _same(timeline.fused, module):
            fused = self._reader.read(timeline.fused)
            judged = final if _placement(fused) == _placement(final) else fused
        self._observer.attach(judged)
        suggest_remedies(judged.graph, run)
        if judged is not final:
            journal.send(Judged(judged.graph))
        journal.fill(
            partitioned=final.graph,
            merges_regions=timeline.merges_regions,
            text=str(module.script(show_meta=False)),
        )

    def writer(self) -> Writer:
        return Writer("relax", self._request, self._module, {}, import_model)

    def program(self, steps: Sequence[str] = ()) -> Program:
        return self._program(self._module, self._reader, steps)

    def other_program(self, request: ModelRequest, steps: Sequence[str] = ()) -> Program:
        for plugin in request.plugins:
            user_code.load_module(plugin)
        other = import_model(request, Aside(self._journal))
        return self._program(other.module, RelaxReader(other.module, other.sources()), steps)

    def _program(self, module: Any, reader: RelaxReader, steps: Sequence[str]) -> Program:
        if steps:
            module = prepared("relax", [*steps, "pin-batch"], module, {})
        reading = reader.read(module) if steps else reader.imported
        return program_of(module, reading, self._request.stock)


def _same(left: Any, right: Any) -> bool:
    named = [(str(name.name_hint), function) for name, function in right.functions.items()]
    return all(name in left and left[name].same_as(function) for name, function in named)


def _placement(reading: GraphReading) -> Set[Tuple[int, bool]]:
    return {(site.key, site.place.region is None) for site in reading.sites}


Model = RelaxModel
