"""The operators that each of TVM's ONNX importers has a converter for: Relay 0.19, Relax 0.27."""

from __future__ import annotations

from typing import Any, Container

from partdiff.worker.frontends.onnx.onnx_graphs import STANDARD

_BOTH = """
Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh Attention AveragePool BatchNormalization
BiasGelu BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast CastLike Ceil Clip Compress Concat
ConcatFromSequence Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace
DequantizeLinear Div Dropout DynamicQuantizeLinear Einsum Elu EmbedLayerNormalization Equal Erf Exp
Expand EyeLike FastGelu Flatten Floor Gather GatherElements GatherND Gelu Gemm GlobalAveragePool
GlobalLpPool GlobalMaxPool Greater GreaterOrEqual GridSample HardSigmoid HardSwish Hardmax Identity
If InstanceNormalization IsInf IsNaN LRN LayerNormalization LeakyRelu Less LessOrEqual Log
LogSoftmax LpPool MatMul MatMulInteger MatMulInteger16 Max MaxPool MaxRoiPool MaxUnpool Mean
MeanVarianceNormalization Min Mish Mod Mul Neg NonMaxSuppression NonZero Not OneHot Optional
OptionalGetElement OptionalHasElement Or PRelu Pad Pow QuantizeLinear Range Reciprocal ReduceL1
ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
ReduceSumSquare Relu Reshape Resize RoiAlign Round Scatter ScatterElements ScatterND Selu SequenceAt
SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength Shape Shrink Sigmoid
Sign Sin Sinh Size SkipLayerNormalization Slice Softmax Softplus Softsign SpaceToDepth Split
SplitToSequence Sqrt Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile TopK Transpose Trilu Unique
Unsqueeze Upsample Where Xor
"""
_RELAY = """
ATen Adagrad Adam Affine Bernoulli Celu ConvInteger DFT FC GRU LSTM LinearRegressor Loop Momentum
Multinomial NegativeLogLikelihoodLoss ParametricSoftplus QAttention QGemm QLinearAdd
QLinearAveragePool QLinearConcat QLinearConv QLinearGlobalAveragePool QLinearLeakyRelu QLinearMatMul
QLinearMul QLinearSigmoid QLinearSoftmax RNN RandomNormal RandomNormalLike RandomUniform
RandomUniformLike ReverseSequence Scale ScaledTanh Scan SoftmaxCrossEntropyLoss SpatialBN
"""
_RELAX = """
AffineGrid AllClassNMS GroupNormalization RMSNormalization
"""

CONVERTERS = {
    "relay": frozenset(f"{_BOTH} {_RELAY}".split()),
    "relax": frozenset(f"{_BOTH} {_RELAX}".split()),
}
_DOMAINS = (
    *STANDARD,
    "com.microsoft",
    "ai.onnx.ml",
    "ai.onnx.preview.training",
    "org.pytorch.aten",
)


def converts(node: Any, converters: Container[str]) -> bool:
    """TVM goes by the name alone, and would take a custom operator for its standard namesake."""
    return node.op_type in converters and node.domain in _DOMAINS
