"""Download the models from Hugging Face and export them: python -m benchmarks.pretrained.export DIR

It needs the packages in requirements.txt beside it, and not partdiff. Existing files are kept.
"""

# mypy: disable-error-code="import-not-found,import-untyped,misc"
from __future__ import annotations

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime import quantization

IMAGE = {"pixel_values": torch.zeros(2, 3, 224, 224)}
TEXT = {name: torch.ones(2, 16, dtype=torch.int64) for name in ("input_ids", "attention_mask")}


class Network(NamedTuple):
    load: Callable[[], Any]
    example: dict[str, torch.Tensor]


def _from(kind: str, name: str, **options: object) -> Callable[[], Any]:
    return lambda: getattr(transformers, kind).from_pretrained(name, **options)


NETWORKS = {
    "resnet50": Network(_from("AutoModelForImageClassification", "microsoft/resnet-50"), IMAGE),
    "dinov2": Network(_from("AutoModel", "facebook/dinov2-small"), IMAGE),
    "whisper_encoder": Network(
        lambda: _from("WhisperModel", "openai/whisper-tiny")().encoder,
        {"input_features": torch.zeros(2, 80, 3000)},
    ),
    "distilgpt2": Network(
        _from("AutoModelForCausalLM", "distilbert/distilgpt2", use_cache=False), TEXT
    ),
    "distilbert": Network(_from("AutoModel", "distilbert/distilbert-base-uncased"), TEXT),
    # The default exporter cannot trace T5's other form of attention.
    "t5_encoder": Network(
        _from("T5EncoderModel", "google-t5/t5-small", attn_implementation="eager"), TEXT
    ),
    "vit": Network(_from("AutoModelForImageClassification", "google/vit-base-patch16-224"), IMAGE),
}
READY = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm.quantised": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}
"""Files that their publishers exported."""


class FirstOutput(torch.nn.Module):
    """Takes the inputs by position and returns one tensor, as the exporters need."""

    def __init__(self, network: Any, names: list[str]) -> None:
        super().__init__()
        self.network, self.names = network, names

    def forward(self, first: torch.Tensor, second: torch.Tensor | None = None) -> Any:
        return self.network(**dict(zip(self.names, (first, second), strict=False)))[0]


def export(network: Network, path: Path, *, dynamo: bool) -> None:
    names = list(network.example)
    axes = {0: "batch", 1: "sequence"} if network.example is TEXT else {0: "batch"}
    open_axes: dict[str, Any] = {"dynamic_axes": dict.fromkeys(names, axes), "opset_version": 17}
    if dynamo:
        open_axes = {"dynamic_shapes": tuple(axes for _ in names)}
    torch.onnx.export(
        FirstOutput(network.load(), names).eval(),
        tuple(network.example.values()),
        path,
        input_names=names,
        output_names=["output"],
        dynamo=dynamo,
        verbose=False,
        **open_axes,
    )


class NoiseImages(quantization.CalibrationDataReader):
    """Placement does not depend on the scales, so seeded noise serves for calibration."""

    def __init__(self) -> None:
        self._images = iter(np.random.default_rng(0).normal(size=(4, 1, 3, 224, 224)))

    def get_next(self) -> dict[str, Any] | None:
        image = next(self._images, None)
        return None if image is None else {"pixel_values": image.astype("float32")}


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (repository, file) in READY.items():
        if not (folder / f"{name}.onnx").exists():
            shutil.copyfile(hf_hub_download(repository, file), folder / f"{name}.onnx")
    for name, network in NETWORKS.items():
        for exporter, dynamo in ("torchscript", False), ("dynamo", True):
            if not (path := folder / f"{name}.{exporter}.onnx").exists():
                export(network, path, dynamo=dynamo)
    if not (path := folder / "resnet50.int8.onnx").exists():
        source = folder / "resnet50.torchscript.onnx"
        quantization.quantize_static(source, path, NoiseImages(), per_channel=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
