"""An open model on ONNX Runtime."""

from __future__ import annotations

import contextlib
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, Dict, Iterator, List, Sequence

import onnxruntime

from partdiff.errors import PartdiffError

if not hasattr(onnxruntime.InferenceSession, "get_provider_graph_assignment_info"):
    raise PartdiffError(
        f"onnxruntime {onnxruntime.__version__} keeps no record of its placement. "
        "Use 1.24 or newer, or leave out --python to let partdiff set one up."
    )

from partdiff.engines.onnxruntime.declaration import ENGINE
from partdiff.protocol.numerics import CheckFileSteps, EditFile
from partdiff.protocol.requests import ModelRequest, PipelineRequest
from partdiff.protocol.submodels import Cutter, SubmodelPipeline
from partdiff.protocol.timing import MeasureTime, Timings
from partdiff.snapshot import INPUT, Numerics, PassRecord, Tensor
from partdiff.snapshot.codec import decode
from partdiff.snapshot.fragments import bare_input
from partdiff.worker.emit.onnx.runs import seeded_feeds, users_feeds
from partdiff.worker.engines.onnxruntime import (
    caveats,
    files,
    origins,
    regions,
    stopwatch,
    tensor_types,
)
from partdiff.worker.engines.onnxruntime.files import SavedModel
from partdiff.worker.engines.onnxruntime.log import complaints_in
from partdiff.worker.engines.onnxruntime.optimised import placed_graph
from partdiff.worker.engines.onnxruntime.providers import Provider, provider_for
from partdiff.worker.engines.onnxruntime.reader import Reading
from partdiff.worker.engines.onnxruntime.record import record_of
from partdiff.worker.engines.onnxruntime.verdicts import Verdicts
from partdiff.worker.process import own_python, scratch, user_code
from partdiff.worker.process.journal import Journal
from partdiff.worker.process.second_model import Aside
from partdiff.worker.submodels import as_request, cutter_for_onnx

VERSIONS = {"onnxruntime": str(onnxruntime.__version__)}


