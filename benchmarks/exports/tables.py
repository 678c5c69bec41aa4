"""The results as Markdown tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from benchmarks.exports.run import Record

MAKERS = {
    "dynamo.onnx": "PyTorch, default exporter",
    "torchscript.onnx": "PyTorch, `dynamo=False`",
    "onnxslim.onnx": "onnxslim",
    "ort-all.onnx": "onnxruntime's optimiser, default level",
    "ort-extended.onnx": "onnxruntime's optimiser, extended level",
    "ort-dynamic.onnx": "onnxruntime, `quantize_dynamic`",
    "ort-static.onnx": "onnxruntime, `quantize_static`",
    "savedmodel": "Keras, SavedModel",
    "keras.onnx": "Keras, ONNX",
    "float.tflite": "TFLite, float",
    "dynamic.tflite": "TFLite, dynamic range",
    "int8.tflite": "TFLite, int8",
}


def has_report(record: Record) -> bool:
    """A crash of TVM's own pipeline on a model that imports is a result, too."""
    return "report" in record and _stage(record) in ("", "partition")


def _stage(record: Record) -> str:
    return (record.get("report", {}).get("failure") or {}).get("stage", "")


def is_direct(record: Record) -> bool:
    return has_report(record) and not record["stand_ins"]


def agrees(record: Record) -> bool | None:
    """With partdiff's workarounds. What stock TVM misreads has a column of its own."""
    verified = record.get("verify", {})
    return verified.get("same_with_workarounds") or verified.get("same_outputs")


def is_misread(record: Record) -> bool:
    """The report's caveats tell of TFLite's rounding in dynamic range layers."""
    places = record.get("verify", {}).get("differences", ())
    if record["case"].endswith(".dynamic.tflite"):
        return any(each["error"] is None or each["error"] > 0.02 for each in places)
    return agrees(record) is False


def models_table(records: list[Record]) -> str:
    groups: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        groups[record["case"].partition(".")[2]].append(record)
    rows = [[label, *_counts(groups[maker])] for maker, label in MAKERS.items()]
    heads = [
        "Made by",
        "Models",
        "Reports",
        "Without `--stand-in`",
        "TVM crashes",
        "Stock TVM refuses",
    ]
    heads += ["Stock TVM misreads", "`verify`: equal", "differs", "cannot tell"]
    return _table(heads, [*rows, ["**All**", *_counts(records)]])


def _counts(records: list[Record]) -> list[int]:
    """A model with faults of both kinds counts as refused."""
    effects = [{fault["effect"] for fault in record.get("faults", ())} for record in records]
    verdicts = list(map(agrees, records))
    return [
        len(records),
        sum(map(has_report, records)),
        sum(map(is_direct, records)),
        sum(_stage(each) == "partition" for each in records),
        sum("refuses" in each for each in effects),
        effects.count({"misreads"}),
        *map(verdicts.count, (True, False, None)),
    ]


def pairs_table(records: list[Record]) -> str:
    heads = ["Left", "Right", "Backend", "Layers/regions", "Root causes", "Unexplained", "Fix"]
    return _table(heads, ([*each["case"].split("+"), *_outcome(each)] for each in records))


def _outcome(record: Record) -> list[object]:
    report = record.get("report")
    if not report or report["same_placement"] is None:
        return ["failed", "", "", ""]
    placed = f"{_placed(report['left'])} and {_placed(report['right'])}"
    causes = {
        f"`{each['code']}`" + " (untested)" * (each["status"] != "confirmed"): None
        for each in report["findings"]
        if each["role"] == "root"
    }
    confirmed = [fix for fix in report["fixes"] if fix["status"] == "confirmed"]
    best = {fix["side"]: fix for fix in reversed(confirmed)}
    fixes = [
        f"{side}: {_placed(fix['after'])}, {'closes' if fix['closes_gap'] else 'narrows'} the gap"
        for side, fix in sorted(best.items())
    ]
    otherwise = "same placement" if report["same_placement"] else "none"
    return [placed, ", ".join(causes), len(report["unexplained"]), "; ".join(fixes) or otherwise]


def _placed(figures: Record) -> str:
    return f"{figures['layers']['offloaded']}/{len(figures['regions'])}"


def _table(heads: list[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])
