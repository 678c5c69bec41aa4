"""What kind of computation an operator is. That decides which inputs can put it to the test."""

from __future__ import annotations

from partdiff.snapshot import Node, ops
from partdiff.worker.numerics.program import Program


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


COMPARISONS = _names("equal not_equal less less_equal greater greater_equal")
FINITENESS_TESTS = _names("isnan isinf isfinite")
ORDERINGS = _names("argmax argmin argsort topk")
"""Their result depends on how they break a tie."""
LOOKUPS = _names("take gather gather_elements")
INTEGER_DIVISIONS = _names("divide mod floor_divide floor_mod trunc_divide trunc_mod")
STEPS = _names("floor ceil round trunc sign")
PER_CHANNEL = _names("bias_add prelu batch_norm")
"""Their constants are vectors along the axis that an attribute names."""

_POINTWISE = (
    COMPARISONS
    | FINITENESS_TESTS
    | INTEGER_DIVISIONS
    | STEPS
    | PER_CHANNEL
    | _names(
        "add subtract multiply maximum minimum power negative abs square exp log log2 log10 sqrt "
        "rsqrt erf sigmoid tanh relu relu6 leaky_relu leakyrelu clip gelu gelu_tanh silu selu "
        "softplus sin cos tan sinh cosh asin acos atan asinh acosh atanh cast astype where "
        "logical_and logical_or logical_not logical_xor"
    )
)
_COPYING = _names(
    "transpose reshape identity concatenate stack split strided_slice slice_like pad tile repeat "
    "broadcast_to broadcast_to_like reverse flip depth_to_space space_to_depth space_to_batch_nd "
    "batch_to_space_nd pixel_shuffle take gather gather_elements gather_nd adv_index"
)
_SUMMING = _names("conv deconv matmul average sum resize cumsum einsum")
_EXTREMES = _names("max_pool min")


def is_pointwise(node: Node) -> bool:
    """Each element of the result depends on one element of each operand, with broadcasting."""
    return ops.bare(node.op) in _POINTWISE and not ops.is_quantized(node)


def is_maximum_or_minimum(node: Node) -> bool:
    """Of two operands. Relax imports each bound of an ONNX Clip as a kernel of that kind."""
    return len(node.inputs) == 2 and ops.meaning(node) in ("maximum", "minimum", "clip")


def only_copies(node: Node) -> bool:
    """Each element of the result is an element of an operand, chosen without looking at it."""
    return ops.family(node) in _COPYING and not ops.is_quantized(node)


def picks_an_extreme(node: Node) -> bool:
    return ops.family(node) in _EXTREMES


def sums(node: Node) -> bool:
    """Each element of the result is a weighted sum of elements of the operands."""
    return ops.family(node) in _SUMMING and not ops.is_quantized(node)


def is_affine(program: Program, node: Node) -> bool:
    """Whether its result is a linear function of the tensors that it reads, plus a constant."""
    if not all(program.type(port).dtype.startswith("float") for port in program.reads(node)):
        return False
    family = ops.family(node)
    if only_copies(node) or family in ("add", "subtract", "negative"):
        return True
    has_one_tensor = len(program.reads(node)) == 1
    if family == "divide":
        return has_one_tensor and program.constant(node.id, 1) is not None
    return has_one_tensor and (sums(node) or family in ("multiply", "batch_norm"))
