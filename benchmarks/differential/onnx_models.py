"""Makes an ONNX model of one drawn node, and runs it in onnxruntime."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from benchmarks.differential.drawing import Array, Drawing, Generated, Setting, described
from partdiff.worker.frontends.onnx.onnx_sessions import session_options

_OPSETS = (7, 8, 9, 10, 11, 11, 12, 13, 13, 14, 15, 16, 17, 17, 18, 18, 19, 20, 21, 22, 23, 24, 25)
_MICROSOFT = "com.microsoft"
OnnxOperand = Array | Setting | None


def ints(values: Any) -> Setting:
    return Setting(np.asarray(values, "int64"))


def floats(values: Any, dtype: Any = "float32") -> Setting:
    return Setting(np.asarray(values, dtype))


class OnnxDrawing(Drawing):
    def __init__(self, op: str, seed: str, domain: str = "") -> None:
        super().__init__(op, seed)
        self.domain = domain
        self.opset = self.pick(*(n for n in _OPSETS if self._exists_at(n)))
        self.steps, self.tolerance = 0, 0.0
        self._graph = onnx.GraphProto(name="generated")
        self._feeds: dict[str, Array] = {}
        self._description = ""

    def _exists_at(self, opset: int) -> bool:
        if self.domain:
            return opset >= 11
        return onnx.defs.has(self.op, opset) and not onnx.defs.get_schema(self.op, opset).deprecated

    def from_either_end(self, index: int, size: int) -> int:
        """Most operators have counted from the end only since opset 11."""
        return super().from_either_end(index, size) if self.opset >= 11 else index

    def node(self, *operands: OnnxOperand, results: int = 1, **settings: Any) -> None:
        """A setting is an attribute or an input, as the opset has it, or is left out."""
        inputs, attributes = dict(enumerate(operands)), {}
        schema = None if self.domain else onnx.defs.get_schema(self.op, self.opset)
        positions = {formal.name: at for at, formal in enumerate(schema.inputs)} if schema else {}
        for name, value in settings.items():
            if value is None:
                continue
            if schema is None or name in schema.attributes:
                attributes[name] = value.array.tolist() if isinstance(value, Setting) else value
            elif name in positions:
                inputs[positions[name]] = value if isinstance(value, Setting) else ints(value)
        given = [inputs.get(at) for at in range(max(inputs, default=-1) + 1)]
        while given and given[-1] is None and self.chance(0.8):  # or it stays, with no name
            given.pop()
        names = [self._operand(f"in{at}", operand) for at, operand in enumerate(given)]
        outputs = [f"out{at}" for at in range(results)]
        node = helper.make_node(self.op, names, outputs, "tested", domain=self.domain)
        for name, value in attributes.items():
            kind = onnx.AttributeProto.INTS if isinstance(value, list) and not value else None
            node.attribute.append(helper.make_attribute(name, value, attr_type=kind))
        self._graph.node.append(node)
        self._graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        shown = [
            described(each) + "*" * (f"in{at}" in self._feeds) for at, each in enumerate(given)
        ]
        self._description = f"{self.op}-{self.opset}({', '.join(shown)}) {attributes} -> {results}"

    def _operand(self, name: str, operand: OnnxOperand) -> str:
        if operand is None:
            return ""
        is_setting = isinstance(operand, Setting)
        array = np.asarray(operand.array if isinstance(operand, Setting) else operand)
        share_fed = 0.03 if is_setting else 0.35 if self._feeds else 0.92
        if array.size and self.chance(share_fed):
            self._feed(name, array)
        elif self.chance(0.2) and (self.opset >= 9 or array.dtype.kind == "f"):
            self._add("Constant", [], name, value=numpy_helper.from_array(array))
        else:
            self._graph.initializer.append(numpy_helper.from_array(array, name))
        if array.size and self.chance(0.15):  # computed, in a way that leaves it as it is
            if array.ndim == 1:
                return self._add("Concat", [name], f"{name}_computed", axis=0)
            if array.ndim:
                return self._add("Transpose", [name], f"{name}_computed", perm=range(array.ndim))
            return self._add("Identity", [name], f"{name}_computed")
        return name

    def _feed(self, name: str, array: Array) -> None:
        self._feeds[name] = array
        self._graph.input.append(_declared(name, array))

    def _add(self, op: str, inputs: Sequence[str], result: str, **attributes: Any) -> str:
        self._graph.node.append(helper.make_node(op, inputs, [result], result, **attributes))
        return result

    def finish(self) -> Generated:
        """Raises if ONNX's checker or onnxruntime does not take the model."""
        if not self._feeds:
            raise ValueError("it has no input")
        opsets = [helper.make_opsetid("", self.opset)]
        version = max(helper.find_min_ir_version_for(opsets), 4)
        opsets += [helper.make_opsetid(_MICROSOFT, 1)] if self.domain else []
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=version)
        session = onnxruntime.InferenceSession(model.SerializeToString(), session_options())
        expected = session.run(None, self._feeds)
        for output, array in zip(model.graph.output, expected, strict=True):
            output.CopyFrom(_declared(output.name, array))
        onnx.checker.check_model(model, full_check=True)
        return Generated(
            model.SerializeToString(),
            self._feeds,
            expected,
            self._description,
            self.steps,
            self.tolerance,
        )


def _declared(name: str, array: Array) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, array.shape)
