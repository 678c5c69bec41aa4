"""The stock Relax pipelines without partdiff: the reference for its regions.

usage: stock_relax.py BACKEND,... MODEL... [--prepare FILE.py]
"""

import argparse
import importlib
import json
import runpy
from collections import Counter
from pathlib import Path

import onnx
import tflite
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx
from tvm.relax.frontend.tflite import from_tflite

PACKAGES = {"tensorrt": "contrib", "nnapi": "contrib", "coreml": "metal", "hipblas": "rocm"}


def load(path):
    if path.suffix == ".onnx":
        return from_onnx(onnx.load(path))
    return from_tflite(tflite.Model.GetRootAsModel(path.read_bytes(), 0))


def partition(backend, module):
    if backend == "clml":
        from tvm.relax.backend.adreno.clml import OpenCLMLOffLoad

        with tvm.transform.PassContext(disabled_pass=["RunCodegen"]):
            return OpenCLMLOffLoad()(module)
    source = importlib.import_module(f"tvm.relax.backend.{PACKAGES.get(backend, 'cuda')}.{backend}")
    return getattr(source, f"partition_for_{backend}")(module)


def count(module, function, regions):
    """The function's primitive calls. Each call of an offloaded function adds to `regions`."""
    ops, values = Counter(), {}
    for binding in (binding for block in function.body.blocks for binding in block.bindings):
        value = values[hash(binding.var)] = binding.value
        if not isinstance(value, relax.Call):
            continue
        if isinstance(value.op, tvm.ir.Op):
            ops[value.op.name] += 1
            continue
        is_global = isinstance(value.op, relax.GlobalVar)
        callee = module[value.op] if is_global else values[hash(value.op)]
        inner = count(module, callee, regions)
        if "Codegen" in callee.attrs:
            regions.append(inner)
        else:
            ops += inner
    return ops


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("backends")
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--prepare")
    arguments = parser.parse_args()
    results = {}
    for path in arguments.models:
        for backend in arguments.backends.split(","):
            module, regions = load(path), []
            if arguments.prepare:
                module = runpy.run_path(arguments.prepare)["prepare"](module, {})
            module = partition(backend, module)
            host = count(module, module["main"], regions)
            results[f"{path.name} {backend}"] = {"regions": regions, "host_ops": host}
    print(json.dumps(results))


if __name__ == "__main__":
    main()
