"""Keeps an imported module in a file, for later processes. The parent decides when it is stale.

The file is one line of JSON, the arrays' bytes, and a checksum of both. The module is in TVM's
own JSON form, with a number in place of each array, since that form is slow for weights.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import zlib
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional

import numpy as np
import tvm
from tvm import relay

from partdiff.protocol.events import Event
from partdiff.protocol.requests import ModelRequest
from partdiff.worker.engines.relay.importers.imported import ImportedRelay
from partdiff.worker.engines.relay.speedups import TESTED_WITH, dataflow, kernels
from partdiff.worker.engines.relay.values import view
from partdiff.worker.process.journal import Journal

_DTYPES = ("float16", *kernels.DTYPES)


def import_once(
    importer: Callable[[], ImportedRelay], request: ModelRequest, journal: Journal
) -> ImportedRelay:
    """The importer's result: from the file that the request offers for it, if that holds one."""
    path = "" if request.stock or tvm.__version__ != TESTED_WITH else request.stored_import
    imported = load(path, journal)
    if imported is None:
        with journal.recording() as said:
            imported = importer()
        save(path, imported, said)
    return imported


def save(path: str, imported: ImportedRelay, said: List[Event]) -> None:
    """A module with control flow or unusual types is not kept, nor one that cannot be written."""
    if not path:
        return
    temporary = Path(f"{path}.{os.urandom(8).hex()}.tmp")
    with contextlib.suppress(dataflow.UnknownError, OSError):
        arrays: Dict[Any, int] = {}  # an NDArray hashes by identity, so sharing is kept

        def number(array: Any) -> int:
            if not isinstance(array, tvm.nd.NDArray) or array.dtype not in _DTYPES:
                raise dataflow.UnknownError
            return arrays.setdefault(array, len(arrays))

        hollow = _with_arrays(imported.module, lambda a: tvm.nd.array(np.array(number(a))))
        head = {
            "module": tvm.ir.save_json(hollow),
            "params": {name: number(array) for name, array in imported.params.items()},
            "arrays": [(array.shape, array.dtype) for array in arrays],
            "rest": _rest(imported),
            "said": [event.packed() for event in said],
        }
        try:
            with temporary.open("xb") as file:
                checksum = 0
                for part in (json.dumps(head).encode() + b"\n", *map(view, arrays)):
                    file.write(part)
                    checksum = zlib.crc32(part, checksum)
                file.write(checksum.to_bytes(4, "big"))
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def load(path: str, journal: Journal) -> Optional[ImportedRelay]:
    """None if there is no such file or it is damaged. Repeats what the import told the journal."""
    if not path:
        return None
    try:
        with Path(path).open("rb") as file:
            line = file.readline()
            head, checksum, arrays = json.loads(line), zlib.crc32(line), []
            for shape, dtype in head["arrays"]:
                buffer = np.empty(shape, dtype)
                file.readinto(buffer.data)
                checksum = zlib.crc32(buffer.data, checksum)
                arrays.append(tvm.nd.array(buffer))
            if file.read() != checksum.to_bytes(4, "big"):
                return None
        hollow = tvm.ir.load_json(head["module"])
        module = _with_arrays(hollow, lambda number: arrays[int(number.numpy())])
        params = {name: arrays[number] for name, number in head["params"].items()}
        imported = ImportedRelay(module=module, params=params, **head["rest"])
    except Exception:  # damage can show as any error before the checksum is reached
        return None
    for message in head["said"]:
        journal.send(Event.unpack(message))
    return imported


def _rest(imported: ImportedRelay) -> Dict[str, Any]:
    names = {field.name for field in dataclasses.fields(imported)} - {"module", "params"}
    rest = {name: getattr(imported, name) for name in sorted(names)}
    if json.loads(json.dumps(rest, default=repr, skipkeys=True)) != rest:
        raise dataflow.UnknownError
    return rest


class _Swapper(dataflow.Remembered[Any]):
    def __init__(self, swap: Callable[[Any], Any]) -> None:
        super().__init__()
        self._swap = swap

    def evaluate(self, expr: Any, parts: List[Any], values: List[Any]) -> Any:
        if isinstance(expr, relay.Constant):
            return relay.expr.ConstantWithFields(expr, self._swap(expr.data))
        return dataflow.with_operands(expr, values) if parts else expr


def _with_arrays(module: Any, swap: Callable[[Any], Any]) -> Any:
    """Spans and types stay as they were."""
    function = dataflow.sole_function(module)
    body = _Swapper(swap)(function.body)
    return dataflow.with_main(module, relay.function.FunctionWithFields(function, None, body))
