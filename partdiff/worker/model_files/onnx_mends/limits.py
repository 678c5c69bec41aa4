"""What TVM gets wrong or lacks, and no rewrite mends."""

from __future__ import annotations

import onnx

from partdiff.worker.model_files.onnx_mends.facts import BLOCKED, RANDOM
from partdiff.worker.model_files.onnx_mends.site import ANY, NoEquivalentError, Results, Site, mends


@mends("BatchNormalization")
def batch_normalisation(site: Site) -> Results:
    if site.attrs.get("training_mode") or site.needed not in ([], [0]):
        site.remainder = "does not follow ONNX in training mode"
    return None


@mends(*RANDOM)
def random(site: Site) -> Results:
    site.remainder = "draws its own random numbers"
    return None


@mends("InstanceNormalization", "LRN", "ReduceLogSumExp")
def half_precision(site: Site) -> Results:
    if site.dtype() == "float16":
        site.remainder = "adds up in float16, which large sums overflow"
    return None


@mends("LogSoftmax", engine="relay")
def log_softmax(site: Site) -> Results:
    site.remainder = "gives -inf for a value that lies about 100 or more below the largest"
    return None


@mends("SoftmaxCrossEntropyLoss")
def small_loss(site: Site) -> Results:
    site.remainder = "rounds a very small loss away"
    return None


@mends("NonMaxSuppression")
def suppression(site: Site) -> Results:
    site.remainder = "also drops a box whose overlap is exactly the threshold"
    return None


@mends("BitShift")
def bit_shift(site: Site) -> Results:
    widths = range(8 * site.dtype().itemsize)
    if not site.is_constant(1) or any(amount not in widths for amount in site.values(1)):
        site.remainder = "leaves a shift undefined that is negative or wider than its type"
    return None


@mends("DynamicQuantizeLinear")
def zero_range(site: Site) -> Results:
    """Within a model that does no harm, as the product is multiplied by this scale."""
    if any(map(site.facts.is_output, site.node.output)):
        site.remainder = "gives a scale of 0 for an input of zeros"
    return None


@mends(ANY)
def blocked_layout(site: Site) -> Results:
    if site.node.domain != BLOCKED:
        return None
    site.refuses("lacks onnxruntime's layout for one processor", "")
    raise NoEquivalentError("optimise with ORT_ENABLE_EXTENDED instead")


@mends(ANY)
def element_types(site: Site) -> Results:
    names = [*site.node.input, *site.node.output]
    kinds = {
        *map(site.facts.element, names),
        site.attrs.get("to", 0),
        site.attrs.get("output_dtype", 0),
    }
    for kind in sorted(kinds.intersection(onnx.TensorProto.DataType.values())):
        name = onnx.TensorProto.DataType.Name(kind).lower()
        if is_foreign(kind) and (site.relay or kind < onnx.TensorProto.BFLOAT16):
            site.refuses(f"lacks the type {name}", "")
            raise NoEquivalentError
        if is_foreign(kind):
            site.remainder = f"may round, saturate or pack {name} in another way"
    return None


def is_foreign(kind: int) -> bool:
    """Strings, complex numbers, and the 8-, 4- and 2-bit types that follow bfloat16."""
    names = onnx.TensorProto
    return kind == names.STRING or (kind >= names.COMPLEX64 and kind != names.BFLOAT16)
