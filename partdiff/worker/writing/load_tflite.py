"""The body of a script's `load()` for a TFLite model, or for a graph that Relax takes as one."""

from __future__ import annotations

from pathlib import Path
from typing import List

from partdiff.worker.writing import Import, Writer
from partdiff.worker.writing.literals import Needs, shapes_source


def body(writer: Writer, imported: Import, needs: Needs) -> List[str]:
    (handed, shapes, patches), request = imported.handed, writer.request
    needs.imports.append("import tflite")
    own = Path(request.path).read_bytes() if request.format == "tflite" else b""
    if own and not (imported.faults or request.shapes or request.outputs):
        patches = []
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
    arguments = "model, shapes"
    if patches:
        calls = [f"    {needs.call(patch)}(made)" for patch in patches]
        lines += ["", "def converter(*parts):", "    made = OperatorConverter(*parts)", *calls]
        lines += ["    return made", ""]
        arguments += ", op_converter=converter"
    names = "from_tflite, OperatorConverter" if patches else "from_tflite"
    if writer.engine == "relax":
        needs.imports.append(f"from tvm.relax.frontend.tflite.tflite_frontend import {names}")
        if any(None in shape for shape in shapes.values()):
            lines.append('batch = tvm.ir.Var("batch", "int64")')
        lines.append(f"shapes = {shapes_source(shapes, 'batch')}")
        return [*lines, f"return from_tflite({arguments}), {{}}"]
    needs.imports.append(f"from tvm.relay.frontend.tflite import {names}")
    return [
        *lines,
        f"shapes = {shapes_source(shapes)}",
        f"mod, params = from_tflite({arguments})",
        "# Without the attributes of main, which some pipelines cannot read.",
        'main = relay.Function(mod["main"].params, mod["main"].body)',
        "return tvm.IRModule.from_expr(main), params",
    ]
