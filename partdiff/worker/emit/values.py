"""A Relay or Relax module as plain values, each with a key for what it computes."""

from __future__ import annotations

import functools
import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, Dict, Iterable, List, Sequence, Union

import numpy as np

from partdiff.snapshot import INPUT, Tensor, ops
from partdiff.worker.emit import engine_part
from partdiff.worker.pipeline.prepare import prepared

CONSTANT = "constant"


@dataclass(eq=False)
class Value:
    """One result of a call, an input, or a constant."""

    op: str
    """Without `relax.`."""
    type: Tensor
    key: str
    """Equal in any two modules, if all that leads to the value is equal."""
    operands: List[Value] = field(default_factory=list)
    attrs: Dict[str, Any] = field(default_factory=dict)
    position: int = 0
    array: Any = None
    names: List[str] = field(default_factory=list)

    @property
    def signature(self) -> str:
        return json.dumps([self.op, self.attrs, self.position, len(self.operands)])


def constant(array: Any) -> Value:
    if array.dtype.kind == "O":  # text, or a shape with symbols in it
        array = array.astype(str)
    kind = Tensor(array.shape, str(array.dtype))
    return Value(CONSTANT, kind, _digest(str(kind).encode(), raw_bytes(array)), array=array)


def raw_bytes(array: Any) -> memoryview:
    """Without a copy, since one weight may have gigabytes."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def outputs_of(name: str, module: Any, params: Any, steps: Sequence[str] = ()) -> List[Value]:
    engine, copy = engine_part(name), type(module)()
    copy.update(module)

    @functools.lru_cache(maxsize=None)
    def lift(site: Any, position: int) -> Value:
        if site.op == CONSTANT:
            return constant(engine.array_of(site))
        op = ops.without_engine(site.op)
        operands, names = [lift(*each) for each in site.operands], engine.names_of(site)
        kind = engine.type_of(site, position)
        value = Value(op, kind, "", operands, site.attrs, position, names=names)
        parts = [value.signature, *(names if op == INPUT else [each.key for each in operands])]
        value.key = _digest(json.dumps(parts).encode())
        return value

    return [lift(*each) for each in engine.outputs(prepared(name, steps, copy, params))]


def keys_of(engine: str, module: Any, params: Any) -> List[str]:
    return [value.key for value in outputs_of(engine, module, params)]


def _digest(*parts: Union[bytes, memoryview]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def upstream(ends: Iterable[Value]) -> Dict[str, Value]:
    """By key."""
    found: Dict[str, Value] = {}
    pending = list(ends)
    while pending:
        value = pending.pop()
        if value.key not in found:
            found[value.key] = value
            pending += value.operands
    return found
