"""TVM's part in writing an ONNX file: it says what each tensor became, and what the steps do."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from partdiff.protocol.writing import TraceSteps
from partdiff.worker.emit.traces import Trace, save_trace
from partdiff.worker.emit.values import outputs_of
from partdiff.worker.frontends.onnx.onnx_import import tensors_in_use
from partdiff.worker.process.journal import Journal
from partdiff.worker.process.second_model import Aside

if TYPE_CHECKING:
    from partdiff.worker.emit.writer import Writer


def trace(task: TraceSteps, writer: Writer) -> str:
    """Saves the trace. Returns why there is none, as a clause, or else an empty string."""
    request, journal = writer.request, Aside(Journal.current)
    names, outputs = tensors_in_use(request, journal, writer.engine)
    # An importer shows only what became of the outputs, so every tensor is made one.
    every = writer.importer(replace(request, outputs=names, stored_import=""), journal)
    values = outputs_of(writer.engine, every.module, getattr(every, "params", {}))
    if len(values) != len(names):
        return "partdiff cannot edit a graph that holds sequences"
    rewritten = outputs_of(writer.engine, writer.module, writer.params, task.steps)
    save_trace(Trace(dict(zip(names, values)), dict(zip(outputs, rewritten))), task.path)
    return ""
