"""Changes to the converters of TVM's TensorFlow importer, for what depends on shapes or values.

Each function stands alone, and needs only TVM and NumPy, so that a script can hold its source.
It takes TVM's own converter and that one's arguments, and returns None if TVM's is right.
"""

from __future__ import annotations

from typing import Any, Callable, Dict, List, Optional

Converter = Callable[..., Any]
Attributes = Dict[str, Any]


def patched(stock: Optional[Converter], patch: Converter) -> Converter:
    """The converter to put in the place of `stock`, in the importer's `_convert_map`."""
    import copy

    def own(inputs: List[Any], attr: Attributes, params: Any, mod: Any) -> Any:
        assert stock is not None, "there is no converter for this form of it"
        lists = {
            key: copy.deepcopy(v) for key, v in attr.items() if key in ("strides", "_output_shapes")
        }
        return stock(list(inputs), {**attr, **lists}, params, mod)  # it changes its arguments

    def convert(*arguments: Any) -> Any:
        result = patch(own, *arguments)
        return own(*arguments) if result is None else result

    return convert


def grouped_convolution(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    from tvm.relay.frontend.tensorflow_ops import _infer_shape

    channels = _infer_shape(inputs[0], mod)[-1 if attr["data_format"].endswith(b"C") else 1]
    in_a_group = _infer_shape(inputs[1], mod)[-2]
    if not isinstance(channels, int) or channels == in_a_group:
        return None
    return stock(inputs, {**attr, "group": channels // in_a_group}, params, mod)


def transposed_size(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    from tvm import relay
    from tvm.relay.frontend.tensorflow_ops import _get_list_param, _infer_shape

    data, strides = _infer_shape(inputs[2], mod), attr["strides"]
    axes = range(1, len(data) - 1) if attr["data_format"].endswith(b"C") else range(2, len(data))
    try:
        sizes = _get_list_param(params, inputs[0], mod)
    except Exception:  # a symbolic batch. Keras asks for a multiple of the stride
        if attr["padding"] != b"SAME":
            return None
        sizes = [data[axis] * strides[axis] if axis in axes else 1 for axis in range(len(data))]

    def shortfall(result: Any) -> List[int]:
        shape = _infer_shape(result, mod)
        return [sizes[axis] - shape[axis] if axis in axes else 0 for axis in range(len(data))]

    dilations = attr["dilations"]
    misplaced = attr["data_format"] == b"NHWC" and max(dilations) > 1
    unsized = len(data) == 5 and attr["padding"] == b"SAME" and attr["_output_shapes"] == [None]
    if not (misplaced or unsized or any(shortfall(stock(inputs, attr, params, mod)))):
        return None
    dilations = [1, 1, *dilations[1:3]] if misplaced else dilations
    attr = {**attr, "_output_shapes": [sizes], "dilations": dilations}
    result = stock(inputs, attr, params, mod)
    if attr["padding"] == b"EXPLICIT":  # windows do reach the rows that the padding cuts off
        margins = list(attr["explicit_paddings"])
        margins[1::2] = [max(end - size, 0) for end, size in zip(margins[1::2], shortfall(result))]
        result = stock(inputs, {**attr, "explicit_paddings": margins}, params, mod)
    unreached = shortfall(result)
    return relay.nn.pad(result, [(0, size) for size in unreached]) if any(unreached) else result


def resize(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    from tvm import relay

    half_pixel = attr.get("half_pixel_centers", False)
    own = stock(inputs, attr, params, mod)
    method, size = own.attrs.method, [int(each) for each in own.attrs.size]
    widens = method != "nearest_neighbor" and attr["T"].name != "float32"
    if method == "nearest_neighbor":
        old = relay.frontend.common.infer_shape(inputs[0], mod)[1:3]
        if not half_pixel or all(isinstance(a, int) and b % a == 0 for a, b in zip(old, size)):
            return None
    elif not (half_pixel or widens or method == "cubic"):
        return None
    return relay.image.resize2d(
        relay.cast(inputs[0], "float32") if widens else inputs[0],
        size,
        layout="NHWC",
        method=method,
        coordinate_transformation_mode=(
            "half_pixel" if half_pixel else own.attrs.coordinate_transformation_mode
        ),
        rounding_method="round_prefer_ceil" if method == "nearest_neighbor" else "",
        cubic_alpha=-0.5 if half_pixel else -0.75,
        cubic_exclude=int(half_pixel and method == "cubic"),
    )


def broadcast_batches(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    import numpy as np
    from tvm import relay
    from tvm.relay.frontend.tensorflow_ops import _infer_shape

    left, right = shapes = [_infer_shape(each, mod) for each in inputs]
    if not all(isinstance(size, int) for size in left + right):
        return None
    batch = np.broadcast_shapes(left[:-2], right[:-2])
    if len(left) > 2 and (len(right) == 2 or left[:-2] == right[:-2] or len(batch) == 1):
        return None
    full = [(*(batch or [1]), *shape[-2:]) for shape in shapes]
    spread = [x if a == b else relay.broadcast_to(x, b) for x, a, b in zip(inputs, shapes, full)]
    result = stock(spread, attr, params, mod)
    return result if batch else relay.squeeze(result, [0])


def computed_operands(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    from tvm import relay
    from tvm.relay.frontend.tensorflow_ops import _infer_type, _infer_value

    def settled(operand: Any) -> Any:
        if isinstance(operand, (relay.Var, relay.Constant)):
            return operand
        if "int" not in _infer_type(operand, mod).checked_type.dtype:
            return operand
        known = all(each.name_hint in params for each in relay.analysis.free_vars(operand))
        return relay.const(_infer_value(operand, params, mod)) if known else operand

    try:
        stock(inputs, attr, params, mod)
    except (AttributeError, TypeError):
        return stock([settled(operand) for operand in inputs], attr, params, mod)
    return None


def no_axes(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    from tvm.relay.frontend.tensorflow_ops import _infer_shape

    nothing = _infer_shape(inputs[1], mod) == (0,) and _infer_shape(inputs[0], mod)
    return inputs[0] if nothing else None


def several_axes(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    from tvm import relay
    from tvm.relay.frontend.tensorflow_ops import _get_list_param, _infer_shape

    if _infer_shape(inputs[1], mod) in ((), (1,)):
        return None
    result, rank = inputs[0], len(_infer_shape(inputs[0], mod))
    for axis in sorted((a % rank for a in _get_list_param(params, inputs[1], mod)), reverse=True):
        result = stock([result, relay.const(axis)], attr, params, mod)
    return result


def open_split(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    import numpy as np
    from tvm import relay
    from tvm.relay.frontend.tensorflow_ops import _get_list_param, _infer_shape

    sizes = _get_list_param(params, inputs[1], mod)
    if -1 not in sizes[:-1]:
        return None
    axis = np.ravel(_get_list_param(params, inputs[2], mod))[0]
    rest = _infer_shape(inputs[0], mod)[axis] - sum(sizes) - 1
    sizes = relay.const([rest if size < 0 else size for size in sizes])
    return stock([inputs[0], sizes, inputs[2]], attr, params, mod)


def fractional_range(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    import numpy as np
    from tvm import relay
    from tvm.relay.frontend.tensorflow_ops import _infer_value

    def value(operand: Any) -> Any:
        known = all(each.name_hint in params for each in relay.analysis.free_vars(operand))
        return _infer_value(operand, params, mod).numpy() if known else None

    start, limit, step = bounds = [value(each) for each in inputs]
    dtype = attr["Tidx"].name if "Tidx" in attr else "int32"
    is_known = all(bound is not None for bound in bounds)
    is_whole = "int" in dtype or (is_known and all(bound % 1 == 0 for bound in bounds))
    # For a start that is computed, TVM takes the value of the limit if it can.
    if is_whole and (isinstance(inputs[0], relay.Constant) or limit is None):
        return None
    if is_known:
        count = int(np.ceil((limit - start) / step))
        return relay.const((start + np.arange(count) * step).astype(dtype), dtype)
    if is_whole:
        return relay.arange(*inputs, dtype=dtype)
    steps = relay.cast(relay.ceil((inputs[1] - inputs[0]) / inputs[2]), "int32")
    return inputs[0] + relay.cast(relay.arange(steps, dtype="int32"), dtype) * inputs[2]


def batch_norm(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    from tvm import relay
    from tvm.relay.frontend.tensorflow_ops import _infer_shape

    layout, (data, scale, offset, mean, variance) = attr.get("data_format", b"NHWC"), inputs
    is_empty = _infer_shape(mean, mod) == (0,)
    of_the_batch = is_empty or attr.get("is_training", True)
    is_stored = isinstance(mean, relay.Var) and isinstance(variance, relay.Var)
    if len(layout) == 4 and is_stored and of_the_batch == is_empty:
        return None
    axis, dtype = layout.index(b"C"), attr["T"].name
    wider = attr["U"].name if "U" in attr else dtype
    data = data if wider == dtype else relay.cast(data, wider)
    if of_the_batch:
        mean, variance = (of(data, axis, exclude=True) for of in (relay.mean, relay.variance))
    results = relay.nn.batch_norm(data, scale, offset, mean, variance, axis, attr["epsilon"])
    return results if wider == dtype else relay.cast(results[0], dtype)


def channel_bias(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    from tvm import relay
    from tvm.relay.frontend.tensorflow_ops import _infer_shape

    rank = len(_infer_shape(inputs[0], mod)) if attr.get("data_format") == b"NCHW" else 4
    if rank == 4:
        return None
    return relay.add(inputs[0], relay.reshape(inputs[1], [-1] + [1] * (rank - 2)))


def single_channel(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    from tvm.relay.frontend.tensorflow_ops import _conv, _infer_shape

    channels, multiplier = _infer_shape(inputs[1], mod)[2:]
    if channels > 1 or multiplier == 1:
        return None
    return _conv("conv")(list(inputs), dict(attr), params, mod)


def dilation_padding(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    from tvm import relay
    from tvm.relay.frontend.tensorflow_ops import _get_pad_pair, _infer_shape

    if attr["padding"] != b"SAME":
        return None
    data, window = (_infer_shape(each, mod) for each in inputs)
    margins = [
        _get_pad_pair(
            data[axis], (window[axis - 1] - 1) * attr["rates"][axis] + 1, attr["strides"][axis]
        )
        for axis in (1, 2)
    ]
    if not any(map(any, margins)):
        return None
    padded = relay.nn.pad(inputs[0], [(0, 0), *margins, (0, 0)], float("-inf"))
    return stock([padded, inputs[1]], {**attr, "padding": b"VALID"}, params, mod)


def tensor_bounds(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    from tvm import relay

    if all(isinstance(bound, relay.Constant) and not bound.data.shape for bound in inputs[1:]):
        return None
    return relay.maximum(relay.minimum(inputs[0], inputs[2]), inputs[1])


def norm_type(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    from tvm import relay
    from tvm.relay.frontend.tensorflow_ops import _get_list_param, _infer_shape

    dtype, has_axes = attr["T"].name, _infer_shape(inputs[1], mod) != (0,)
    if not has_axes:
        return relay.abs(inputs[0])
    if dtype == "float32":
        return None
    axes = _get_list_param(params, inputs[1], mod)
    squares = relay.sum(inputs[0] * inputs[0], axes, bool(attr.get("keep_dims")))
    return relay.cast(relay.sqrt(relay.cast(squares, "float64")), dtype)


def narrow_integers(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    from tvm import relay

    if attr["T"].name not in ("int8", "uint8", "int16", "uint16"):
        return None
    return stock([relay.cast(inputs[0], "int32"), inputs[1]], attr, params, mod)


def double_to_half(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    from tvm import relay

    if (attr["SrcT"].name, attr["DstT"].name) != ("float64", "float16"):
        return None
    return relay.cast(relay.cast(inputs[0], "float32"), "float16")


def cumulative_sum(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    import numpy as np
    from tvm import relay
    from tvm.relay.frontend.tensorflow_ops import _get_list_param, _infer_shape

    axis = int(np.ravel(_get_list_param(params, inputs[1], mod))[0]) % len(
        _infer_shape(inputs[0], mod)
    )
    data = relay.reverse(inputs[0], axis) if attr.get("reverse") else inputs[0]
    result = relay.cumsum(data, axis, attr["T"].name, attr.get("exclusive", False))
    return relay.reverse(result, axis) if attr.get("reverse") else result


def band_part(stock: Converter, inputs: Any, attr: Any, params: Any, mod: Any) -> Any:
    import numpy as np
    from tvm import relay
    from tvm.relay.frontend.tensorflow_ops import _get_list_param, _infer_shape

    rows, columns = np.indices(_infer_shape(inputs[0], mod)[-2:])
    lower, upper = (np.ravel(_get_list_param(params, each, mod))[0] for each in inputs[1:])
    band = ((lower < 0) | (rows - columns <= lower)) & ((upper < 0) | (columns - rows <= upper))
    return relay.where(relay.const(band), inputs[0], relay.const(np.zeros((), attr["T"].name)))
