#!/usr/bin/env python3
"""Partition models with stock TVM 0.19, one after another, and print one JSON line for each.

This is the script a user would write by hand. It is the reference for partdiff's placement
results and the baseline for its speed, so it holds only the cures without which TVM cannot run.

usage: stock.py BACKEND MODEL... [--opt-level N] [--length N]
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import importlib
import json
import os
import sys
import types
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

os.environ["TOPHUB_LOCATION"] = "NONE"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tvm
from tvm import relay

if TYPE_CHECKING:  # a vendor's Python may be too old to evaluate it
    Imported = tuple[tvm.IRModule, dict[str, Any]]


def load_onnx(path: Path, length: int = 1) -> Imported:
    """`length` is the size of every open axis but the batch."""
    import onnx

    mapping: Any = types.ModuleType("onnx.mapping")
    mapping.TENSOR_TYPE_TO_NP_TYPE = {
        t: onnx.helper.tensor_dtype_to_np_dtype(t) for t in onnx.helper.get_all_tensor_dtypes()
    }
    sys.modules["onnx.mapping"] = mapping
    model = onnx.load(path)
    weights = {tensor.name for tensor in model.graph.initializer}
    shape = {
        value.name: [
            dim.dim_value or (length if axis else 1)
            for axis, dim in enumerate(value.type.tensor_type.shape.dim)
        ]
        for value in model.graph.input
        if value.name not in weights
    }
    return relay.frontend.from_onnx(model, shape=shape)


def load_frozen_graph(path: Path) -> Imported:
    import tensorflow as tf

    graph = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    for node in graph.node:
        for newer_than_tvm in ("grad_a", "grad_b", "grad_x", "grad_y"):
            node.attr.pop(newer_than_tvm, None)
    shape = {
        node.name: [max(dim.size, 1) for dim in node.attr["shape"].shape.dim]
        for node in graph.node
        if node.op == "Placeholder"
    }
    used = {name.lstrip("^").split(":")[0] for node in graph.node for name in node.input}
    outputs = [
        node.name
        for node in graph.node
        if node.name not in used and node.op not in ("Const", "Placeholder", "NoOp")
    ]
    module, params = relay.frontend.from_tensorflow(graph, shape=shape, outputs=outputs)
    return tvm.IRModule.from_expr(module["main"]), params  # without the 240 Prelude functions


def load_tflite(path: Path) -> Imported:
    import tflite

    module, params = relay.frontend.from_tflite(tflite.Model.GetRootAsModel(path.read_bytes(), 0))
    main = module["main"]
    return tvm.IRModule.from_expr(relay.Function(main.params, main.body)), params


LOADERS = {".onnx": load_onnx, ".pb": load_frozen_graph, ".tflite": load_tflite}


def partition(backend: str, module: tvm.IRModule, params: dict[str, Any]) -> tvm.IRModule:
    source: Any = importlib.import_module(f"tvm.relay.op.contrib.{backend}")
    pipeline = getattr(source, f"partition_for_{backend}")
    if backend == "cudnn":
        return pipeline(module)
    if backend == "tensorrt":  # this build has no "tensorrt" target to read the options from
        source.is_tensorrt_compiler_enabled = lambda: True
        source.get_tensorrt_version = lambda: (8, 6, 1)
        source.get_tensorrt_use_implicit_batch_mode = lambda: True
        source.get_tensorrt_remove_no_mac_subgraphs = lambda: False
        source.get_tensorrt_use_fp16 = lambda: False
        return pipeline(module, params, target=contextlib.nullcontext())
    return pipeline(module, params)


def count_ops(function: relay.Function) -> dict[str, int]:
    counts: Counter[str] = Counter()

    def visit(expr: relay.Expr) -> None:
        if isinstance(expr, relay.Call) and isinstance(expr.op, tvm.ir.Op):
            counts[expr.op.name] += 1

    relay.analysis.post_order_visit(function, visit)
    return dict(sorted(counts.items()))


def placement(module: tvm.IRModule) -> dict[str, Any]:
    regions = [
        {"ops": count_ops(function)}
        for function in module.functions.values()
        if function.attrs and "Compiler" in function.attrs
    ]
    return {"regions": sorted(regions, key=json.dumps), "host_ops": count_ops(module["main"])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend")
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--opt-level", type=int, default=2)
    parser.add_argument("--length", type=int, default=1)
    args = parser.parse_args()
    loaders: dict[str, Any] = {**LOADERS, ".onnx": functools.partial(load_onnx, length=args.length)}
    for path in args.models:
        module, params = loaders[path.suffix](path)
        with tvm.transform.PassContext(opt_level=args.opt_level):
            print(json.dumps(placement(partition(args.backend, module, params))))


if __name__ == "__main__":
    main()
