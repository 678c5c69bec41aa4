"""Files that users mistake for a model that partdiff reads, and what to do about each."""

from __future__ import annotations

import re

_KERAS = (
    "a Keras file, which TVM cannot import as it is. Export it with "
    "keras.models.load_model(FILE).export('saved_model') and pass that folder"
)
_PYTORCH = (
    "a PyTorch file, which cannot be read without running it. Export the model with "
    "torch.onnx.export(model, example_input, 'model.onnx') and pass that"
)
_ARCHIVE = "an archive. Unpack it and pass the model inside"
CHECKPOINT = (
    "part of a TensorFlow checkpoint, not a frozen graph. Export a SavedModel, or freeze the "
    "graph with convert_variables_to_constants, and pass that"
)

_SIGNATURES = (
    (
        rb"version https://git-lfs",
        "a Git LFS pointer, not the model itself. Run `git lfs pull` in its repository",
    ),
    (
        rb"(?i)\s*(<!--.*?-->\s*)?<(!doctype html|html|head|body|meta|script|title)",
        "an HTML page, not a model: the download fetched the page about the file. "
        "Download it again from its raw link",
    ),
    (
        rb"\s*<\?xml",
        "XML, such as a server's error page or an OpenVINO model. "
        "Download the model again, or export it to ONNX",
    ),
    (rb"\x89HDF\r\n", _KERAS),
    (rb"PK\x03\x04.{26}(metadata\.json|config\.json|model\.weights)", _KERAS),
    (rb"PK\x03\x04.{26,400}(\.pkl|/data/|/code/|/version|/\.format_version|/archive_)", _PYTORCH),
    (rb"\x80[\x02-\x05]", _PYTORCH),
    (rb"PK\x03\x04|\x1f\x8b\x08|BZh[1-9]1AY|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd", _ARCHIVE),
    (rb".{257}ustar(\x0000|  \x00)", _ARCHIVE),
    (
        rb'.{4}\x00{4}\{"|GGUF|\x93NUMPY',
        "a file of weights without a graph. Export the whole model to ONNX and pass that",
    ),
    (rb".{4}ORTM", "an ONNX Runtime model. Pass the .onnx file that it was converted from"),
    (rb"model_checkpoint_path:", CHECKPOINT),
    (
        rb'\s*\{.*"(class_name|keras_version|modelTopology)"',
        "a Keras or TensorFlow.js description, without weights. Load the model, export it with "
        "model.export('saved_model') and pass that folder",
    ),
    (
        rb"\s*ir_version\s*:|\s*<\s*ir_version",
        "ONNX in text form. Convert it with onnx.save(onnx.load(FILE), 'model.onnx')",
    ),
)


def describe(head: bytes) -> str:
    """What a file with these opening bytes is and what to do next; empty if it is none of them."""
    return next((text for mark, text in _SIGNATURES if re.match(mark, head, re.DOTALL)), "")