class Model:
    def __init__(self, request: ModelRequest, journal: Journal) -> None:
        self._request, self._journal, self._folder = request, journal, scratch.emptied()
        for plugin in request.plugins:
            user_code.load_module(plugin)
        if not request.unimported:
            self._open(request, self._folder, journal)

    def partition(self, request: PipelineRequest, journal: Journal) -> None:
        settings = request.settings
        provider = provider_for(settings.backend, settings.options)
        caveats.about_provider(provider, journal)
        with self._new_folder() as folder:
            if isinstance(request, SubmodelPipeline):
                submodel = self.cutter().cut(request.submodel)
                self._open(as_request(submodel, self._request, journal), folder, journal)
            source = self._after(settings.before, folder / "edited", journal)
            if settings.backend:
                self._place(source, provider, folder, journal)
            else:
                journal.fill(partitioned=Reading(source, source.types).graph)

    def cutter(self) -> Cutter:
        return cutter_for_onnx(self._request, self._journal, ENGINE.title)

    def check_file_steps(self, task: CheckFileSteps) -> Numerics:
        samples = {each.name: each.path for each in task.inputs}
        with self._new_folder() as folder:
            path = str(folder / "edited.onnx")
            return self._edit(EditFile(self._request, task.steps, path, True, samples))

    def measure_time(self, task: MeasureTime) -> Timings:
        placements = {"host": replace(task.today, backend=""), "today": task.today}
        if task.fix:
            placements["fix"] = task.fix
        providers = {name: provider_for(s.backend, s.options) for name, s in placements.items()}
        if providers["today"].is_emulated:
            return Timings(
                obstacle="this machine has no such NPU, and an emulator's time means nothing"
            )
        if not self._has_sizes():
            return Timings(obstacle="its inputs have open sizes. Give them with --dim or --shape")
        types = self._input_types()
        feed = next(seeded_feeds(types))
        feed.update(next(users_feeds(types, {each.name: each.path for each in task.inputs}), {}))
        with self._new_folder() as folder:
            runs = {
                name: (self._after(each.before, folder / name, self._journal).path, providers[name])
                for name, each in placements.items()
            }
            return Timings(stopwatch.timings(runs, feed))

    def _open(self, request: ModelRequest, folder: Path, journal: Journal) -> None:
        self._request, self._source = request, files.saved(request, folder, journal)
        tensor_types.in_order(self._source.proto.graph, request.path)  # it names a damaged file
        self._file = Reading(self._source, self._source.types)
        self._file.add_fingerprints()
        caveats.about_sizes(self._file, request, journal)
        journal.fill(imported=self._file.graph)

    def _after(self, steps: Sequence[str], folder: Path, journal: Journal) -> SavedModel:
        if not steps:
            return self._source
        journal.stage("before", ", ".join(steps))
        folder.mkdir()
        path = str(folder / "edited.onnx")
        self._edit(EditFile(self._request, list(steps), path))
        return files.saved(replace(self._request, path=path), folder, Aside(journal))

    def _edit(self, question: EditFile) -> Numerics:
        question = replace(question, model=own_python.shareable(question.model))
        with tempfile.TemporaryFile() as unused:
            module = "partdiff.worker.emit.onnx.file_steps"
            return decode(Numerics, own_python.ask(module, question, unused, self._journal))

    def _place(
        self, source: SavedModel, provider: Provider, folder: Path, journal: Journal
    ) -> None:
        journal.stage("partition")
        record = record_of(source.path, provider, folder)
        print(*complaints_in(record.log), sep="\n", file=sys.stderr)
        if record.error:
            journal.suspect("", self._nodes_named_in(record.error))
            raise SessionError(record.error.replace(str(folder), "a temporary folder"))
        final = placed_graph(source, provider, record, folder)
        placed = Reading(final, tensor_types.of_graph(final.proto, source.types))
        origins.link(placed, self._file)
        for sentence in regions.assign(placed, record, provider.short_name):
            journal.caveat(sentence)
        journal.stage("partition", "the providers' checks of single nodes")
        Verdicts(placed, provider, record.log, self._folder, self._has_sizes()).attach()
        caveats.about_placement(placed, self._file, provider, journal)

        before, after = (Counter(n.op for n in each.graph.nodes) for each in (self._file, placed))
        journal.passed(PassRecord("GraphOptimizers", dict(after - before), dict(before - after)))
        # A provider with kernels of its own claims one node at a time, and compiles no regions.
        merges = not record.regions[1:] or any(nodes[1:] for nodes in record.regions)
        is_listed = any(provider.short_name == each.name for each in ENGINE.backends)
        journal.fill(partitioned=placed.graph, merges_regions=merges or is_listed)

    def _nodes_named_in(self, error: str) -> List[str]:
        names = (node.label for node in self._file.graph.nodes if node.op != INPUT)
        marks = ("'{}'", "`{}`", '"{}"', "({})")
        return [name for name in names if any(mark.format(name) in error for mark in marks)]

    def _input_types(self) -> Dict[str, Tensor]:
        """With the user's sizes, and a batch of 1 where none is given."""
        given: Dict[str, Any] = {bare_input(n): tuple(s) for n, s in self._request.shapes.items()}
        types = {}
        for value in self._source.inputs:
            kind = self._file.operand(value.name).type
            shape = tuple(size if at else size or 1 for at, size in enumerate(kind.shape))
            types[value.name] = replace(kind, shape=given.get(bare_input(value.name), shape))
        return types

    def _has_sizes(self) -> bool:
        return not any(None in kind.shape for kind in self._input_types().values())

    @contextlib.contextmanager
    def _new_folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._folder) as name:
            yield Path(name)


class SessionError(Exception):
    """ONNX Runtime cannot create the session."""
