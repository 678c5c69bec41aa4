"""Attributes that a graph may leave out: SavedModels strip them, and old graphs predate them."""

from __future__ import annotations

import importlib
from typing import Any, Dict, Optional

from partdiff.worker.frontends.faults import Fault, misreads, refuses
from partdiff.worker.frontends.tensorflow import tensorflow_modules
from partdiff.worker.frontends.tensorflow.tf_graphs import INT32, INT64

_NHWC: Dict[str, Any] = {"data_format": ("s", b"NHWC")}
_NDHWC: Dict[str, Any] = {"data_format": ("s", b"NDHWC")}
_CONV = {**_NHWC, "dilations": ("list", [1] * 4)}
_CONV_3D = {**_NDHWC, "dilations": ("list", [1] * 5)}
_NORM = {"epsilon": ("f", 0.0001)}
_ADJOINT = {"adj_x": ("b", False), "adj_y": ("b", False)}
_RESIZE = {"align_corners": ("b", False)}

_NEEDED: Dict[str, Dict[str, Any]] = {
    **dict.fromkeys(("Conv2D", "DepthwiseConv2dNative", "Conv2DBackpropInput"), _CONV),
    **dict.fromkeys(("Conv3D", "Conv3DBackpropInputV2"), _CONV_3D),
    **dict.fromkeys(("MaxPool", "AvgPool", "DepthToSpace", "SpaceToDepth"), _NHWC),
    **dict.fromkeys(("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"), _NORM),
    **dict.fromkeys(("BatchMatMul", "BatchMatMulV2"), _ADJOINT),
    **dict.fromkeys(("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic"), _RESIZE),
    **dict.fromkeys(("MaxPool3D", "AvgPool3D"), _NDHWC),
    **{key: {"output_type": ("type", INT64)} for key in ("ArgMax", "ArgMin")},
    **{key: {"axis": ("i", 0)} for key in ("Pack", "Unpack")},
    **{key: {"out_type": ("type", INT32)} for key in ("Shape", "Size")},
    "CombinedNonMaxSuppression": {"pad_per_class": ("b", False), "clip_boxes": ("b", True)},
    "CropAndResize": {"method": ("s", b"bilinear"), "extrapolation_value": ("f", 0.0)},
    "DenseBincount": {"binary_output": ("b", False)},
    "LeakyRelu": {"alpha": ("f", 0.2)},
    "LSTMBlockCell": {"forget_bias": ("f", 1.0)},
    "MatMul": {"transpose_a": ("b", False), "transpose_b": ("b", False)},
    "OneHot": {"axis": ("i", -1)},
    "Prod": {"keep_dims": ("b", False)},
    "Squeeze": {"squeeze_dims": ("list", [])},
    "TopKV2": {"sorted": ("b", True)},
}
_FILL_IN = "give the attribute TensorFlow's default"


def add_needed_defaults(node: Any) -> Optional[Fault]:
    """Those that TVM's importer cannot do without. This does not load TensorFlow."""
    absent = {key: value for key, value in _NEEDED.get(node.op, {}).items() if key not in node.attr}
    for key, (field, value) in absent.items():
        if field == "list":
            node.attr[key].list.SetInParent()
            node.attr[key].list.i.extend(value)
        else:
            setattr(node.attr[key], field, value)
    if not absent or (list(absent) == ["dilations"] and node.attr["padding"].s != b"SAME"):
        return None
    if absent.keys() & {"epsilon", "alpha"}:
        return misreads("has another default for an attribute that the file leaves out", _FILL_IN)
    return refuses("needs an attribute that the file leaves out", _FILL_IN)


def add_defaults(node: Any) -> None:
    """All of them, from TensorFlow's own definitions."""
    definition = op_definition(node.op)
    for attribute in definition.attr if definition else ():
        if attribute.name not in node.attr and attribute.HasField("default_value"):
            node.attr[attribute.name].ParseFromString(attribute.default_value.SerializeToString())


def op_definition(op: str) -> Any:
    tensorflow_modules.full()
    return importlib.import_module("tensorflow.python.framework.op_def_registry").get(op)
