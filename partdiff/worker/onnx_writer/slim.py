"""Slims a model with onnxslim. `main` does so for a worker that holds TVM, in a process apart."""

from __future__ import annotations

import copy
import json
import sys
from pathlib import Path

import onnx

from partdiff.catalog.events import Answered, Raised, Read, Refused
from partdiff.catalog.requests import ModelRequest
from partdiff.errors import PartdiffError
from partdiff.snapshot import Numerics
from partdiff.snapshot.codec import decode, encode
from partdiff.worker import files_read
from partdiff.worker.failures import describe
from partdiff.worker.journal import Journal
from partdiff.worker.model_files.onnx_weights import read_whole
from partdiff.worker.onnx_writer import storage
from partdiff.worker.onnx_writer.check import OriginalFile
from partdiff.worker.onnx_writer.interface import ModelInputs
from partdiff.worker.onnx_writer.runs import RuntimeRefusalError


def slimmed(model: onnx.ModelProto) -> onnx.ModelProto:
    import onnxslim  # slow to load, and seldom needed

    return onnxslim.slim(copy.deepcopy(model))


def main() -> None:
    """The request is on standard input. The arguments are descriptors for events and the model."""
    events, output = map(int, sys.argv[1:])
    journal = Journal(events)
    try:
        request = decode(ModelRequest, json.load(sys.stdin))
        numerics = _slim_and_check(request, f"/dev/fd/{output}", journal)
        journal.send(Read(files_read.news()))  # for the cache
        journal.send(Answered(encode(numerics)))
    except PartdiffError as error:
        journal.send(Refused(str(error)))
    except Exception as error:
        journal.send(Raised(describe(error)[0]))
        raise


def _slim_and_check(request: ModelRequest, path: str, journal: Journal) -> Numerics:
    original = read_whole(request.path, journal)
    structure = storage.read_structure(request.path)
    if storage.weight_bytes(structure) > storage.MOST_BYTES_IN_ONE_FILE:
        raise ValueError("this step takes models of up to 2 GB")
    Path(path).write_bytes(slimmed(original).SerializeToString())
    try:
        judge = OriginalFile(request.path, ModelInputs(structure, request.shapes), {})
    except RuntimeRefusalError as refusal:
        return Numerics("not-run", reason=str(refusal))
    return judge.compare(path).numerics
