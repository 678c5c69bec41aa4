"""onnxruntime's attention operators, without a cache of earlier steps."""

from __future__ import annotations

from typing import Any, List, Sequence

import numpy as np

from partdiff.worker.frontends.onnx.workarounds.site import (
    NodeSite,
    NoEquivalentError,
    Operand,
    Results,
    workaround,
)

_CURE = "write it with MatMul and Softmax"
_USUAL_FILTER = -1e4


@workaround("com.microsoft.Attention")
def attention(site: NodeSite) -> Results:
    attrs, mask = site.attrs, len(site.shape(3)) if site.input(3) else 0
    width = site.size(1, 1)
    sizes = attrs.get("qkv_hidden_sizes") or [width // 3] * 3
    if site.relay:
        given = "unidirectional" in attrs and site.input(2) and mask == 2
        unknown = {"past_present_share_buffer", "qkv_hidden_sizes"}
        refused: Any = not given or site.input(5) or unknown.intersection(attrs)
    else:
        unknown = {"do_rotary", "past_present_share_buffer", "scale", "unidirectional"}
        refused = unknown.intersection(attrs) or mask == 1 or (mask and not site.input(5))
    usual = (sizes[0] // attrs["num_heads"]) ** -0.5
    if refused:
        site.refuses("takes only some of its inputs and attributes, and needs others", _CURE)
    elif attrs.get("do_rotary") or not np.isclose(attrs.get("scale") or usual, usual):
        site.misreads("ignores scale and do_rotary", _CURE)
    elif site.relay and attrs.get("mask_filter_value", _USUAL_FILTER) != _USUAL_FILTER:
        site.misreads("ignores mask_filter_value", _CURE)
    elif site.relay and attrs["unidirectional"] and not _sees_the_first_key(site):
        site.misreads("lets padding on the left see later positions", _CURE)
    else:
        return None
    if site.input(4) or attrs.get("do_rotary"):
        raise NoEquivalentError("it has a past state or a rotary embedding")
    packed = site.add("MatMul", site.input(0), site.input(1))
    if site.input(2):
        packed = site.add("Add", packed, site.input(2))
    return _attend(site, site.several(3, "Split", packed, axis=2, split=sizes), sizes, 0, 3)


def _sees_the_first_key(site: NodeSite) -> bool:
    return site.is_constant(3) and bool(site.value(3)[:, 0].all())


@workaround("com.microsoft.MultiHeadAttention")
def multi_head(site: NodeSite) -> Results:
    site.lacks()
    if any(site.node.inputs[6:]) or any(len(site.shape(k)) != 3 for k in range(3)):
        raise NoEquivalentError("it has a past state or packed operands")
    parts, sizes = list(site.node.inputs[:3]), [site.size(2, k) for k in range(3)]
    if site.input(3):
        biases = np.split(site.value(3), np.cumsum(sizes)[:2])
        parts = [site.add("Add", part, bias) for part, bias in zip(parts, biases)]
    return _attend(site, parts, sizes, 1, 4)


def _attend(
    site: NodeSite, parts: Sequence[Operand], sizes: List[int], keys_at: int, mask_at: int
) -> Operand:
    if site.needed not in ([], [0]):
        raise NoEquivalentError("its state is used")
    add, heads, orders = (
        site.add,
        site.attrs["num_heads"],
        ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]),
    )
    query, key, value = (
        add("Transpose", add("Reshape", part, [0, 0, heads, size // heads]), perm=order)
        for part, size, order in zip(parts, sizes, orders)
    )
    scale = site.attrs.get("scale") or (sizes[0] // heads) ** -0.5
    scores = add("Mul", add("MatMul", query, key), scale)
    if site.input(5):
        scores = add("Add", scores, site.input(5))
    if site.input(mask_at):
        hidden = add("Sub", 1.0, _visible(site, keys_at, mask_at))
        scores = add(
            "Add", scores, add("Mul", hidden, site.attrs.get("mask_filter_value", _USUAL_FILTER))
        )
    if site.attrs.get("unidirectional"):
        is_later = np.triu(np.ones((site.size(1), site.size(1, keys_at)), bool), 1)
        scores = add("Where", is_later, np.finfo(site.dtype()).min, scores)
    mixed = add("MatMul", add("Softmax", scores, axis=3), value)
    return add("Reshape", add("Transpose", mixed, perm=orders[0]), [0, 0, sizes[2]])


def _visible(site: NodeSite, keys_at: int, mask_at: int) -> Operand:
    """1 for each key that a query may see."""
    mask, shape = site.input(mask_at), site.shape(mask_at)
    if len(shape) > 3 or (len(shape) == 1 and shape[0] != site.shape()[0]):
        raise NoEquivalentError("its mask is neither lengths nor flags")
    mask = site.add("Unsqueeze", mask, axes=list(range(1, 5 - len(shape))))
    if len(shape) == 1:
        mask = site.add("Less", np.arange(site.size(1, keys_at), dtype=site.dtype(mask_at)), mask)
    return site.cast(mask, site.dtype())
