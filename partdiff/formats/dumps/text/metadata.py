"""The `#[metadata]` section, which holds what the text calls `meta[KIND][INDEX]`.

It only adds detail, so one that is damaged counts as absent.
"""

from __future__ import annotations

import base64
import json
import math
import re
import struct
from typing import Any

from partdiff.formats.dumps.size_caps import MOST_RANK, is_possible
from partdiff.formats.dumps.text.syntax import Constant
from partdiff.snapshot import Tensor

MISSING: Any = object()

_DAMAGE = (ValueError, LookupError, TypeError, ArithmeticError, RecursionError, struct.error)
_HEADER = struct.Struct("<24xiBBH")
"""Of a saved NDArray: after its magic number and device, rank, type code, bits and lanes."""
_WORD = re.compile(r"[A-Za-z_][\w.-]*")
_TYPE_CODES = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}
_STRUCT_CODES = {
    "bool": "?",
    **dict(zip(("int8", "int16", "int32", "int64"), "bhiq", strict=True)),
    **dict(zip(("uint8", "uint16", "uint32", "uint64"), "BHIQ", strict=True)),
    **dict(zip(("float16", "float32", "float64"), "efd", strict=True)),
}


class Metadata:
    def __init__(self, section: str) -> None:
        try:
            saved = json.JSONDecoder().raw_decode(section.lstrip())[0]
            self._nodes, self._arrays = saved["nodes"], saved["b64ndarrays"]
            root = self._nodes[saved["root"]]
            self._lists = dict(zip(root["keys"], root["data"], strict=True))
        except _DAMAGE:
            self._nodes, self._arrays, self._lists = [], [], {}

    def constant(self, index: int) -> Constant:
        try:
            saved = self._arrays[int(self._node("relay.Constant", index)["attrs"]["data"])]
            return _constant(saved)
        except _DAMAGE:
            return Constant()

    def value(self, kind: str, index: int) -> Any:
        """TVM 0.18 and 0.19 put some plain integers here."""
        try:
            if kind == "runtime.BoxInt":
                return int(self._node(kind, index)["repr_str"])
        except _DAMAGE:
            pass
        return MISSING

    def strings(self, kind: str, index: int) -> dict[str, str]:
        """Some of a call's attributes. A saved number may be a value or the index of one."""
        try:
            fields = dict(self._node(kind, index)["attrs"])
            return {key: text for key, text in fields.items() if _WORD.fullmatch(text)}
        except _DAMAGE:
            return {}

    def _node(self, kind: str, index: int) -> Any:
        return self._nodes[self._nodes[self._lists[kind]]["data"][index]]


def _constant(saved: str) -> Constant:
    start = base64.b64decode(saved[:512])
    rank, code, bits, lanes = _HEADER.unpack_from(start)
    shape = struct.unpack_from(f"<{min(rank, MOST_RANK + 1)}q", start, _HEADER.size)
    if lanes != 1 or not is_possible(shape):
        return Constant()
    kind = Tensor(shape, "bool" if bits == 1 else f"{_TYPE_CODES[code]}{bits}")
    value = math.nan
    if kind.elements == 1 and kind.dtype in _STRUCT_CODES:
        offset = _HEADER.size + 8 * (rank + 1)
        (value,) = struct.unpack_from(f"<{_STRUCT_CODES[kind.dtype]}", start, offset)
    return Constant(float(f"{value:.7g}") if math.isfinite(value) else None, saved, type=kind)
