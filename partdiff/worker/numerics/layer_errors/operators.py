"""What part an operator of ONNX, TensorFlow or TFLite plays in a layer."""

from __future__ import annotations

import functools
import re

from partdiff.worker.frontends import dataflow

LAYER = "layer"
"""The kind of every convolution, matrix product and recurrent operator."""
CONVERSION = "conversion"
"""It gives the same real numbers in another type."""
MOVE = "move"
DYNAMIC_QUANTISATION = "dynamicquantizelinear"
"""Its second and third results are a scale and a zero point, and no data."""
RECTIFIERS = ("relu", "relu6", "clip")
FUSABLE = (*RECTIFIERS, "add", "sub", "mul", "div", "batchnorm", "leakyrelu", "prelu", "max", "min")
"""With constants for their other operands, a converter may fuse these into the operator before."""

_SPELLINGS = {
    CONVERSION: "quantizelinear dequantizelinear quantize dequantize quantizeanddequantize cast "
    "fakequantwithminmaxvars fakequantwithminmaxargs fakequantwithminmaxvarsperchannel identity",
    MOVE: "reshape transpose flatten squeeze unsqueeze expanddims dropout",
    "add": "biasadd",
    "div": "realdiv",
    "max": "maximum",
    "min": "minimum",
    "clip": "clipbyvalue relun1to1",
    "batchnorm": "batchnormalization fusedbatchnorm",
    "average": "averagepool avgpool globalaveragepool mean reducemean",
    "concat": "concatenation",
    "sigmoid": "logistic",
    "resize": "resizebilinear resizenearestneighbor upsample",
}
_KINDS = {
    spelling: kind for kind, spellings in _SPELLINGS.items() for spelling in spellings.split()
}
_OTHER_LAYERS = re.compile("lstm|gru|rnn|attention")


@functools.lru_cache(maxsize=None)
def kind_of(op: str) -> str:
    """One word for an operator in all formats, quantised or not: "add" for QLinearAdd and AddV2."""
    plain = op.rpartition(".")[2].lower().replace("_", "")
    if dataflow.is_layer(op) or _OTHER_LAYERS.search(plain):
        return LAYER
    plain = re.sub(r"^qlinear|(v\d|\dd)$", "", plain)
    return _KINDS.get(plain, plain)
