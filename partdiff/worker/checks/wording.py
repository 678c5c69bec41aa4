"""Says a failed clause in terms of the model: the concept where there is one, else the values."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Dict, List, Optional, Tuple

from partdiff.snapshot import RuleVerdict
from partdiff.snapshot.graph import Concept
from partdiff.worker.checks.failure import FailedCondition
from partdiff.worker.checks.operands import INPUT, RESULT
from partdiff.worker.checks.quantities import Quantity, words

Said = Tuple[Concept, str]
_DEPTHWISE = "the convolution is depthwise, which the backend does not take"
_SHARED = "a result inside the pattern is also used outside"
_NO_COMPUTE = "it holds no heavy compute, such as a convolution or a matrix product"
_BY_NAME: Dict[Tuple[str, str], Said] = {
    ("compute intensive", "False"): ("no-heavy-compute", _NO_COMPUTE),
    ("depthwise", "True"): ("grouped", _DEPTHWISE),
    ("depthwise", "False"): ("grouped", "the convolution is not depthwise"),
    ("leaking", "True"): ("", _SHARED),
}
_AXES = {"N": "batch dimension", "C": "channel count", "H": "height", "W": "width", "D": "depth"}
_AXES.update(O="output channel count", I="input channel count")
_ORDINALS = dict(enumerate(("first", "second", "third", "fourth", "fifth", "sixth")))
_SUBJECTS = {"dtype": "dtype", "shape": "shape", "rank": "shape", "dimension": "shape"}


def names_a_concept(function: str) -> bool:
    asks = function.lstrip("_").startswith(("is_", "has_"))
    return asks and any(name in words(function) for name, _ in _BY_NAME)


def verdict(rule: str, failure: FailedCondition) -> RuleVerdict:
    parts = _leaves(failure)
    modes = [part for part in parts if part.tested.kind == "setting" and not part.required]
    telling = _telling([part for part in parts if part not in modes]) or [FailedCondition()]
    said = [_say(part) for part in telling]
    main = next((part for part in reversed(telling) if part.required), telling[-1])
    concept: Concept = next((concept for concept, _ in said if concept), "")
    reason = "; or ".join(dict.fromkeys(text for _, text in said))
    backend = failure.location.partition(".")[0]
    for mode in modes:
        name = re.sub(rf"^(?:(?:{re.escape(backend)}|use) )+", "", mode.tested.name)
        reason += f" ({name} is {'on' if mode.observed == 'True' else 'off'})"
        if "implicit batch" in name and mode.observed == "True":
            concept = concept or "batch-dimension"
    found = RuleVerdict("refused", "observed", rule, reason, _subject(main), concept=concept)
    found.condition, found.location = failure.condition, failure.location
    found.values = {key: seen for part in parts for key, seen in part.values.items()}
    found.symbolic = any(part.symbolic for part in parts)
    if main.required:
        found.observed, found.required, found.choices = main.observed, main.required, main.choices
    return found


def _leaves(failure: FailedCondition) -> List[FailedCondition]:
    return [leaf for part in failure.alternatives for leaf in _leaves(part)] or [failure]


def _telling(parts: List[FailedCondition]) -> List[FailedCondition]:
    """Join the alternatives that test one value, and drop those that only lead up to another."""
    joined: Dict[Tuple[Quantity, str], FailedCondition] = {}
    for part in [p for p in parts if p.required not in ("None", '""', "at most 0")] or parts:
        known = joined.setdefault((part.tested, part.observed), part)
        if not set(part.required.split(" or ")) <= set(known.required.split(" or ")):
            both = f"{known.required} or {part.required}", known.choices + part.choices
            joined[part.tested, part.observed] = replace(known, required=both[0], choices=both[1])
    parts = [part for part in joined.values() if part.is_understood]
    groups = next((part for part in parts if part.tested.name == "groups"), None)
    if groups and groups.choices and any("depthwise" in part.tested.name for part in parts):
        required = f"{groups.required}, or one for each channel (depthwise)"
        return [replace(groups, required=required)]
    return [p for p in parts if not p.incidental and p.tested.kind != "length"] or parts


def _subject(failure: FailedCondition) -> str:
    tested = failure.tested
    if failure.tests_constant:
        return "constant"
    if "leaking" in tested.name:
        return "shared"
    if tested.kind in ("attribute", "length", "members", "named"):
        return "layout" if "_layout and " in tested.name else tested.name
    return _SUBJECTS.get(tested.kind, tested.kind)


def _say(failure: FailedCondition) -> Said:
    tested, seen, needed = failure.tested, failure.observed, failure.required
    if not failure.is_understood:
        return "", "the backend's check says no, without a value that shows why"
    if tested.kind == "test":
        found = (
            said for (name, at), said in _BY_NAME.items() if name in tested.name and at == seen
        )
        return next(found, ("", f"the backend's test for {tested.name} rules it out"))
    known = _about_operand(failure) or _about_pair(failure) or _about_attribute(failure)
    if known:
        return known
    reason = f"{_noun(tested)} is {seen}, needs {needed}"
    if failure.other.kind in (*_SUBJECTS, "attribute") and failure.choices:
        reason += f" to match {_noun(failure.other)}"
    return "batch-dimension" if _is_batch(tested) else "", reason


def _about_operand(failure: FailedCondition) -> Optional[Said]:
    tested, seen, needed = failure.tested, failure.observed, failure.required
    who = tested.owner.name
    plural = who.endswith(("weights", "scales", "points"))
    be = "are" if plural else "is"
    if tested.owner.quantises and failure.choices in (["0"], ["1"]):
        return "per-channel", f"{who} are per-channel, and the backend needs per-tensor"
    if failure.tests_constant:
        if needed.startswith("no "):
            return "", f"{who} {be} constant, and the backend needs a computed tensor"
        return "not-constant", f"{who} {be} not constant, and the backend needs a constant"
    if needed == "no Var":
        return "", f"{who} {be} fed from outside the model, and the backend needs a computed tensor"
    if failure.symbolic and tested.kind == "dimension":
        return "dynamic-shape", f"{_noun(tested)} is symbolic, needs a fixed size"
    if tested.kind == "rank" and failure.other.kind == "rank":
        return None
    if tested.kind == "rank" and seen == "0":
        needed = "at least 1" if needed in ("anything but 0", "more than 0") else needed
        unit = "dimension" if needed.split()[-1] == "1" else "dimensions"
        return "scalar-operand", f"{who} {be} a scalar, and the backend needs {needed} {unit}"
    if tested.kind == "rank":
        unit = "dimension" if seen == "1" else "dimensions"
        return "rank", f"{who} {'have' if plural else 'has'} {seen} {unit}, needs {needed}"
    return None


def _about_pair(failure: FailedCondition) -> Optional[Said]:
    one, other, seen, needed = failure.tested, failure.other, failure.observed, failure.required
    if one.name == other.name == "padding":
        return "padding", f"the padding is uneven ({one.whole}), needs the same on opposite sides"
    if other.name == "groups" and one.kind == "dimension" and not failure.choices:
        return "grouped", _DEPTHWISE
    if one.kind == other.kind == "shape" and failure.choices:
        if "[]" in (seen, needed):
            who = (one if seen == "[]" else other).owner.name
            return "scalar-operand", f"{who} is a scalar, and the backend needs equal shapes"
        return (
            "broadcast",
            f"the operands' shapes are {seen} and {needed}, and the backend needs them equal",
        )
    if one.kind == other.kind == "rank" and failure.choices:
        return "broadcast", f"the operands have {seen} and {needed} dimensions, needs equal numbers"
    if one.kind == other.kind == "dimension" and one.position is None and failure.choices:
        return "broadcast", f"the operands' sizes on one axis are {seen} and {needed}, needs equal"
    if one.kind == other.kind == "operand" and not failure.choices:
        return "", "both operands are the same tensor, and the backend needs two different ones"
    if _is_batch(one) and other.name == "newshape":
        return "batch-dimension", f"the batch dimension changes from {seen} to {needed}"
    return None


def _about_attribute(failure: FailedCondition) -> Optional[Said]:
    tested, seen, needed = failure.tested, failure.observed, failure.required
    if tested.kind == "variety":
        concept: Concept = "batch-dimension" if "batch" in tested.name else ""
        return concept, f"the {tested.name} are {tested.whole}, and the backend needs them equal"
    if tested.kind == "members":
        member = needed[3:] if needed.startswith("no ") else needed
        verb = "is not" if member == needed else "is"
        return "", f"{member} {verb} among the {tested.name or 'values that the backend tests'}"
    if tested.name == "groups" and seen != "1" and failure.choices == ["1"]:
        return "grouped", f"the convolution has {seen} groups, needs {needed}"
    if tested.name in ("axis", "axes") and (seen, needed) == ("0", "anything but 0"):
        return "batch-dimension", "the axis is 0, the batch dimension"
    if tested.name == "axes" and tested.position == 0 and needed == "0":
        return "batch-dimension", f"the batch dimension moves (axes is {tested.whole})"
    if tested.name == "pad_width" and tested.position is not None and needed == "0":
        axis = f"axis {tested.position}" if tested.position >= 0 else "an axis"
        return "padding", f"{axis} is padded, and the backend needs it unpadded"
    if needed in ("it set", "it unset"):
        state = "set" if needed == "it unset" else "not set"
        return "", f"{_noun(tested)} is {state}, and the backend needs {needed}"
    return None


def _is_batch(tested: Quantity) -> bool:
    data = tested.kind == "dimension" and tested.owner.name in (INPUT, RESULT)
    return data and tested.position == 0 and tested.owner.layout[:1] in ("", "N")


def _noun(tested: Quantity) -> str:
    who, layout, index = tested.owner.name, tested.owner.layout, tested.position
    position = (
        "the last" if index == -1 else f"the {_ORDINALS[index]}" if index in _ORDINALS else ""
    )
    if tested.kind == "dimension":
        letter = layout[index:][:1] if index is not None and layout.isalpha() else ""
        name = _AXES.get("N" if _is_batch(tested) else letter)
        return f"the {name} of {who}" if name else f"{position or 'a'} dimension of {who}"
    if tested.kind == "attribute" and index is not None:
        return f"{position if index >= 0 and position else 'an'} entry of {tested.name}"
    return {
        "attribute": tested.name,
        "length": f"the number of entries in {tested.name or 'a list'}",
        "operand": who,
        "operator": "the operator" if who == RESULT else f"the operator that computes {who}",
        "rank": f"the number of dimensions of {who}",
        "shape": f"the shape of {who}",
        "dtype": f"the dtype of {who}",
    }.get(tested.kind, f"the {tested.name}")
