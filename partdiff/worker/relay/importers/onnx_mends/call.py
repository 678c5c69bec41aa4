"""One ONNX node on its way through TVM's importer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Dict, List, Optional

from tvm import relay
from tvm.relay.frontend import common
from tvm.relay.frontend import onnx as frontend

from partdiff.errors import PartdiffError
from partdiff.worker.journal import Journal


@dataclass
class Call:
    op: str
    opset: int
    inputs: Any
    """TVM's list, which gives None beyond its end."""
    attrs: Dict[str, Any]
    converter_at: Callable[[int], Any]
    """TVM's own converter for this operator at an opset."""
    path: str
    journal: Journal

    @property
    def name(self) -> str:
        return str(self.attrs["tvm_custom"]["name"])

    def stock(self, inputs: Optional[List[Any]] = None, opset: int = 0, **attrs: Any) -> Any:
        """Convert with TVM's own code. An attribute given as None is left out."""
        operands = frontend.onnx_input()
        operands.extend(self.inputs if inputs is None else inputs)
        merged = {key: v for key, v in {**self.attrs, **attrs}.items() if v is not None}
        return self.converter_at(opset or self.opset)(operands, merged, {})

    def shape(self, position: int = 0) -> List[Any]:
        sizes = common.infer_shape(self.inputs[position])
        return [size if isinstance(size, int) else None for size in sizes]

    def size(self, axis: int) -> int:
        size = self.shape()[axis]
        if size is None:
            raise self.refusal(f"axis {axis} has no fixed size")
        return size

    def dtype(self, position: int = 0) -> str:
        return str(common.infer_type(self.inputs[position]).checked_type.dtype)

    def is_absent(self, position: int) -> bool:
        return self.inputs[position] is None or self.shape(position) == [0]

    def values(self, position: int) -> List[Any]:
        """The elements of a constant input; none if it is absent."""
        if self.is_absent(position):
            return []
        if not isinstance(self.inputs[position], relay.Constant):
            raise self.refusal(f"input {position} is computed at run time")
        return list(self.inputs[position].data.numpy().reshape(-1).tolist())

    def mended(self, what: str) -> None:
        self.journal.applied(f"mended TVM's import of ONNX {self.op}: {what}")

    def inexact(self, what: str) -> None:
        self.journal.caveat(
            f"TVM imports {self.op} {what}. Shapes are right, but values differ from the model's."
        )

    def refusal(self, why: str) -> PartdiffError:
        return PartdiffError(
            f"{self.path}: TVM's ONNX importer lacks this form of {self.op} (at '{self.name}'): "
            f"{why}. Export the model without it, or cut the graph with --shape or --output-node."
        )
