"""What `operators.py` and `moves.py` build with, to write TVM's values as ONNX nodes."""

from __future__ import annotations

import abc
from typing import Any, Callable, Dict, Iterable, Iterator, List, Optional, Sequence, Tuple, Union

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike, NDArray

from partdiff.worker.emit import UnwritableError
from partdiff.worker.emit.onnx.extents import Extent, Extents, TensorExtents, is_open
from partdiff.worker.emit.values import CONSTANT, Value
from partdiff.worker.frontends.onnx.onnx_nodes import NodeBuilder

Operand = Union[Value, ir.Value]


class ValueWriter(NodeBuilder):
    """A `Value` is what TVM computes, and a tensor is the ONNX value that holds it."""

    def __init__(self, opset: int, extents: TensorExtents) -> None:
        super().__init__(opset)
        self.extents = extents
        self.constants: List[ir.Value] = []
        self.splits: Dict[object, List[ir.Value]] = {}
        """TVM has a value for each part of a split, and ONNX one node for them all."""
        self.follows_sizes = False
        """Whether a size was written as something other than the number that TVM has."""

    @abc.abstractmethod
    def tensor(self, value: Value) -> ir.Value:
        """The tensor that holds the value. Nodes are made for it if the graph has none."""

    @abc.abstractmethod
    def tensors_before(self, value: Value) -> Iterator[ir.Value]:
        """The graph's inputs, and then the tensors that the value is computed from."""

    @abc.abstractmethod
    def expected_extents(self, value: Value) -> Optional[Extents]:
        """Those of the original's tensor whose place the value takes, if that is known."""

    def constant(self, array: ArrayLike) -> ir.Value:
        stored = ir.Tensor(np.asarray(array, order="C"))
        kind = ir.TensorType(stored.dtype)
        self.constants.append(ir.Value(type=kind, shape=stored.shape, const_value=stored))
        return self.constants[-1]

    def operand(self, given: Union[Value, ArrayLike]) -> ir.Value:
        return self.tensor(given) if isinstance(given, Value) else self.constant(given)

    def axes_with(self, tensors: Iterable[ir.Value]) -> Dict[Extent, Tuple[ir.Value, int]]:
        """For each open extent among these tensors, the first tensor and axis that has it."""
        found: Dict[Extent, Tuple[ir.Value, int]] = {}
        for tensor in tensors:
            for axis, extent in enumerate(self.extents.of(tensor) or ()):
                if is_open(extent):
                    found.setdefault(extent, (tensor, axis))
        return found

    def size_vector(
        self, sizes: Sequence[Union[int, Extent]], axes: Dict[Extent, Tuple[ir.Value, int]]
    ) -> Optional[ir.Value]:
        """A vector of sizes, with each open one read from a tensor's shape when the model runs.

        None if `axes`, which comes from `axes_with`, lacks one of them.
        """
        numbers = [each if isinstance(each, int) else each[0] for each in sizes]
        wanted = {
            at: each for at, each in enumerate(sizes) if not isinstance(each, int) and is_open(each)
        }
        if not wanted:
            return self.constant(ints(numbers))
        if not all(extent in axes for extent in wanted.values()):
            return None
        self.follows_sizes = True
        parts = []
        for position, number in enumerate(numbers):
            if position in wanted:
                tensor, axis = axes[wanted[position]]
                shape = self.add("Shape", tensor)
                parts.append(self.add("Gather", shape, self.constant(ints(axis)), axis=0))
            else:
                parts.append(self.constant(ints(number)))
        return self.add("Concat", *parts, axis=0)


Spelling = Callable[..., ir.Value]
SPELLINGS: Dict[str, Spelling] = {}
"""How to write each of TVM's operators, given a ValueWriter and the Value."""


def spells(*names: str) -> Callable[[Spelling], Spelling]:
    def register(spelling: Spelling) -> Spelling:
        SPELLINGS.update(dict.fromkeys(names, spelling))
        return spelling

    return register


def ints(numbers: Any) -> NDArray[np.int64]:
    return np.array(numbers, np.int64).reshape(-1)


def known(value: Value) -> NDArray[Any]:
    """The array of an operand that has to be a constant."""
    if value.op != CONSTANT or value.array.dtype.kind == "U":
        raise UnwritableError("an operand is computed, where partdiff can write only a constant")
    return value.array


def setting(value: Value, name: str, position: int) -> Any:
    """Relax has operands where Relay has attributes."""
    return value.attrs[name] if name in value.attrs else known(value.operands[position]).tolist()
