"""Makes ONNX nodes that are valid at one opset."""

from __future__ import annotations

import abc
from typing import Any, Callable, Dict, List

import numpy as np
import onnx
import onnx_ir as ir

from partdiff.worker.writing import UnwritableError
from partdiff.worker.writing.values import CONSTANT, Value


class Builder(abc.ABC):
    def __init__(self, opset: int, open_batch: bool) -> None:
        self.opset = opset
        self.open_batch = open_batch
        """The file leaves its batch size open, and TVM was told that it is 1."""
        self.splits: Dict[Any, Any] = {}
        self.nodes: List[Any] = []
        self.constants: List[Any] = []

    @abc.abstractmethod
    def tensor(self, value: Value) -> Any:
        """The ONNX tensor that holds the value."""

    def constant(self, array: Any) -> Any:
        stored = ir.tensor(np.array(array, order="C"))
        kind = ir.TensorType(stored.dtype)
        self.constants.append(ir.Value(type=kind, shape=stored.shape, const_value=stored))
        return self.constants[-1]

    def node(self, op: str, *operands: Any, results: int = 1, **settings: Any) -> Any:
        """A setting becomes an attribute or an input, whichever it is at this opset."""
        try:
            schema = onnx.defs.get_schema(op, self.opset)
        except onnx.defs.SchemaError:
            raise UnwritableError(f"ONNX opset {self.opset} has no {op}") from None
        inputs = [self.tensor(each) if isinstance(each, Value) else each for each in operands]
        for formal in schema.inputs[len(inputs) :]:
            given = settings.pop(formal.name, None)
            inputs.append(None if given is None else self.constant(given))
        while inputs and inputs[-1] is None:
            inputs.pop()
        attributes = {k: np.asarray(v).tolist() for k, v in settings.items() if v is not None}
        if lacking := [key for key in attributes if key not in schema.attributes]:
            raise UnwritableError(f"{op} has no {lacking[0]} in ONNX opset {self.opset}")
        self.nodes.append(ir.node(op, inputs, attributes, num_outputs=results))
        return self.nodes[-1].outputs[0]


Spelling = Callable[..., Any]
SPELLINGS: Dict[str, Spelling] = {}


def spells(*names: str) -> Callable[[Spelling], Spelling]:
    def register(spelling: Spelling) -> Spelling:
        SPELLINGS.update(dict.fromkeys(names, spelling))
        return spelling

    return register


def ints(numbers: Any) -> Any:
    return np.array(numbers, np.int64).reshape(-1)


def known(value: Value) -> Any:
    if value.op != CONSTANT or value.array.dtype.kind == "U":
        raise UnwritableError("an operand is computed, where partdiff can write only a constant")
    return value.array


def setting(value: Value, name: str, position: int) -> Any:
    """Relax has operands where Relay has attributes."""
    return value.attrs[name] if name in value.attrs else known(value.operands[position]).tolist()
