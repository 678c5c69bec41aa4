"""Parts of a script's `load()` that the engines share."""

from __future__ import annotations

from typing import List, Tuple

from partdiff.codegen.interface import ModelToLoad
from partdiff.codegen.source import PythonFile


def shapes_code(model: ModelToLoad, symbolic: str) -> str:
    """The inputs' shapes as a dict, with the code `symbolic` for each unknown size."""
    entries = []
    for name, shape in (model.shapes or {}).items():
        sizes = [symbolic if size is None else str(size) for size in shape]
        entries.append(f"{name!r}: [{', '.join(sizes)}]")
    return "{" + ", ".join(entries) + "}"


def tflite_code(
    model: ModelToLoad, source: PythonFile, frontend: str, symbolic: str
) -> Tuple[List[str], str]:
    """Statements that read a TFLite file, and the call that imports it with this module of TVM."""
    source.add(f"import tflite\nfrom {frontend} import from_tflite")
    lines = [
        "model = tflite.Model.GetRootAsModel(MODEL.read_bytes(), 0)",
        f"shapes = {shapes_code(model, symbolic)}",
    ]
    if not model.converter_patches:
        return lines, "from_tflite(model, shapes)"
    source.add(f"from {frontend} import OperatorConverter")
    lines += ["", "def converter(*parts):", "    made = OperatorConverter(*parts)"]
    lines += [f"    {source.define(patch)}(made)" for _, patch in model.converter_patches]
    lines += ["    return made", ""]
    return lines, "from_tflite(model, shapes, op_converter=converter)"
