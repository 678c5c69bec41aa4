"""The attributes that the printer leaves out because they hold their default.

Flags are 0 and 1, as they are when the worker reads them from TVM.
"""

from __future__ import annotations

import itertools
from typing import Any

from partdiff.formats.dumps.text.metadata import MISSING
from partdiff.snapshot import Tensor

_NORM = {"axis": 1, "epsilon": 1e-5, "center": 1, "scale": 1}
_REDUCE = {"axis": None, "keepdims": 0, "exclude": 0}
_MATMUL = {"out_dtype": "", "transpose_a": 0, "transpose_b": 0}

_BY_OPERATORS: dict[str, dict[str, Any]] = {
    "nn.dense qnn.dense": {"out_dtype": ""},
    "nn.contrib_dense_pack": {"out_dtype": "", "weight_layout": "NC"},
    "nn.matmul nn.batch_matmul qnn.batch_matmul": _MATMUL,
    "nn.bias_add nn.prelu": {"axis": 1},
    "nn.batch_norm nn.instance_norm": _NORM,
    "nn.layer_norm": {**_NORM, "axis": -1},
    "nn.group_norm": {**_NORM, "num_groups": 0},
    "nn.lrn": {"size": 5, "axis": 1, "bias": 2.0, "alpha": 0.0001, "beta": 0.75},
    "nn.softmax nn.log_softmax nn.fast_softmax qnn.softmax qnn.dequantize": {"axis": -1},
    "nn.leaky_relu qnn.leaky_relu": {"alpha": 0.25},
    "nn.dropout": {"rate": 0.5},
    "nn.pad dyn.nn.pad": {"pad_mode": "constant"},
    "nn.mirror_pad": {"mode": "SYMMETRIC"},
    "nn.global_avg_pool2d nn.global_max_pool2d": {"layout": "NCHW", "out_layout": ""},
    "nn.upsampling": {"layout": "NCHW", "method": "nearest_neighbor", "align_corners": 0},
    "nn.depth_to_space nn.space_to_depth": {"block_size": 1, "layout": "NCHW", "mode": "DCR"},
    "nn.space_to_batch_nd": {"block_shape": [1, 1], "pad_value": 0.0},
    "nn.batch_to_space_nd": {"block_shape": [1, 1]},
    "sum mean max min prod all any": _REDUCE,
    "argmax argmin": {**_REDUCE, "select_last_index": 0},
    "variance": {**_REDUCE, "unbiased": 0},
    "concatenate qnn.concatenate stack split": {"axis": 0},
    "squeeze gather repeat reverse": {"axis": None},
    "expand_dims": {"num_newaxis": 1},
    "reshape dyn.reshape contrib_reverse_reshape": {"allowzero": 0},
    "strided_slice dyn.strided_slice": {"slice_mode": "end"},
    "take": {"batch_dims": 0, "axis": None, "mode": "clip"},
    "qnn.quantize": {"axis": -1},
    "qnn.requantize": {"axis": -1, "rounding": "None", "compute_dtype": "None", "out_dtype": ""},
    "qnn.add qnn.subtract qnn.mul": {"lhs_axis": -1, "rhs_axis": -1},
}


def _spatial(axes: str) -> dict[str, dict[str, Any]]:
    """The operators that exist for one, two and three spatial axes."""
    rank, layout = len(axes), f"NC{axes}"
    window = {"strides": [1] * rank, "dilation": [1] * rank, "padding": [0] * rank}
    conv = {
        **window,
        "groups": 1,
        "channels": None,
        "kernel_size": None,
        "data_layout": layout,
        "kernel_layout": f"OI{axes}",
        "out_layout": "",
        "out_dtype": "",
    }
    pool = {**window, "layout": layout, "out_layout": "", "ceil_mode": 0}
    return {
        f"nn.conv{rank}d qnn.conv{rank}d": {**conv, "padding": [0] * max(rank, 2)},
        f"nn.conv{rank}d_transpose qnn.conv{rank}d_transpose": {
            **conv,
            "kernel_layout": f"IO{axes}",
            "output_padding": [0] * rank,
        },
        f"nn.max_pool{rank}d": pool,
        f"nn.avg_pool{rank}d qnn.avg_pool{rank}d": {**pool, "count_include_pad": 0},
        f"nn.adaptive_avg_pool{rank}d nn.adaptive_max_pool{rank}d": {
            "output_size": [],
            "layout": layout,
            "out_layout": "",
        },
        f"image.resize{rank}d dyn.image.resize{rank}d": {
            "size": None,
            "roi": None,
            "layout": layout,
            "method": "linear",
            "coordinate_transformation_mode": "half_pixel",
            "rounding_method": "round",
            "cubic_alpha": -0.5,
            "cubic_exclude": 0,
            "extrapolation_value": 0.0,
            "out_dtype": "",
        },
    }


DEFAULTS = {
    op: defaults
    for table in (_BY_OPERATORS, _spatial("W"), _spatial("HW"), _spatial("DHW"))
    for operators, defaults in table.items()
    for op in operators.split()
}


def complete(op: str, printed: dict[str, Any], outputs: list[Tensor]) -> dict[str, Any]:
    """Adds the defaults, and drops what only the metadata would tell. "*" is every attribute."""
    attrs = printed if "*" in printed else {**DEFAULTS.get(op, {}), **printed}
    if op == "split" and attrs.get("indices_or_sections") is MISSING:
        attrs["indices_or_sections"] = _cuts(attrs.get("axis"), outputs)
    return {key: attrs[key] for key in sorted(attrs) if attrs[key] is not MISSING}


def _cuts(axis: Any, outputs: list[Tensor]) -> Any:
    """A split's results show where it cuts."""
    try:
        sizes = [output.shape[axis] or 0 for output in outputs]
    except (IndexError, TypeError):
        return MISSING
    if not all(sizes):
        return MISSING
    return len(sizes) if len(set(sizes)) == 1 else list(itertools.accumulate(sizes[:-1]))
