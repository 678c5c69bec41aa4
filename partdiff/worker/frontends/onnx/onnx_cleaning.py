"""Puts right what careless exporters write, and what TVM or onnx-ir would trip over."""

from __future__ import annotations

from typing import Any

import onnx

from partdiff.worker.frontends.names import as_text

_ATTRIBUTE_TYPES = {
    "f": onnx.AttributeProto.FLOAT,
    "i": onnx.AttributeProto.INT,
    "s": onnx.AttributeProto.STRING,
    "t": onnx.AttributeProto.TENSOR,
    "g": onnx.AttributeProto.GRAPH,
    "floats": onnx.AttributeProto.FLOATS,
    "ints": onnx.AttributeProto.INTS,
    "strings": onnx.AttributeProto.STRINGS,
}


def clean(message: Any) -> None:
    """In place, for a model or any part of one.

    Text that is not UTF-8, or that holds a NUL, is escaped. An attribute that does not declare its
    type, as in the oldest files, gets that of its value.
    """
    if isinstance(message, onnx.TensorProto):  # listing its fields would copy its data
        _clean_text(message, "name")
        _clean_text(message, "doc_string")
        return
    for field, content in message.ListFields():
        if field.type == field.TYPE_STRING:
            _clean_text(message, field.name)
        elif field.type == field.TYPE_MESSAGE:
            for part in [content] if hasattr(content, "ListFields") else content:
                clean(part)
        if isinstance(message, onnx.AttributeProto) and not message.type:
            message.type = _ATTRIBUTE_TYPES.get(field.name, onnx.AttributeProto.UNDEFINED)


def _clean_text(message: Any, field: str) -> None:
    """Protobuf gives bytes for text that it cannot decode."""
    content = getattr(message, field)
    if isinstance(content, (str, bytes)):
        if as_text(content) != content:
            setattr(message, field, as_text(content))
    elif any(as_text(each) != each for each in content):
        content[:] = [as_text(each) for each in content]
