"""A stand-in for an operator that TVM cannot import."""

from __future__ import annotations

from typing import Any, Sequence, Tuple

from tvm import relax, te, tirx

from partdiff.worker.frontends.source import Shape


def stand_in(builder: Any, inputs: Sequence[Any], results: Sequence[Tuple[Shape, str]]) -> Any:
    """A kernel that gives zeros, which no backend takes. Several results are a tuple.

    A kernel's sizes follow from its operands, so an unknown one is their batch, or else 1.
    """
    tensors = [each for each in inputs if isinstance(getattr(each.ty, "shape", 0), relax.ShapeExpr)]

    def zeros(operands: Sequence[Any], shape: Shape, dtype: str) -> Any:
        batch = next((operand.shape[0] for operand in operands if operand.shape), 1)
        sizes = [size or (1 if axis else batch) for axis, size in enumerate(shape)]
        return te.compute(sizes, lambda *_: tirx.const(0, dtype))

    def kernel(*operands: Any) -> Any:
        return [zeros(operands, *result) for result in results]

    return builder.emit_te(kernel, *tensors, primfunc_name_hint="stand_in")
