"""Recognises a file by its content, whatever it is called."""

from __future__ import annotations

import itertools
import mmap
import os
import re
from collections.abc import Iterator
from pathlib import Path

from partdiff.errors import PartdiffError, did_you_mean
from partdiff.formats import foreign, wire
from partdiff.formats.dumps.encoding import as_text

SNAPSHOT = "snapshot"

MAX_BYTES = 2**31 - 1
"""Neither protobuf nor flatbuffers can address more."""
MAX_TEXT_BYTES = 512 << 20

_HEAD_BYTES = 1 << 16
_MOST_FIELDS = 200_010  # a graph with more is refused by the worker, which counts its nodes
_TEXT_START = r"(?:\s|#[^\n]*\n)*+"
_TEXT_FORMATS = (
    (_TEXT_START + r"(node|library|versions)\s*:?\s*[{<]", "pbtxt"),
    (_TEXT_START + r"(saved_model_schema_version\s*:|meta_graphs\s*:?\s*\{)", "saved_model"),
)
_MODEL_SUFFIXES = (".onnx", ".tflite", ".pb", ".pbtxt")
_BESIDE_A_SAVED_MODEL = ("fingerprint", "keras_metadata")
_WEIGHT_SUFFIXES = (".safetensors", ".pt", ".pth", ".h5", ".keras", ".ckpt", ".gguf")
_MOST_FILES, _MOST_LISTED, _DEEPEST = 20_000, 12, 4
_NAMES = {"onnx": "ONNX model", "graphdef": "TensorFlow graph", "saved_model": "SavedModel"}
_READS = (
    "partdiff reads ONNX, TFLite, TensorFlow frozen graphs and SavedModels, its own snapshots, "
    "Relay text and graph JSON"
)


def detect(path: Path) -> str:
    """SNAPSHOT, or the `format` of a ModelRequest."""
    try:
        if path.is_dir():
            return _folder(path)
        if not path.exists():
            raise PartdiffError(f"{path}: no such file. {_nearest(path)}")
        if not path.is_file():
            raise PartdiffError(f"{path}: this is a pipe or a device. Save the model to a file.")
        if path.stat().st_size == 0:
            raise PartdiffError(f"{path}: this file is empty. Copy or export it again.")
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return _file(path, data)
    except OSError as error:
        raise PartdiffError(
            f"{path}: cannot read it: {error.strerror}. Check the path and its permissions."
        ) from None


def _nearest(path: Path) -> str:
    if path.is_symlink():
        return f"It is a link to {path.readlink()}, which is not there."
    beside = itertools.islice(path.parent.iterdir(), 2000) if path.parent.is_dir() else ()
    hint = did_you_mean(path.name, (file.name for file in beside))
    return hint if hint.startswith("Did") else "Check the path."


def _folder(path: Path) -> str:
    for file in (path / "saved_model.pb", path / "saved_model.pbtxt"):
        if file.is_file():
            if detect(file) != "saved_model":
                raise PartdiffError(
                    f"{file}: this is no SavedModel. Pass the file, not its folder."
                )
            return "saved_model"
    raise PartdiffError(f"{path}: this folder is no SavedModel. {_offer_models(path)}")


def _offer_models(folder: Path) -> str:
    """As for a download from a model hub, which holds several exports beside other files."""
    files = sorted(itertools.islice(_files_within(folder), _MOST_FILES))
    models = [
        file.parent if file.stem == "saved_model" else file
        for file in files
        if file.suffix.lower() in _MODEL_SUFFIXES and file.stem not in _BESIDE_A_SAVED_MODEL
    ]
    if len(models) == 1:
        return f"Did you mean {models[0]}?"
    if models:
        listed = ", ".join(str(model.relative_to(folder)) for model in models[:_MOST_LISTED])
        rest = f" and {len(models) - _MOST_LISTED} more" if models[_MOST_LISTED:] else ""
        return f"Pass one of the {len(models)} models that it holds: {listed}{rest}."
    for file in (file for file in files if file.suffix.lower() in _WEIGHT_SUFFIXES):
        return (
            f"It holds only a framework's own files, such as {file}. Export ONNX or TFLite first."
        )
    return "It has no saved_model.pb, and no other model. Pass the model's own file."


