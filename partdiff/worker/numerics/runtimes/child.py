"""The process in which a runtime runs. It answers `client.Runtime` on its standard streams."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from typing import Any, Dict, List, Optional, Sequence, Tuple

import numpy as np

from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot.codec import decode
from partdiff.snapshot.fragments import bare_input
from partdiff.worker.frontends.dataflow import needed
from partdiff.worker.numerics.runtimes import messages
from partdiff.worker.numerics.runtimes.file_graph import Cut, FileGraph, OpenFile, Session
from partdiff.worker.numerics.runtimes.messages import (
    Excerpt,
    FileInterface,
    FileStructure,
    Refusal,
    Wanted,
)
from partdiff.worker.process.journal import Journal

_SMALL_SESSIONS, _LARGE_SESSIONS = 1024, 2
_STEPS_IN_A_SMALL_SESSION = 40


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a runtime may print
    encoded, accepted = messages.receive(sys.stdin.buffer)
    service = Service(decode(ModelRequest, encoded), accepted)
    with contextlib.suppress(Exception):  # the first request will meet the same error
        service.interface()
    while True:
        try:
            method, *arguments = messages.receive(sys.stdin.buffer)
        except EOFError:
            os._exit(0)  # TensorFlow's destructors are slow
        try:
            answer = getattr(service, method)(*arguments)
        except Exception as error:  # the runtimes' errors have no common base
            lines = [line for line in str(error).splitlines() if line.strip()]
            answer = Refusal((lines or [type(error).__name__])[0].strip()[:600])
        messages.send(answers, answer)


class Service:
    def __init__(self, request: ModelRequest, accepted: Sequence[str]) -> None:
        self._request, self._accepted = request, accepted
        self._feed: Dict[str, Any] = {}
        self._sizes: Dict[FileGraph, Dict[str, Any]] = {}
        # A session holds a copy of its weights, so only a few large ones are kept.
        self._small_session = functools.lru_cache(_SMALL_SESSIONS)(_session)
        self._large_session = functools.lru_cache(_LARGE_SESSIONS)(_session)

    @functools.cached_property
    def _file(self) -> OpenFile:
        """Each runtime is imported only if it is needed, as TensorFlow takes seconds."""
        journal = Journal(os.open(os.devnull, os.O_WRONLY))
        if self._request.format == "onnx":
            from partdiff.worker.numerics.runtimes import in_onnxruntime

            return in_onnxruntime.open_file(self._request, journal)
        if self._request.format == "tflite":
            from partdiff.worker.numerics.runtimes import in_tflite

            return in_tflite.open_file(self._request, journal)
        from partdiff.worker.numerics.runtimes import in_tensorflow

        return in_tensorflow.open_file(self._request, journal, self._accepted)

    def interface(self) -> FileInterface:
        file = self._file
        results: Dict[str, List[str]] = {}
        for graph in reversed(file.graphs):
            steps = [graph.steps[at] for at in graph.cut((), graph.outputs).steps]
            used = {*graph.outputs, *(tensor for step in steps for tensor in step.reads)}
            for step in steps:
                if step.reads:
                    results[step.name] = [t for t in step.writes if t in used and t[0] != "^"]
        name = f"{file.runtime} {file.library.__version__}"
        inputs, outputs = file.graphs[0].inputs, file.graphs[0].outputs
        quantised = file.graphs[0].quantisation()
        return FileInterface(
            name,
            file.library.__file__,
            inputs,
            file.output_names,
            results,
            file.integers,
            file.caveat,
            file.graphs[-1].precision(),
            {at: quantised[tensor] for at, tensor in enumerate(outputs) if tensor in quantised},
        )

    def structure(self) -> FileStructure:
        graph = self._file.graphs[-1]  # the one that shows the tensors inside functions
        inputs = {name: each.tensor for name, each in graph.inputs.items()}
        order = needed(self._request.path, graph.steps, graph.outputs, set(inputs.values()))
        steps = [graph.steps[at] for at in order]
        return FileStructure(steps, inputs, graph.outputs, graph.sizes, graph.quantisation())

    def spellings(self, names: List[str]) -> Dict[str, str]:
        graph, wanted = self._file.graphs[-1], set(names)
        found = {}
        for step in graph.steps:
            if step.name in wanted and step.reads and step.writes:
                computed = [tensor for tensor in step.reads if graph.cut((), [tensor]).leaves]
                cut = graph.cut(computed, step.writes[:1])
                found[step.name] = graph.digest(cut, step.writes[0], dict.fromkeys(cut.leaves, b""))
        return found

    def start(self, feed: Dict[str, Any]) -> None:
        by_bare_name = {bare_input(name): array for name, array in feed.items()}
        self._feed, self._sizes = {}, {}
        for name, described in self._file.graphs[0].inputs.items():
            array = feed.get(name, by_bare_name.get(bare_input(name)))
            if array is None:  # TVM drops an input that is read only for its shape
                array = np.zeros(described.in_use)
            self._feed[name] = array.astype(described.dtype, copy=False)

    def fetch(self, wanted: List[Wanted]) -> List[Optional[Any]]:
        found: Dict[Wanted, Any] = {}
        for graph in self._file.graphs:
            own = [each for each in wanted if each not in found and graph.has(each)]
            found.update(zip(own, self._from_inputs(graph, [*map(graph.tensor, own)])))
        return [found[each] if _is_numeric(found.get(each)) else None for each in wanted]

    def types(self, wanted: List[Wanted]) -> List[Optional[Tuple[Tuple[int, ...], str]]]:
        return [None if a is None else (a.shape, a.dtype.name) for a in self.fetch(wanted)]

    def excerpt(self, given: List[str], wanted: Wanted) -> Excerpt:
        graph = self._graph_with([*given, wanted])
        cut = graph.cut_with_sizes(given, graph.tensor(wanted))
        outside = self._outside(graph, cut, given)
        leaves = {name: array.tobytes() for name, array in outside.items()}
        leaves.update((name, b"input %d" % given.index(name)) for name in given)
        is_closed = all(name in graph.sizes for name in outside)
        return Excerpt(graph.digest(cut, graph.tensor(wanted), leaves), is_closed)

    def whole_digest(self, inputs: List[str], output: int) -> str:
        graph = self._file.graphs[0]
        cut = graph.cut((), [graph.tensor(output)])
        leaves = {name: name.encode() for name in cut.leaves}
        leaves.update((name, b"input %d" % at) for at, name in enumerate(inputs))
        return graph.digest(cut, graph.tensor(output), leaves)

    def run(self, given: Dict[str, Any], wanted: Wanted) -> Any:
        graph = self._graph_with([*given, wanted])
        cut = graph.cut_with_sizes(given, graph.tensor(wanted))
        values = {**self._outside(graph, cut, list(given)), **given}
        return self._execute(graph, cut, values, [graph.tensor(wanted)])[0]

    def _graph_with(self, tensors: List[Wanted]) -> FileGraph:
        return next(graph for graph in self._file.graphs if all(map(graph.has, tensors)))

    def _inputs(self, graph: FileGraph) -> Dict[str, Any]:
        return {each.tensor: self._feed[name] for name, each in graph.inputs.items()}

    def _from_inputs(self, graph: FileGraph, tensors: List[str]) -> List[Any]:
        return self._execute(graph, graph.cut((), tensors), self._inputs(graph), tensors)

    def _outside(self, graph: FileGraph, cut: Cut, given: List[str]) -> Dict[str, Any]:
        """The leaves that are not given, as they are in a run on the model's inputs."""
        known = self._inputs(graph)
        if any(name not in given and name not in known for name in cut.leaves):
            if graph not in self._sizes:
                self._sizes[graph] = dict(zip(graph.sizes, self._from_inputs(graph, graph.sizes)))
            known.update(self._sizes[graph])
        return {name: known[name] for name in cut.leaves if name not in given}

    def _execute(
        self, graph: FileGraph, cut: Cut, values: Dict[str, Any], wanted: List[str]
    ) -> List[Any]:
        found = {name: np.asarray(values[name]) for name in cut.leaves}
        computed = tuple(dict.fromkeys(name for name in wanted if name not in found))
        if computed:
            is_small = len(cut.steps) <= _STEPS_IN_A_SMALL_SESSION
            dtypes = tuple((name, array.dtype.name) for name, array in found.items())
            make = self._small_session if is_small else self._large_session
            found.update(zip(computed, make(graph, cut.steps, dtypes, computed)(dict(found))))
        return [found[name] for name in wanted]


def _session(
    graph: FileGraph,
    steps: Tuple[int, ...],
    dtypes: Tuple[Tuple[str, str], ...],
    wanted: Tuple[str, ...],
) -> Session:
    return graph.session(sorted(steps), dict(dtypes), list(wanted))


def _is_numeric(value: Any) -> bool:
    return isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "fiub"
