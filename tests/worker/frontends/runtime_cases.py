"""One node for each of onnxruntime's own operators, and for quantised and recurrent ones."""

import numpy as np
from worker.frontends.onnx_models import weights
from worker.frontends.opset_cases import IMAGE, case, f32

_TOKENS = weights(2, 5, 8)
_STEPS = weights(2, 2, 3)


def microsoft(op, *constants, opset=17, **rest):
    return case(op, opset, *constants, domain="com.microsoft", **rest)


def stored(*shape, dtype="uint8", seed=0):
    limits = np.iinfo(dtype)
    whole = np.random.default_rng(seed).integers(limits.min, limits.max, shape)
    return (whole // 2).astype(dtype)  # onnxruntime saturates on some processors


def recurrent(op, *more, sides=1, opset=14, **attrs):
    width = 2 * {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    own = weights(sides, width, 3), weights(sides, width, 2, seed=1), weights(sides, 2 * width)
    results = 3 if op == "LSTM" else 2
    return case(op, opset, *own, *more, data=_STEPS, results=results, hidden_size=2, **attrs)


_X, _Y = (f32(0.02), np.uint8(60)), (f32(0.1), np.uint8(120))
_W = f32(0.01), np.int8(0)
_BYTES, _ROWS = stored(1, 4, 5, 6), stored(2, 8)
_MATRIX = stored(8, 3, dtype="int8")
_PACKED = weights(8, 24) / 2, weights(24)
_MASK = np.int32([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]])
_LENGTHS = np.int32([1, 2])

CASES = {
    "FusedConv": microsoft(
        "FusedConv",
        *(weights(4, 4, 1, 1), weights(4), IMAGE),
        activation="Clip",
        activation_params=[0.0, 1.0],
    ),
    "FusedGemm": microsoft(
        "FusedGemm", weights(8, 2), data=_TOKENS[0], activation="LeakyRelu", activation_alpha=0.3
    ),
    "FusedMatMul": microsoft(
        "FusedMatMul", weights(3, 2, 8), data=_TOKENS, alpha=0.5, transB=1, transBatchB=1
    ),
    "QuickGelu": microsoft("QuickGelu"),
    "SkipLayerNormalization": microsoft(
        "SkipLayerNormalization", _TOKENS[::-1], weights(8), weights(8), data=_TOKENS, opset=13
    ),
    "SkipSimplifiedLayerNormalization": microsoft(
        "SkipSimplifiedLayerNormalization", _TOKENS[::-1], weights(8), data=_TOKENS, epsilon=0.1
    ),
    "SimplifiedLayerNormalization": case("SimplifiedLayerNormalization", 18, weights(6)),
    "Attention with flags": microsoft("Attention", *_PACKED, _MASK, data=_TOKENS, num_heads=2),
    "Attention causal with lengths": microsoft(
        "Attention", *_PACKED, _LENGTHS, data=_TOKENS, num_heads=2, unidirectional=1
    ),
    "Attention scaled": microsoft(
        "Attention", *_PACKED, _MASK, data=_TOKENS, num_heads=2, unidirectional=0, scale=0.1
    ),
    "MultiHeadAttention": microsoft(
        "MultiHeadAttention",
        weights(2, 3, 8),
        weights(2, 3, 4),
        weights(20),
        data=_TOKENS,
        num_heads=2,
    ),
    "DynamicQuantizeMatMul": microsoft(
        "DynamicQuantizeMatMul", _MATRIX, f32([1, 2, 3]), np.int8([0] * 3), weights(3), data=_TOKENS
    ),
    "MatMulIntegerToFloat": microsoft(
        "MatMulIntegerToFloat", _MATRIX, _X[0], _W[0], _X[1], np.int8(3), data=_ROWS
    ),
    "MatMulInteger of mixed signs": case("MatMulInteger", 13, _MATRIX, _X[1], data=_ROWS),
    "QLinearMatMul": case("QLinearMatMul", 13, *_X, _MATRIX, *_W, *_Y, data=_ROWS),
    "QLinearConv in one dimension": case(
        "QLinearConv",
        *(
            13,
            *_X,
            stored(2, 4, 3, dtype="int8"),
            f32([0.01, 0.02]),
            _W[1],
            *_Y,
            np.int32([500, 7]),
        ),
        data=_BYTES[:, :, 0],
        pads=[1, 2],
    ),
    "ConvInteger in one dimension": case(
        "ConvInteger", 13, stored(2, 4, 3), _X[1], _Y[1], data=_BYTES[:, :, 0], strides=[2]
    ),
    "QGemm to float": microsoft(
        "QGemm", *_X, _MATRIX, *_W, np.int32([9, 90, 900]), data=_ROWS, alpha=0.5
    ),
    "QLinearAdd": microsoft("QLinearAdd", *_X, _BYTES, *_Y, *_Y, data=_BYTES),
    "QLinearConcat": microsoft(
        "QLinearConcat", *_X, *_Y, _BYTES, *_Y, data=_BYTES, axis=1, fed_at=2
    ),
    "QLinearWhere": microsoft("QLinearWhere", _BYTES, *_X, _BYTES, *_Y, *_Y, data=IMAGE > 0),
    "QLinearSoftmax": microsoft(
        "QLinearSoftmax",
        *_X,
        f32(1 / 256),
        np.uint8(0),
        data=_BYTES,
        axis=2,
        opset=11,
        extra={"opset": 11},
    ),
    "QLinearAveragePool channels last": microsoft(
        "QLinearAveragePool", *_X, *_X, data=_BYTES, kernel_shape=[2, 2], channels_last=1
    ),
    "QLinearGlobalAveragePool channels last": microsoft(
        "QLinearGlobalAveragePool", *_X, *_X, data=_BYTES, channels_last=1
    ),
    "DynamicQuantizeLSTM": microsoft(
        "DynamicQuantizeLSTM",
        *(stored(1, 3, 8, dtype="int8"), stored(1, 2, 8, dtype="int8"), weights(1, 16)),
        *(None, None, None, None, f32([0.01]), np.int8([0]), f32([0.02]), np.int8([0])),
        data=_STEPS,
        results=3,
        hidden_size=2,
    ),
    "RNN reverse": recurrent("RNN", direction="reverse", activations=["Relu"]),
    "GRU reverse": recurrent("GRU", direction="reverse", linear_before_reset=1),
    "GRU with lengths": recurrent("GRU", _LENGTHS),
    "LSTM reverse": recurrent("LSTM", direction="reverse"),
    "LSTM with lengths": recurrent(
        "LSTM", _LENGTHS, weights(2, 2, 2), None, weights(2, 6), sides=2, direction="bidirectional"
    ),
    "LSTM clipped and coupled": recurrent("LSTM", clip=0.5, input_forget=1),
}
