"""TensorFlow graphs. Relax has no importer for them, so they go through the TFLite converter."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from typing import IO, Any, Dict, Iterator, List, Tuple

from partdiff.errors import PartdiffError
from partdiff.protocol.events import Converted, Event, Raised, Refused
from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot.codec import encode
from partdiff.worker.engines.relax.importers import tflite_model
from partdiff.worker.engines.relax.importers.imported import FileNode, ImportedRelax
from partdiff.worker.frontends.faults import NodeImportError
from partdiff.worker.frontends.tflite.tflite_import import Handover
from partdiff.worker.numerics.runtimes.invalid_files import check_validity
from partdiff.worker.process import children
from partdiff.worker.process.journal import Journal


def load(request: ModelRequest, journal: Journal) -> ImportedRelax:
    with _as_tflite(request, journal) as (importer, nodes):

        def own_name(tensor: str) -> str:
            return nodes.get(tensor.partition(";")[0], [tensor])[0]

        imported = tflite_model.converted(importer, own_name)
    imported.fused = _fused([source.name for source, _ in imported.results], nodes)
    return imported


def handover(request: ModelRequest, journal: Journal) -> Handover:
    with _as_tflite(request, journal) as (importer, _):
        return importer.handover


@contextlib.contextmanager
def _as_tflite(
    request: ModelRequest, journal: Journal
) -> Iterator[Tuple[tflite_model.RelaxImport, Dict[str, Any]]]:
    # The files have no names, so nothing is left behind when the worker is killed.
    with tempfile.TemporaryFile() as model:
        nodes = _convert(request, journal, model)
        journal.applied("converted to TFLite")
        journal.caveat(
            "Relax has no importer for TensorFlow graphs, so this one was converted to TFLite "
            "first. The converter changes the graph: it folds batch norms and fuses activations."
        )
        model.seek(0)
        path = f"/dev/fd/{model.fileno()}"
        converted = dataclasses.replace(request, path=path, format="tflite", shapes={}, outputs=[])
        try:
            yield tflite_model.RelaxImport(converted, journal), nodes
        except NodeImportError as error:
            trouble = error.trouble.replace(path, f"{request.path} (as TFLite)")
            raise NodeImportError(trouble, error.advice) from None
        except PartdiffError as error:
            raise PartdiffError(str(error).replace(path, f"{request.path} (as TFLite)")) from None


def _convert(request: ModelRequest, journal: Journal, model: IO[bytes]) -> Dict[str, Any]:
    """The child is in the worker's process group, so the worker's time limit holds for it."""
    own = importlib.util.find_spec("tensorflow") is not None
    python = sys.executable if own else os.environ["PARTDIFF_OWN_PYTHON"]
    journal.stage("import", "TFLiteConverter")
    with tempfile.TemporaryFile() as events:
        descriptors = events.fileno(), model.fileno()
        done = subprocess.run(
            [
                *children.command(python, "partdiff.worker.engines.relax.to_tflite"),
                *map(str, descriptors),
            ],
            input=json.dumps(encode(request)).encode(),
            pass_fds=descriptors,
            env=children.environment(python),
        )
        events.seek(0)
        for event in map(Event.unpack, map(json.loads, events)):
            if isinstance(event, Refused):
                raise check_validity(request) or PartdiffError(event.message)
            if isinstance(event, Raised):
                raise RuntimeError(f"under {python}: {event.cause}")
            if isinstance(event, Converted):
                journal.stage("import")
                return event.nodes
            journal.send(event)
    raise RuntimeError(f"the TFLite converter ended with status {done.returncode}")


def _fused(tensors: List[str], nodes: Dict[str, Any]) -> Dict[str, List[FileNode]]:
    """The TensorFlow nodes behind each TFLite operator, the last first.

    The converter joins names with semicolons, but only the first can be trusted: the rest omit
    some nodes and add strangers. So follow the graph up to where the operator before ends.
    """
    ends = {tensor: tensor.partition(";")[0] for tensor in tensors}
    taken = set(ends.values())
    chains: Dict[str, List[FileNode]] = {}
    for tensor, name in ends.items():
        chain = chains[tensor] = []
        while name in nodes and not (chain and name in taken):
            own_name, op, name = nodes[name]
            chain.append(FileNode(own_name, "" if op == "Placeholder" else op))
    return chains
