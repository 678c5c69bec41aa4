"""The baseline file: JSON, laid out so that a change is a few whole lines."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import Any

from partdiff.errors import PartdiffError
from partdiff.files import write_atomically
from partdiff.formats.dumps.encoding import as_text
from partdiff.gate.baseline.listing import to_graph
from partdiff.gate.baseline.record import Baseline
from partdiff.snapshot.codec import DecodeError, decode, encode, pop_version

FORMAT_KEY = "partdiff_baseline"
FORMAT_VERSION = 1


class NewerBaselineError(PartdiffError):
    """Not even --update may replace what it cannot understand."""


def dumps(baseline: Baseline) -> str:
    data = {**encode(baseline), "settings": dataclasses.asdict(baseline.settings)}
    graph = data.pop("graph")
    entries = [
        (FORMAT_KEY, str(FORMAT_VERSION)),
        *((key, _unfold(value, 1, "  ")) for key, value in data.items()),
        ("graph", _unfold(graph, 2, "  ")),
    ]
    return "{\n" + ",\n".join(f'  "{key}": {text}' for key, text in entries) + "\n}\n"


def _unfold(value: Any, depth: int, margin: str) -> str:
    """One line for each entry, down to `depth`."""
    if not (depth and value and isinstance(value, (dict, list))):
        return json.dumps(value, sort_keys=True, ensure_ascii=False, allow_nan=False)
    inner = margin + "  "
    if isinstance(value, list):
        lines, (start, end) = [_unfold(item, 0, inner) for item in value], ("[", "]")
    else:
        lines = [f"{json.dumps(k)}: {_unfold(value[k], depth - 1, inner)}" for k in sorted(value)]
        start, end = "{", "}"
    return f"{start}\n" + ",\n".join(inner + line for line in lines) + f"\n{margin}{end}"


def save(baseline: Baseline, path: Path) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
    except OSError as error:
        raise PartdiffError(
            f"{path.parent}: cannot make this folder: {error.strerror}. Fix that and retry."
        ) from None
    write_atomically(path, dumps(baseline))


def load(path: Path) -> Baseline:
    try:
        text = as_text(path.read_bytes()) or ""
        if "\n<<<<<<< " in f"\n{text}":
            raise DecodeError("it has a merge conflict")
        data = json.loads(text, parse_constant=str)
        version = pop_version(data, FORMAT_KEY)
        if version > FORMAT_VERSION:
            raise NewerBaselineError(
                f"{path}: this baseline has format {version}, from a newer partdiff; "
                f"this one reads up to format {FORMAT_VERSION}. Upgrade partdiff."
            )
        baseline = decode(Baseline, data)
        to_graph(baseline.graph)
    except OSError as error:
        raise PartdiffError(f"{path}: cannot read it: {error.strerror}. Fix that.") from None
    except (ValueError, RecursionError) as error:
        raise PartdiffError(
            f"{path}: this baseline is damaged ({error}). "
            "Restore it, or write it again with `partdiff check --update`."
        ) from None
    return baseline
