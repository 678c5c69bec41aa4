"""What must hold of every report, whatever the model: its figures are possible and its help sound.

The checks read only the JSON of `show` or `diff`, and share no code with what they check.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

_LAYERS = re.compile(r"conv\dd|dense|matmul")
_STEP = re.compile(r"\(step (\d+) of the fix\)")


def violations(report_json: Json) -> list[str]:
    """A sentence for each rule that the report breaks."""
    is_diff = "left" in report_json
    sides = {n: report_json[n] for n in ("left", "right")} if is_diff else {"left": report_json}
    found = list(_links(report_json))
    for name, side in sides.items():
        findings = [each for each in report_json["findings"] if each["side"] == name]
        fixes = [each for each in report_json["fixes"] if each["side"] == name]
        problems = [*_figures(side), *_order(side, findings)]
        for fix in fixes:
            problems += _fix(side, fix, is_diff)
        for finding in findings:
            told = [*_gain(side, finding, is_diff), *_help(report_json, finding, fixes)]
            problems += [f"{finding['id']} ({finding['code']}) {each}" for each in told]
        found += [f"{name}: {each}" for each in problems]
    return found + list(_blame(report_json) if is_diff else ())


def _links(report: Json) -> Iterator[str]:
    roles = {each["id"]: each["role"] for each in report["findings"]}
    for finding in report["findings"]:
        if (finding["role"] == "consequence") != bool(finding["caused_by"]):
            yield f"{finding['id']} is a {finding['role']}, caused by {finding['caused_by']}"
        if any(roles.get(each) != "root" for each in finding["caused_by"]):
            yield f"{finding['id']} follows from something that is no root cause"
    for fix in report["fixes"]:
        for part in (fix, *fix["steps"]):
            if unknown := set(part["resolves"]) - roles.keys():
                yield f"'{part['summary']}' resolves {sorted(unknown)}, which the report lacks"


def _figures(figures: Json) -> Iterator[str]:
    for name in ("layers", "macs"):
        offloaded = figures[name]["offloaded"]
        if not 0 <= offloaded <= figures[name]["total"]:
            yield f"{offloaded} of {figures[name]['total']} {name} are offloaded"
        if sum(each[name] for each in figures["other_precision"]) > offloaded:
            yield f"more {name} run in another precision than are offloaded"
    # The QDQ form, with all of its quantising left on the host, and float layers offloaded.
    host = figures["host_ops"]
    inside = {op for region in figures["regions"] for op in region["ops"]}
    dequantised = sum(number for op, number in host.items() if op.endswith(".dequantize"))
    quantises = any(op.endswith(".quantize") for op in host)
    has_integer_layers = any(
        op.startswith("qnn.") and _LAYERS.search(op) for op in (*host, *inside)
    )
    is_qdq = quantises and dequantised > figures["layers"]["total"] and not has_integer_layers
    in_float = figures["layers"]["offloaded"] and not any("quantize" in op for op in inside)
    if is_qdq and in_float and not figures["other_precision"]:
        yield "quantised layers are offloaded in floating point, and the figures do not say so"


def _on_host(figures: Json, name: str) -> int:
    return figures[name]["total"] - figures[name]["offloaded"]


def _worth(gain: Json) -> tuple[int, ...]:
    return tuple(gain[name] for name in ("macs", "layers", "regions", "boundary_bytes"))


def _gain(side: Json, finding: Json, is_diff: bool) -> Iterator[str]:
    gain = finding["gain"]
    if gain is None or side["status"] != "ok":
        return
    to_win = {
        "layers": _on_host(side, "layers"),
        "macs": _on_host(side, "macs"),
        "regions": len(side["regions"]) - bool(side["layers"]["offloaded"]),
        "boundary_bytes": side["boundary_bytes"],
    }
    for name, most in to_win.items():
        if gain[name] > max(most, 0):
            yield f"gains {gain[name]} {name}, and there are {most} to win"
    # In a diff, a root cause wins at least the difference that it explains.
    if finding["role"] == "root" and not is_diff and _worth(gain) <= (0, 0, 0, 0):
        yield f"is a root cause that gains nothing: {gain}"


def _order(side: Json, findings: list[Json]) -> Iterator[str]:
    gains = [each["gain"] for each in findings if each["role"] == "root" and each["gain"]]
    worths = [(gain["macs"], gain["layers"], max(gain["regions"], 0)) for gain in gains]
    if side["status"] == "ok" and worths != sorted(worths, reverse=True):
        yield f"the root causes are not in the order of their gains: {worths}"


def _fix(side: Json, fix: Json, is_diff: bool) -> Iterator[str]:
    if fix["status"] != "confirmed":
        return
    after, name = fix["after"], f"the fix '{fix['summary']}'"
    yield from (f"after {name}, {each}" for each in _figures(after))
    if not fix["steps"] or fix["steps"][-1]["after"] != after:
        yield f"the steps of {name} do not end in its own figures"
    if sorted(flag for step in fix["steps"] for flag in step["flags"]) != sorted(fix["flags"]):
        yield f"the flags of {name} are not those of its steps"
    if fix["numerics"] and fix["numerics"]["status"] != "equal":
        yield f"{name} is confirmed, and its outputs are not equal"
    if is_diff or side["status"] != "ok":  # matching the other side is a gain too
        return
    gains = (
        _on_host(after, "macs") < _on_host(side, "macs"),
        len(after["regions"]) < len(side["regions"]),
        after["boundary_bytes"] < side["boundary_bytes"],
        sum(after["host_ops"].values()) < sum(side["host_ops"].values()),
    )
    is_faster = "estimate" in after and after["estimate"]["total"] < side["estimate"]["total"]
    if not (any(gains) or is_faster):
        yield f"{name} is confirmed, and gains nothing"


def _help(report: Json, finding: Json, fixes: list[Json]) -> Iterator[str]:
    help, confirmed = finding["help"], [fix for fix in fixes if fix["status"] == "confirmed"]
    if "retrain" in help and confirmed:
        yield "advises retraining, beside a fix that keeps the outputs"
    if "partdiff fix" in help and finding["code"] != "importer-fault" and not confirmed:
        yield "advises `partdiff fix`, which has no fix to write"
    if "freeze" in help and finding["code"] != "unbound-params":
        yield "advises freezing, where no weight was found to be unbound"
    if "layout" in help and "part of attention" in finding["message"]:
        yield "takes attention's transposes for a matter of layout"

    steps = confirmed[0]["steps"] if confirmed else []
    curing = [number for number, step in enumerate(steps, 1) if finding["id"] in step["resolves"]]
    if [int(number) for number in _STEP.findall(help)] != curing[:1]:
        yield f"is cured by the steps {curing}, and its help is '{help}'"
    is_cured = any(finding["id"] in fix["resolves"] for fix in confirmed)
    if not is_cured and not report["failed_experiments"] and finding["role"] == "root":
        in_vain = [fix for fix in fixes if fix["status"] in ("no-effect", "worse")]
        for flag in dict.fromkeys(flag for fix in in_vain for flag in fix["flags"]):
            if (words := _words_of(flag)) and all(word in help for word in words):
                yield f"advises '{help}', although {flag} was tried in vain"


def _words_of(flag: str) -> list[str]:
    """Such as "fold", "batch" and "norm". A replacement has no name to be known by."""
    name = flag.strip("'").partition("=")[2].partition("=")[0]
    words = re.split("[-_]", name)
    return words if words[1:] else []


def _blame(report: Json) -> Iterator[str]:
    """A diff blames only what differs."""
    if report["same_placement"] is None:
        return
    roots = [each for each in report["findings"] if each["role"] == "root" and each["check"]]
    if report["same_placement"] and roots:
        yield "the placement is the same, and there are root causes"
    for left in (each for each in roots if each["side"] == "left"):
        for right in (each for each in roots if each["side"] == "right"):
            same_rule = left["check"]["reason"] == right["check"]["reason"]
            if same_rule and left["nodes"] and left["nodes"] == right["nodes"]:
                yield f"{left['id']} and {right['id']} blame the same operators on both sides"
