"""What TVM gets wrong or lacks, and no rewrite avoids."""

from __future__ import annotations

import onnx

from partdiff.worker.frontends.onnx.onnx_nodes import name_of
from partdiff.worker.frontends.onnx.workarounds.facts import BLOCKED, RANDOM
from partdiff.worker.frontends.onnx.workarounds.site import (
    ANY,
    NodeSite,
    NoEquivalentError,
    Results,
    workaround,
)


@workaround("BatchNormalization")
def batch_normalisation(site: NodeSite) -> Results:
    if site.attrs.get("training_mode") or site.needed not in ([], [0]):
        site.remainder = "does not follow ONNX in training mode"
    return None


@workaround(*RANDOM)
def random(site: NodeSite) -> Results:
    site.remainder = "draws its own random numbers"
    return None


@workaround("SoftmaxCrossEntropyLoss")
def small_loss(site: NodeSite) -> Results:
    site.remainder = "rounds a very small loss away"
    return None


@workaround("NonMaxSuppression")
def suppression(site: NodeSite) -> Results:
    site.remainder = "also drops a box whose overlap is exactly the threshold"
    return None


@workaround("BitShift")
def bit_shift(site: NodeSite) -> Results:
    widths = range(8 * site.dtype().itemsize)
    if not site.is_constant(1) or any(amount not in widths for amount in site.values(1)):
        site.remainder = "leaves a shift undefined that is negative or wider than its type"
    return None


@workaround("DynamicQuantizeLinear")
def zero_range(site: NodeSite) -> Results:
    """Within a model that does no harm, as the product is multiplied by this scale."""
    if any(map(site.facts.is_output, site.node.outputs)):
        site.remainder = "gives a scale of 0 for an input of zeros"
    return None


@workaround(ANY)
def blocked_layout(site: NodeSite) -> Results:
    if site.node.domain != BLOCKED:
        return None
    site.refuses("lacks onnxruntime's layout for one processor", "")
    raise NoEquivalentError("optimise with ORT_ENABLE_EXTENDED instead")


@workaround(ANY)
def element_types(site: NodeSite) -> Results:
    names = map(name_of, [*site.node.inputs, *site.node.outputs])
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