def _files_within(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        is_deep = len(Path(parent).relative_to(folder).parts) >= _DEEPEST
        folders[:] = [] if is_deep else sorted(name for name in folders if name[0] != ".")
        yield from (Path(parent, name) for name in sorted(names))


def _file(path: Path, data: mmap.mmap) -> str:
    head = data[:_HEAD_BYTES]
    text = as_text(head) or ""
    if head[4:8] == b"TFL3":
        _require_size(path, len(data), MAX_BYTES)
        if not wire.is_whole_tflite(data):
            raise _truncated(path, "TFLite model")
        return "tflite"
    if re.match(r'\s*\{\s*"', text) and (
        '"partdiff_snapshot"' in text or data.find(b'"partdiff_snapshot"', 0, MAX_TEXT_BYTES) >= 0
    ):
        _require_size(path, len(data), MAX_TEXT_BYTES)
        return SNAPSHOT
    if re.match(r'\s*\{\s*"root": 1,\s*"nodes"', text) and '"IRModule"' in text:
        _require_size(path, len(data), MAX_TEXT_BYTES)
        return "module"  # as `reduce` writes it
    if kind := _protobuf_kind(data):
        _require_size(path, len(data), MAX_BYTES)
        _require_whole(path, data, kind)
        return kind
    if what := foreign.describe(head) or foreign.describe(text.encode()):
        raise PartdiffError(f"{path}: this is {what}.")
    for start, kind in _TEXT_FORMATS:
        if re.match(start, text):
            _require_size(path, len(data), MAX_TEXT_BYTES)
            return kind
    if _is_checkpoint(data):
        raise PartdiffError(f"{path}: this is {foreign.CHECKPOINT}.")
    raise PartdiffError(
        f"{path}: this is no model that partdiff knows, or it is truncated or damaged. {_READS}; "
        "export the model to one of these."
    )


def _protobuf_kind(data: mmap.mmap) -> str:
    """Told from the opening fields alone, so that a truncated file is still recognised."""
    top = list(itertools.islice(wire.fields(data, 0, len(data)), 8))
    first = top[0]
    if (first.number, first.kind) == (1, wire.VARINT):
        if any((field.number, field.kind) == (7, wire.BYTES) for field in top):
            return "onnx"
        if top[1:] and (top[1].number, top[1].kind) == (2, wire.BYTES):
            nested = _opening(data, top[1])[:1] in ([(1, wire.BYTES)], [(2, wire.BYTES)])
            return "saved_model" if nested else "onnx"
    if (first.number, first.kind) == (1, wire.BYTES):
        name, op, *_ = *itertools.islice(wire.fields(data, first.start, first.end), 2), None, None
        if name and op and (name[:2], op[:2]) == ((1, wire.BYTES), (2, wire.BYTES)):
            is_op = re.fullmatch(
                rb"[A-Za-z_][\w>.-]*", data[op.start : min(op.end, op.start + 200)]
            )
            return "graphdef" if is_op else ""
    return ""


def _opening(data: mmap.mmap, message: wire.Field) -> list[tuple[int, int]]:
    inner = itertools.islice(wire.fields(data, message.start, message.end), 2)
    return [(field.number, field.kind) for field in inner]


def _is_checkpoint(data: mmap.mmap) -> bool:
    """An index file, by the mark at its end, or a MetaGraphDef."""
    top = list(itertools.islice(wire.fields(data, 0, len(data)), 2))
    is_meta = [field[:2] for field in top] == [(1, wire.BYTES), (2, wire.BYTES)]
    is_meta = is_meta and _opening(data, top[1])[:1] == [(1, wire.BYTES)]
    return is_meta or data[-8:] == b"\x57\xfb\x80\x8b\x24\x75\x47\xdb"


def _require_whole(path: Path, data: mmap.mmap, kind: str) -> None:
    top = list(itertools.islice(wire.fields(data, 0, len(data)), _MOST_FIELDS))
    has_graph = kind != "onnx" or any(field.number == 7 for field in top)
    if top[-1].number == 0 or top[-1].end > len(data) or not has_graph:
        raise _truncated(path, _NAMES[kind])


def _truncated(path: Path, what: str) -> PartdiffError:
    return PartdiffError(
        f"{path}: this {what} is truncated or damaged: its {path.stat().st_size:,} bytes do not "
        "hold all that it declares. Copy or export it again."
    )


def _require_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise PartdiffError(
            f"{path}: this file is too large: it has {size:,} bytes, and the limit for its format "
            f"is {limit:,}. Export a smaller part of the model, or ONNX with external data."
        )
