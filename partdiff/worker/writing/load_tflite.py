"""The body of a script's `load()` for a TFLite model, or for a graph that Relax takes as one."""

from __future__ import annotations

from pathlib import Path
from typing import List

from partdiff.worker.writing import Import, Writer
from partdiff.worker.writing.literals import Needs


def body(writer: Writer, imported: Import, needs: Needs) -> List[str]:
    (handed,), request = imported.handed, writer.request
    needs.imports.append("import tflite")
    own = Path(request.path).read_bytes() if request.format == "tflite" else b""
    if own and not (imported.faults or request.shapes or request.outputs):
        lines = ["content = MODEL.read_bytes()"]
    elif own and handed.endswith(own):
        lines = [
            "# A flatbuffer cannot be edited in place. These tables describe the edited graph,",
            "# and point into the file for all else.",
            f"content = {needs.packed(handed[: -len(own)])} + MODEL.read_bytes()",
        ]
    else:
        lines = [
            "# The model, as partdiff converted it to TFLite for this importer.",
            f"content = {needs.packed(handed)}",
        ]
    lines.append("model = tflite.Model.GetRootAsModel(content, 0)")
    if writer.engine == "relax":
        needs.imports.append("from tvm.relax.frontend.tflite import from_tflite")
        return [*lines, "return from_tflite(model), {}"]
    return [
        *lines,
        "mod, params = relay.frontend.from_tflite(model)",
        "# Without the attributes of main, which some pipelines cannot read.",
        'main = relay.Function(mod["main"].params, mod["main"].body)',
        "return tvm.IRModule.from_expr(main), params",
    ]
