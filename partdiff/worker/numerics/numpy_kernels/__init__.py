"""The common operators of both engines in plain numpy, since TVM takes 0.1 s to compile each."""

from __future__ import annotations

from typing import Any, List, Optional, Sequence

import numpy as np

from partdiff.snapshot import Node
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.numpy_kernels import elementwise, layers, moves, quantized
from partdiff.worker.numerics.numpy_kernels.table import KERNELS

__all__ = ["KERNELS", "elementwise", "layers", "moves", "name_of", "quantized", "run"]


def name_of(node: Node) -> str:
    """`qnn.` and `dyn.` stay, since those operators take other operands."""
    return ".".join(part for part in node.op.split(".") if part not in ("relax", "nn"))


def run(node: Node, arrays: Sequence[Array]) -> Optional[List[Any]]:
    """The results, which may be views of operands. None if TVM must compute them."""
    kernel, known = KERNELS.get(name_of(node), (None, ()))
    if kernel is None or not all(name in known for name in node.attrs):
        return None
    try:
        with np.errstate(all="ignore"):
            made = kernel(node, *arrays)
            parts = made if isinstance(made, list) else [made]
            results = [
                np.asarray(p).astype(t.dtype, copy=False) for p, t in zip(parts, node.outputs)
            ]
    except (NotImplementedError, ValueError, LookupError, TypeError):
        return None
    fits = len(parts) == len(node.outputs) and all(
        result.ndim == len(kind.shape)
        and all(w in (None, s) for s, w in zip(result.shape, kind.shape))
        for result, kind in zip(results, node.outputs)
    )
    return results if fits else None
