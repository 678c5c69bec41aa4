"""Attributes that a graph may leave out: SavedModels strip them, and old graphs predate them."""

from __future__ import annotations

import importlib
from typing import Any, Dict

from partdiff.worker.model_files import tensorflow_modules
from partdiff.worker.model_files.tf_graphs import INT32, INT64

_NHWC: Dict[str, Any] = {"data_format": ("s", b"NHWC")}
_NDHWC: Dict[str, Any] = {"data_format": ("s", b"NDHWC")}
_CONV = {**_NHWC, "dilations": ("list", [1] * 4)}
_NORM = {**_NHWC, "epsilon": ("f", 0.0001)}
_REDUCE = {"keep_dims": ("b", False)}
_ADJOINT = {"adj_x": ("b", False), "adj_y": ("b", False)}
_RESIZE = {"align_corners": ("b", False)}

_COMMON: Dict[str, Dict[str, Any]] = {
    **dict.fromkeys(("Conv2D", "DepthwiseConv2dNative", "Conv2DBackpropInput"), _CONV),
    **dict.fromkeys(("MaxPool", "AvgPool", "BiasAdd", "DepthToSpace", "SpaceToDepth"), _NHWC),
    **dict.fromkeys(("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"), _NORM),
    **dict.fromkeys(("Mean", "Sum", "Max", "Min", "Prod", "All", "Any"), _REDUCE),
    **dict.fromkeys(("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"), _ADJOINT),
    **dict.fromkeys(("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic"), _RESIZE),
    **dict.fromkeys(("MaxPool3D", "AvgPool3D"), _NDHWC),
    **{key: {"output_type": ("type", INT64)} for key in ("ArgMax", "ArgMin")},
    **{key: {"axis": ("i", 0)} for key in ("Pack", "Unpack")},
    **{key: {"out_type": ("type", INT32)} for key in ("Shape", "Size")},
    "Conv3D": {**_NDHWC, "dilations": ("list", [1] * 5)},
    "MatMul": {"transpose_a": ("b", False), "transpose_b": ("b", False)},
    "LeakyRelu": {"alpha": ("f", 0.2)},
    "Squeeze": {"squeeze_dims": ("list", [])},
    "TopKV2": {"sorted": ("b", True)},
}


def add_common_defaults(node: Any) -> None:
    """Those that importers read, without loading TensorFlow."""
    for key, (field, value) in _COMMON.get(node.op, {}).items():
        if key not in node.attr and field == "list":
            node.attr[key].list.SetInParent()
            node.attr[key].list.i.extend(value)
        elif key not in node.attr:
            setattr(node.attr[key], field, value)


def add_defaults(node: Any) -> None:
    """All of them, from TensorFlow's own definitions."""
    definition = op_definition(node.op)
    for attribute in definition.attr if definition else ():
        if attribute.name not in node.attr and attribute.HasField("default_value"):
            node.attr[attribute.name].ParseFromString(attribute.default_value.SerializeToString())


def op_definition(op: str) -> Any:
    tensorflow_modules.full()
    return importlib.import_module("tensorflow.python.framework.op_def_registry").get(op)
