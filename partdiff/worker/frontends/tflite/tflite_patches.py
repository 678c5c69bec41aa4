"""Changes to one of TVM's TFLite converters, for what TFLite has no other way to say.

Each function stands alone, and needs only TVM and NumPy, so that a script can hold its source.
"""

from __future__ import annotations

from typing import Any


def accept_constant_operands(converter: Any) -> None:
    """Many converters look an operand up among the computed tensors only."""
    computed = converter.get_expr

    def get_expr(index: int) -> Any:
        if converter.has_expr(index):
            return computed(index)
        return converter.get_tensor_expr(converter.get_tensors([index])[0])

    converter.get_expr = get_expr


def accept_per_channel_dense(converter: Any) -> None:
    """Relay's qnn.dense takes a scale for each channel. Only the importer does not."""
    from tvm import relay

    per_tensor = converter.convert_map["FULLY_CONNECTED"]

    def convert(op: Any) -> Any:
        data, weights, *bias = converter.get_input_tensors(op)
        if not data.qnn_params or not weights.qnn_params["scale"].data.shape:
            return per_tensor(op)
        (result,) = converter.get_output_tensors(op)
        table = op.BuiltinOptions()
        activation, keep_dims = (
            table.Bytes[table.Pos + table.Offset(slot)] if table and table.Offset(slot) else 0
            for slot in (4, 8)  # of FullyConnectedOptions
        )
        given, kernel, wanted = data.qnn_params, weights.qnn_params, result.qnn_params
        dtype = converter.get_tensor_type_str(result.tensor.Type())
        units, width = map(int, converter.get_tensor_shape(weights))
        operand = converter.get_tensor_expr(data)
        out = relay.qnn.op.dense(
            relay.reshape(operand, (-1, width)),
            converter.get_tensor_expr(weights),
            *(given["zero_point"], kernel["zero_point"], given["scale"], kernel["scale"]),
            units=units,
            out_dtype="int64" if dtype == "int16" else "int32",
        )
        if bias and bias[0].tensor_idx >= 0:
            out = relay.nn.bias_add(out, converter.get_tensor_expr(bias[0]))
        scales = relay.const(given["scale"].data.numpy() * kernel["scale"].data.numpy())
        scale, zero = wanted["scale"], wanted["zero_point"]
        out = relay.qnn.op.requantize(out, scales, relay.const(0), scale, zero, 1, out_dtype=dtype)
        numbers = (constant.data.numpy().item() for constant in (scale, zero))
        out = converter.convert_qnn_fused_activation_function(out, activation, *numbers, dtype)
        if keep_dims:
            inner = relay.frontend.common.infer_shape(operand)[1:-1]
            out = relay.reshape(out, (-1, *inner, units))
        return out

    converter.convert_map["FULLY_CONNECTED"] = convert
