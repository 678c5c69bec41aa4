"""Rewrites an ONNX model so that TVM's own importer reads it correctly. Needs only onnx and numpy.

Each module here holds the mends of one family of operators. A mend leaves a node alone unless
stock TVM refuses or misreads it.
"""

from __future__ import annotations

import copy
from typing import Any, List, Tuple

from partdiff.snapshot import ImporterFault
from partdiff.worker.model_files.onnx_mends import (  # noqa: F401  (each declares its mends)
    attention,
    axes,
    definitions,
    elements,
    fused,
    limits,
    quantised,
    recurrent,
    resize,
    spellings,
    windows,
)
from partdiff.worker.model_files.onnx_mends.structure import straighten
from partdiff.worker.model_files.onnx_mends.walk import Walk

REVIEWED_OPSET = 29


def mend(
    model: Any, engine: str = "relay", *, fold_shapes: bool = False
) -> Tuple[Any, List[ImporterFault]]:
    """A copy of the ModelProto that computes the same, and the faults that it gets past.

    Inputs, outputs, tensor names, metadata and all other nodes stay as they are. A rewrite uses
    only the sizes that the model fixes. What has no equivalent stays too, and is no listed fault.

    `fold_shapes` also replaces shape arithmetic by constants. Only a failed import shows that
    this is needed: it is when a snapshot has a fault whose workaround is `walk.FOLD_SHAPES`.
    """
    mended = copy.deepcopy(model)
    faults = straighten(mended, engine, "the ONNX model")
    faults += Walk(mended, engine).run(fold=fold_shapes).faults
    return mended, faults
