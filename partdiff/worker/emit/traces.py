"""What TVM made of an ONNX file before and after a fix's steps, as files in a folder.

The worker that holds TVM saves a trace, and the one that writes ONNX loads it. They may have
different versions of Python and numpy, so it is JSON and raw bytes.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Dict, Tuple

import numpy as np

from partdiff.snapshot import Tensor
from partdiff.worker.emit import temporary_file_error
from partdiff.worker.emit.values import CONSTANT, Value, raw_bytes, upstream


@dataclass
class Trace:
    tensors: Dict[str, Value]
    """What TVM's importer made of each of the file's tensors, by name. Weights are left out."""
    rewritten: Dict[str, Value]
    """What each output is after the steps."""

    def changes_something(self) -> bool:
        return any(
            name in self.tensors and value.key != self.tensors[name].key
            for name, value in self.rewritten.items()
        )


def save_trace(trace: Trace, path: str) -> None:
    """Constants go into files beside it. They are named by content, so traces share them."""
    document = {"tensors": _packed(trace.tensors), "rewritten": _packed(trace.rewritten)}
    try:
        for key, value in upstream([*trace.tensors.values(), *trace.rewritten.values()]).items():
            file = Path(path).with_name(key)
            is_saved = file.exists() and file.stat().st_size == value.array.nbytes
            if value.op == CONSTANT and not is_saved:
                file.write_bytes(raw_bytes(value.array))
        Path(path).write_text(json.dumps(document))
    except OSError as error:
        raise temporary_file_error(path, error) from None


def load_trace(path: str) -> Trace:
    document, folder = json.loads(Path(path).read_text()), Path(path).parent
    return Trace(_unpacked(document["tensors"], folder), _unpacked(document["rewritten"], folder))


def _packed(named: Dict[str, Value]) -> Tuple[Dict[str, str], Dict[str, Any]]:
    """The key for each name, and the fields of each value that they depend on."""
    fields = {
        key: {
            "op": value.op,
            "shape": value.type.shape,
            "dtype": value.type.dtype,
            "operands": [operand.key for operand in value.operands],
            "attrs": value.attrs,
            "position": value.position,
            "names": value.names,
        }
        for key, value in upstream(named.values()).items()
    }
    return {name: value.key for name, value in named.items()}, fields


def _unpacked(packed: Any, folder: Path) -> Dict[str, Value]:
    keys, fields = packed
    values = {}
    for key, each in fields.items():
        kind = Tensor(tuple(each["shape"]), each["dtype"])
        value = Value(
            each["op"], kind, key, [], each["attrs"], each["position"], None, each["names"]
        )
        if value.op == CONSTANT:
            raw = np.memmap(folder / key, mode="r") if kind.elements else b""
            value.array = np.frombuffer(raw, kind.dtype).reshape(each["shape"])
        values[key] = value
    for key, each in fields.items():
        values[key].operands = [values[operand] for operand in each["operands"]]
    return {name: values[key] for name, key in keys.items()}
