"""The code by which a script imports each format into Relay."""

from __future__ import annotations

from typing import List

from partdiff.codegen.interface import ModelToLoad
from partdiff.codegen.loading import shapes_code, tflite_code
from partdiff.codegen.source import PythonFile

_SYMBOLIC = "relay.Any()"


def load(model: ModelToLoad, source: PythonFile) -> List[str]:
    source.add("import tvm\nfrom tvm import relay")
    loaders = {"onnx": _onnx, "graphdef": _frozen_graph, "tflite": _tflite, "module": _module}
    return loaders[model.format](model, source)


def _onnx(model: ModelToLoad, source: PythonFile) -> List[str]:
    source.add("import onnx\nimport sys\nfrom types import SimpleNamespace")
    source.add("from onnx.helper import get_all_tensor_dtypes, tensor_dtype_to_np_dtype")
    arguments = 'onnx.load(str(MODEL), "protobuf")'
    if model.shapes is not None:
        arguments += f", {shapes_code(model, _SYMBOLIC)}"
    return [
        'if not hasattr(onnx, "mapping"):  # TVM imports a module that onnx no longer has',
        "    dtypes = {n: tensor_dtype_to_np_dtype(n) for n in get_all_tensor_dtypes()}",
        '    sys.modules["onnx.mapping"] = SimpleNamespace(TENSOR_TYPE_TO_NP_TYPE=dtypes)',
        f"return relay.frontend.from_onnx({arguments})",
    ]


def _frozen_graph(model: ModelToLoad, source: PythonFile) -> List[str]:
    source.add("import tensorflow as tf")
    lines = ["graph = tf.compat.v1.GraphDef.FromString(MODEL.read_bytes())"]
    for op, patch in model.converter_patches:
        assert model.apply_patch is not None
        source.add("from tvm.relay.frontend.tensorflow import _convert_map as converters")
        apply, workaround = source.define(model.apply_patch), source.define(patch)
        lines.append(f"converters[{op!r}] = {apply}(converters.get({op!r}), {workaround})")
    lines += [
        f"shapes, outputs = {shapes_code(model, _SYMBOLIC)}, {list(model.outputs)!r}",
        "mod, params = relay.frontend.from_tensorflow(graph, shape=shapes, outputs=outputs)",
    ]
    if model.has_functions:
        return [*lines, "return relay.transform.RemoveUnusedFunctions()(mod), params"]
    return [*lines, 'return tvm.IRModule.from_expr(mod["main"]), params']


def _tflite(model: ModelToLoad, source: PythonFile) -> List[str]:
    lines, call = tflite_code(model, source, "tvm.relay.frontend.tflite", _SYMBOLIC)
    return [
        *lines,
        f"mod, params = {call}",
        "# Without the attributes of main, which some pipelines cannot read.",
        'main = relay.Function(mod["main"].params, mod["main"].body)',
        "return tvm.IRModule.from_expr(main), params",
    ]


def _module(model: ModelToLoad, source: PythonFile) -> List[str]:
    return [
        "mod, weights = tvm.ir.load_json(MODEL.read_text())",
        "return mod, {str(name): weight.data for name, weight in weights.items()}",
    ]
