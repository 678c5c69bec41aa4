"""Optimise and quantise PyTorch's exports: python -m benchmarks.exports.make_optimised FOLDER"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import onnxslim
from onnxruntime import quantization


def slim(source: str, target: str) -> None:
    onnxslim.slim(source, target)


def optimise(source: str, target: str, level: str = "ALL") -> None:
    """ALL is a session's default, and suits one CPU. EXTENDED is the highest portable level."""
    options = onnxruntime.SessionOptions()
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = getattr(levels, f"ORT_ENABLE_{level}")
    options.optimized_model_filepath = target
    onnxruntime.InferenceSession(source, options)


def quantise_statically(source: str, target: str) -> None:
    (image,) = onnxruntime.InferenceSession(source).get_inputs()
    samples = np.random.default_rng(0).normal(size=(8, *image.shape)).astype("float32")
    feeds = ({image.name: sample} for sample in samples)
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    quantization.quantize_static(source, target, reader)


TOOLS: dict[str, tuple[Callable[[str, str], None], str]] = {
    "onnxslim": (slim, "shufflenet.torchscript yolo.torchscript vit.torchscript llama.dynamo"),
    "ort-all": (optimise, "resnet.torchscript bert.dynamo llama.torchscript"),
    "ort-extended": (
        functools.partial(optimise, level="EXTENDED"),
        "mobilenet.dynamo yolo.dynamo vit.torchscript",
    ),
    "ort-dynamic": (
        quantization.quantize_dynamic,
        "resnet.torchscript bert.torchscript llama.torchscript lstm.torchscript",
    ),
    "ort-static": (
        quantise_statically,
        "resnet.dynamo mobilenet.torchscript unet.dynamo yolo.dynamo vit.torchscript",
    ),
}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name, (tool, sources) in TOOLS.items():
        for source in sources.split():
            tool(f"{folder / source}.onnx", f"{folder / source.partition('.')[0]}.{name}.onnx")
