"""Where TVM 0.19's ONNX importer and the ONNX specification have parted ways.

Each mend hands a node to TVM's own converter untouched, unless that would get it wrong.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Dict, Iterator

from partdiff.worker.journal import Journal
from partdiff.worker.patches import Patch
from partdiff.worker.relay.importers.onnx_mends import axes, control, elements, images
from partdiff.worker.relay.importers.onnx_mends.call import Call

REVIEWED_OPSET = 29
_CONVERTERS = Patch(
    "tvm.relay.frontend.onnx:_get_convert_map", "import the ONNX operators that TVM gets wrong"
)

MENDS: Dict[str, Callable[[Call], Any]] = {
    **dict.fromkeys(axes.REDUCTIONS, axes.reduce),
    "AveragePool": images.pool,
    "BatchNormalization": elements.batch_normalization,
    "Cast": elements.cast,
    "CastLike": elements.cast,
    "Clip": elements.clip,
    "DFT": axes.dft,
    "DequantizeLinear": elements.dequantize,
    "Dropout": elements.dropout,
    "Gelu": elements.gelu,
    "GridSample": images.grid_sample,
    "If": control.branch,
    "Loop": control.loop,
    "LpPool": images.lp_pool,
    "MaxPool": images.pool,
    "Pad": axes.pad,
    "QuantizeLinear": elements.quantize,
    "Resize": images.resize,
    "RoiAlign": images.roi_align,
    "ScatterElements": elements.scatter,
    "ScatterND": elements.scatter,
    "Shape": axes.shape,
    "Split": axes.split,
    "Unsqueeze": axes.unsqueeze,
}


@contextlib.contextmanager
def mended(path: str, journal: Journal) -> Iterator[None]:
    stock = functools.lru_cache(maxsize=None)(_CONVERTERS.current())

    def convert(op: str, opset: int, inputs: Any, attrs: Dict[str, Any], _: Any) -> Any:
        call = Call(op, opset, inputs, attrs, lambda version: stock(version)[op], path, journal)
        return MENDS[op](call)

    @functools.lru_cache(maxsize=None)
    def converters(opset: int) -> Dict[str, Any]:
        known = stock(opset)
        return {**known, **{o: functools.partial(convert, o, opset) for o in MENDS if o in known}}

    with _CONVERTERS.applied(converters):
        yield
