"""Scores recorded reports by node names and finding codes, never by wording."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

Record = dict[str, Any]
Mark = tuple[str, bool]

RAN = "Both sides are partitioned"
FIRST = "The first root cause is the planted one"
ONLY = "It is the only root cause"
REPAIRED = "A confirmed fix closes the gap"
TWO = "Two faults give two root causes, one for each"
NO_SPELLING = "A changed function is not called a spelling or redundant"
DIFFERENT = "A changed function is reported as `different-computation`"
LOCATED = "`verify` locates a changed function"
SOUND = "The report breaks no invariant"
FIX_KEEPS = "Every confirmed fix keeps the function on stock TVM"
MEASURES = (RAN, FIRST, ONLY, REPAIRED, TWO, NO_SPELLING, DIFFERENT, LOCATED, FIX_KEEPS, SOUND)


def marks(record: Record, control: Record | None = None) -> Iterator[Mark]:
    """Each measure that applies to this case, and whether it was met.

    A frozen graph may lag for reasons of its own. The control shows which, and they are set aside.
    """
    ran = "error" not in record and record["report"]["same_placement"] is not None
    yield RAN, ran
    if not ran:
        return
    report, planted = record["report"], record["planted"]
    if "violations" in record:
        yield SOUND, not record["violations"]
    own = {each["code"] for each in _roots(control) if each["side"] == "left"} if control else ()
    roots = [each for each in _roots(record) if each["side"] == "right" or each["code"] not in own]
    if len(planted) == 2 and all(record["worse_alone"]):
        named = sorted([_blames(root, names) for names in planted] for root in roots)
        yield TWO, named == [[False, True], [True, False]]
    if len(planted) == 1 and record["worse"]:
        first = bool(roots) and (_blames(roots[0], planted[0]) or _mirrors(roots[0], record))
        yield FIRST, first
        yield ONLY, first and len(roots) == 1
        if record["changes"] == "nothing":
            fixes = (fix for fix in report["fixes"] if fix["side"] == "right")
            yield REPAIRED, any(fix["status"] == "confirmed" and fix["closes_gap"] for fix in fixes)
    if len(planted) == 1 and record["changes"] != "nothing":
        yield from _changed(record, planted[0])
    if record.get("fixes_checked"):
        yield FIX_KEEPS, all(each == "equal" for each in record["fixes_checked"])


def _changed(record: Record, planted: list[str]) -> Iterator[Mark]:
    # Between two ONNX files nothing else differs, so any finding, on either side, is about this.
    alike = record["files"][0].endswith(".onnx")
    findings = record["report"]["findings"]
    codes = {each["code"] for each in findings if alike or _blames(each, planted)}
    yield NO_SPELLING, not codes & {"op-spelling", "redundant-op"}
    if record["changes"] == "structure":
        yield DIFFERENT, "different-computation" in codes
    if verdict := record.get("verify"):
        yield LOCATED, verdict["same_outputs"] is False and bool({*verdict["nodes"]} & {*planted})


def _roots(record: Record) -> list[Record]:
    return [each for each in record["report"]["findings"] if each["role"] == "root"]


def _blames(finding: Record, planted: list[str]) -> bool:
    return finding["side"] == "right" and bool({*finding["nodes"]} & {*planted})


def _mirrors(finding: Record, record: Record) -> bool:
    """The backend may refuse the healthy side's function, and take the planted one."""
    scopes = {name.partition("/")[0] for name in finding["nodes"]}
    there = finding["side"] == "left" and bool(scopes & {*record.get("replaced", ())})
    return there and finding["code"] == "different-computation"


def summary(records: list[Record]) -> tuple[str, bool]:
    """A Markdown table and the misses, and whether there are none."""
    controls = {_pairing(each): each for each in records if not each["kinds"]}
    unknown = {pairing for pairing, control in controls.items() if control.get("worse", True)}
    cases = [each for each in records if each["kinds"] and _pairing(each) not in unknown]
    results: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    misses = defaultdict(list)
    for record in cases:
        for measure, met in marks(record, controls.get(_pairing(record))):
            results[measure][record["backend"]].append(met)
            if not met:
                misses[measure].append(_miss(record, measure))
    kinds = {name for each in cases for name in each["kinds"]}
    lines = [
        f"{len(cases)} diffs of {len(kinds)} kinds. The planted side is placed worse in "
        f"{sum(each.get('worse', False) for each in cases)}.",
        *(
            f"Left out: {file} under {backend}, where ONNX is placed worse with nothing planted."
            for backend, file in sorted(unknown)
        ),
        "",
        "| Measure | Met | Worst backend |",
        "|---|---|---|",
    ]
    for measure in filter(results.__contains__, MEASURES):
        backend, worst = min(results[measure].items(), key=lambda each: _rate(each[1]))
        every = [met for each in results[measure].values() for met in each]
        lowest = "" if all(worst) else f"{backend}: {_share(worst)}"
        lines.append(f"| {measure} | {_share(every)} | {lowest} |")
    for measure in filter(misses.__contains__, MEASURES):
        lines += ["", f"Missed: {measure}", "", *misses[measure]]
    return "\n".join(lines), not misses


def _pairing(record: Record) -> tuple[str, str]:
    return record["backend"], record["files"][0]


def _rate(results: list[bool]) -> float:
    return sum(results) / len(results)


def _share(results: list[bool]) -> str:
    return f"{sum(results)} of {len(results)} ({_rate(results):.0%})"


def _miss(record: Record, measure: str) -> str:
    if "error" in record:
        got = record["error"].strip().splitlines()[-1]
    elif measure == SOUND:
        got = "; ".join(record["violations"])
    elif measure in (LOCATED, FIX_KEEPS):
        got = record["verify" if measure == LOCATED else "fixes_checked"]
    else:
        roots = _roots(record)
        got = "; ".join(f"{r['code']} ({r['side']}: {', '.join(r['nodes'][:4])})" for r in roots)
    return f"- {record['backend']}, {' '.join(record['files'])}: {got or 'no root cause'}"
