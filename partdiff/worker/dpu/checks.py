"""Whether a DPU supports one layer, and if not, why."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Callable, Dict, List, Optional

from partdiff.snapshot import RuleVerdict
from partdiff.snapshot.limit import Limit, either
from partdiff.worker.checks.value_limits import broken, exactly, refusal
from partdiff.worker.dpu import window_checks
from partdiff.worker.dpu.elementwise import prelu_error
from partdiff.worker.dpu.layers import PyxirError, XLayer
from partdiff.worker.dpu.targets import Producers, Target
from partdiff.worker.dpu.window_checks import Refusals

_LEAK = 0.1
_BANKS = 8
_FAMILIES_THAT_CHECK_PRELU = ("DPUCZDX8G", "DPUCAHX8H")
_FAMILIES_THAT_SEARCH_PATTERNS = ("DPUCZDX8G", "DPUCADF8H")
_WORDS = {
    "Convolution": "convolution",
    "Conv2DTranspose": "convolution",
    "BatchNorm": "batch norm",
    "Scale": "scale",
    "BiasAdd": "bias add",
    "Eltwise": "elementwise add",
    "Pooling": "pool",
    "Transpose": "transpose",
}


def objections(layer: XLayer, target: Target) -> List[RuleVerdict]:
    """Every limit that the layer breaks, in the order of PyXIR's tests."""
    # Each target of a family checks every layer, so one target's fault fails them all.
    if layer.kind == "pReLU" and target.family in _FAMILIES_THAT_CHECK_PRELU:
        raise prelu_error(AssertionError, layer.call)
    if layer.kind == "Scale" and target.family in _FAMILIES_THAT_SEARCH_PATTERNS:
        _require_comparable_slope(layer)
    if layer.objection is None and (layer.kind not in _CHECKS or layer.kind in target.lacks):
        return [no_rule(layer.node.op if layer.node else layer.kind, target)]
    found = [layer.objection] if layer.objection else _CHECKS[layer.kind](layer, target)
    rule = layer.call.op if layer.objection else layer.kind
    return [replace(each, evidence="modelled", rule=f"PyXIR {rule}") for each in found if each]


def no_rule(op: str, target: Target) -> RuleVerdict:
    reason = f"{target.release} has no rule for {op} on {target.dpu}"
    return RuleVerdict("no-rule", "modelled", reason=reason)


def _channels(layer: XLayer, target: Target) -> Refusals:
    size = layer.shape[layer.axes[0]]
    yield broken("shape", size, Limit(1, target.channels), "the size of its axis")


def _scale(layer: XLayer, target: Target) -> Refusals:
    limit = Limit(2 if target.style == "old" else 1, target.channels)
    yield broken("shape", layer.shape[-1], limit, "the last dimension (the width, in NCHW)")


def _cast(layer: XLayer, _: Target) -> Refusals:
    yield broken("dtype", layer.call.attrs["dtype"], exactly("float32"))


def _mean(layer: XLayer, _: Target) -> Refusals:
    yield broken("axis", len(layer.axes), exactly(2), "the number of axes")
    yield broken("keepdims", bool(layer.call.attrs["keepdims"]), exactly(True))


def _upsampling(layer: XLayer, target: Target) -> Refusals:
    yield broken("method", layer.call.attrs["method"], exactly("nearest_neighbor"))
    if target.upsampling_fills_bank:
        scale = max(layer.strides)
        depth = math.ceil(scale / _BANKS) * scale * math.ceil(layer.shape[1] / target.parallelism)
        yield broken("shape", depth, Limit(most=target.bank_depth), "the bank depth it takes")


def _leaky_relu(layer: XLayer, target: Target) -> Refusals:
    if target.leaky_relu != () and not math.isclose(layer.call.attrs["alpha"], _LEAK, rel_tol=1e-5):
        yield refusal("alpha", layer.call.attrs["alpha"], _LEAK)
    yield from _producer(layer, target, target.leaky_relu)


def _producer(layer: XLayer, target: Target, allowed: Producers) -> Refusals:
    producer = layer.inputs[0]
    if allowed is None or producer.kind in allowed:
        return
    if not allowed:
        yield no_rule(layer.call.op, target)
        return
    node = (producer.inputs[0] if producer.kind == "Item" else producer).node
    op = node.op if node else producer.kind.lower()
    required, word = either(_WORDS[kind] for kind in allowed), _WORDS.get(producer.kind, op)
    found = refusal("producer", op, required)
    found.reason = (
        f"{target.release} accepts {layer.kind} after a {required}, "
        f"but not after {'an' if word[0] in 'aeiou' else 'a'} {word}"
    )
    found.stopped_at = node.id if node else None
    yield found


def _maximum(layer: XLayer, target: Target) -> Refusals:
    if not target.finds_leaky_maximum:
        yield no_rule(layer.call.op, target)
        return
    slopes = [_slope(each) for each in layer.inputs if _leaks_into_maximum(each)]
    if _LEAK not in slopes:
        form = f"max(x, {slopes[0] or 'slopes'} * x)" if slopes else "max(x, y)"
        yield refusal("pattern", form, f"max(x, {_LEAK} * x)", "the maximum")


def _leaks_into_maximum(layer: XLayer) -> bool:
    if layer.kind != "Scale" or len(layer.consumers) != 1:
        return False
    return layer.consumers[0].kind == "Maximum" and layer.inputs[0] in layer.consumers[0].inputs


def _slope(scale: XLayer) -> Optional[float]:
    return next(operand.value for operand in scale.call.inputs if operand.node is None)


def _require_comparable_slope(scale: XLayer) -> None:
    factor = next(operand.type for operand in scale.call.inputs if operand.node is None)
    if _leaks_into_maximum(scale) and any(size != 1 for size in factor.shape[1:]):
        advice = "PyXIR fails on max(x, slopes * x) with a slope for each channel. Use one slope."
        raise PyxirError(ValueError, scale.node, advice)


_CHECKS: Dict[str, Callable[[XLayer, Target], Refusals]] = {
    "BatchNorm": _channels,
    "BiasAdd": _channels,
    "Cast": _cast,
    "Concat": _channels,
    "Conv2DTranspose": window_checks.deconvolution,
    "Convolution": window_checks.convolution,
    "Dropout": lambda layer, target: iter(()),
    "Eltwise": lambda layer, target: iter(()),
    "LeakyReLU": _leaky_relu,
    "Maximum": _maximum,
    "Mean": _mean,
    "Pad": window_checks.pad,
    "Pooling": window_checks.pooling,
    "ReLU": lambda layer, target: _producer(layer, target, target.relu),
    "ReLU6": lambda layer, target: _producer(layer, target, target.relu6),
    "Scale": _scale,
    "Upsampling2D": _upsampling,
}
