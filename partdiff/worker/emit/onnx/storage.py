"""Saves ONNX models, including those too large for one protobuf message."""

from __future__ import annotations

from pathlib import Path

import onnx
import onnx_ir as ir

from partdiff.protocol.writing import data_name
from partdiff.worker.emit import temporary_file_error

# Protobuf stops at 2 GiB. This leaves room for the nodes.
MOST_BYTES_IN_ONE_FILE = (2 << 30) - (64 << 20)


def _weight_bytes(model: ir.Model) -> int:
    total = 0
    for graph in model.graphs():
        tensors = [weight.const_value for weight in graph.initializers.values()]
        for node in graph:
            attributes = node.attributes.values()
            tensors += [each.value for each in attributes if each.type == ir.AttributeType.TENSOR]
        for tensor in tensors:
            if tensor is not None and tensor.dtype != ir.DataType.STRING:
                total += tensor.nbytes
    return total


def save(model: ir.Model, path: str, *, external: bool = False) -> None:
    """The weights go into a file beside the model if `external` is set, or if they have to."""
    external = external or _weight_bytes(model) > MOST_BYTES_IN_ONE_FILE
    data = data_name(Path(path).name) if external else None
    try:
        ir.save(model, path, format="protobuf", external_data=data, convert_attributes=True)
    except OSError as error:
        raise temporary_file_error(path, error) from None


def checker_complaint(path: str) -> str:
    """What `onnx.checker` finds wrong with a file in its full check. Empty if nothing."""
    try:
        onnx.checker.check_model(path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return " ".join(str(error).split())[:200]
    return ""
