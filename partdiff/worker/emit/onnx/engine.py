"""What the worker's server opens in place of a TVM engine, to write ONNX files."""

from __future__ import annotations

from partdiff.protocol.requests import ModelRequest
from partdiff.protocol.writing import PreparedOnnx, PrepareOnnx, WriteOnnx, WrittenOnnx
from partdiff.worker.emit import UnwritableError
from partdiff.worker.emit.onnx import preparing, repairing
from partdiff.worker.process.journal import Journal

VERSIONS: dict[str, str] = {}


class Model:
    """The user's original file. Each task reads it anew, so nothing is held between tasks."""

    def __init__(self, request: ModelRequest, journal: Journal) -> None:
        self._request = request

    def prepare(self, task: PrepareOnnx) -> PreparedOnnx:
        return preparing.prepare(self._request, task)

    def write(self, task: WriteOnnx) -> WrittenOnnx:
        try:
            return repairing.write(self._request, task)
        except UnwritableError as error:
            return WrittenOnnx(str(error))
