"""Checks an ONNX model's weights, and loads those that lie in files beside it."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Dict, Iterator, List, Optional, Tuple

import numpy as np
import onnx

from partdiff.errors import PartdiffError
from partdiff.worker.frontends import ceilings
from partdiff.worker.frontends.onnx.onnx_cleaning import clean
from partdiff.worker.frontends.onnx.onnx_graphs import graphs
from partdiff.worker.process.journal import Journal


def read_whole(path: str, journal: Optional[Journal] = None) -> onnx.ModelProto:
    """The model as the file has it, with all its weights loaded."""
    model = onnx.ModelProto.FromString(Path(path).read_bytes())
    load_weights(model, path, journal)
    clean(model)
    return model


def data_files(path: Path) -> List[Path]:
    """The files that hold the model's external data."""
    tensors = _tensors(onnx.ModelProto.FromString(path.read_bytes()))
    entries = (entry for tensor in tensors for entry in tensor.external_data)
    return sorted({path.parent / entry.value for entry in entries if entry.key == "location"})


def weight_bytes(model: onnx.ModelProto) -> int:
    return sum(map(_size, _tensors(model)))


def load_weights(model: Any, path: str, journal: Optional[Journal]) -> None:
    """In place. The journal is told which files the weights came from."""
    for tensor, file, offset, length in _external_tensors(model, path, journal):
        _load(tensor, file, offset, length)


def map_weights(model: onnx.ModelProto, path: str, least_bytes: int) -> Dict[str, Any]:
    """As `load_weights`, but the main graph's large external weights stay on the disk.

    Returns them by name, as arrays that take no memory of their own.
    """
    outermost = {tensor.name: tensor for tensor in model.graph.initializer}
    arrays = {}
    for tensor, file, offset, length in _external_tensors(model, path, None):
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        is_plain = dtype.isbuiltin == 1 and length == _size(tensor)
        if is_plain and length > least_bytes and outermost.get(tensor.name) is tensor:
            arrays[tensor.name] = np.memmap(file, dtype, "r", offset, tuple(tensor.dims))
        else:
            _load(tensor, file, offset, length)
    return arrays


def _external_tensors(
    model: onnx.ModelProto, path: str, journal: Optional[Journal]
) -> Iterator[Tuple[onnx.TensorProto, Path, int, int]]:
    """Each with its file, offset and length, once it is certain that those bytes are there."""
    ceilings.require(path, weight_bytes(model), ceilings.TENSOR_BYTES, "bytes of weights")
    files = set()
    for tensor in _tensors(model):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            entries = {entry.key: entry.value for entry in tensor.external_data}
            file = _locate(path, entries.get("location", ""))
            if journal and file not in files:
                files.add(file)
                journal.depends(str(file))
            yield (tensor, file, *_extent(path, file, entries, tensor))


def _load(tensor: onnx.TensorProto, file: Path, offset: int, length: int) -> None:
    with file.open("rb") as stream:
        stream.seek(offset)
        tensor.raw_data = stream.read(length)
    tensor.ClearField("data_location")
    tensor.ClearField("external_data")


def densify(model: Any, path: str) -> List[str]:
    """Turn sparse initialisers, which importers overlook, into plain ones. Return their names."""
    names = []
    for graph in graphs(model.graph):
        for sparse in graph.sparse_initializer:
            graph.initializer.append(_dense(sparse, path))
            names.append(sparse.values.name)
        graph.ClearField("sparse_initializer")
    return names


def densify_constant(node: onnx.NodeProto, path: str) -> bool:
    """The same for a Constant node. Returns whether its value was sparse."""
    for attribute in node.attribute:
        if attribute.name == "sparse_value":
            attribute.CopyFrom(
                onnx.helper.make_attribute("value", _dense(attribute.sparse_tensor, path))
            )
            return True
    return False


def _dense(sparse: onnx.SparseTensorProto, path: str) -> onnx.TensorProto:
    ceilings.require(path, math.prod(sparse.dims), ceilings.TENSOR_BYTES // 8, "sparse weights")
    return dense(sparse)


def dense(sparse: onnx.SparseTensorProto) -> onnx.TensorProto:
    values, indices = map(onnx.numpy_helper.to_array, (sparse.values, sparse.indices))
    array = np.zeros(tuple(sparse.dims), values.dtype)
    if indices.ndim == 1:
        array.flat[indices] = values
    else:
        array[tuple(indices.T)] = values
    return onnx.numpy_helper.from_array(array, sparse.values.name)


def _tensors(model: Any) -> Iterator[Any]:
    for graph in graphs(model.graph):
        yield from graph.initializer
        for node in graph.node:
            yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))


def _size(tensor: Any) -> int:
    try:
        width = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    except KeyError:
        width = 1
    return abs(math.prod(tensor.dims)) * width


def _locate(path: str, location: Any) -> Path:
    if not isinstance(location, str) or not location or "\0" in location:
        raise ceilings.damaged(path, "a weight is marked as external but names no file")
    model = Path(path)
    file = model.parent / location
    # Download caches link a model and its data into one store, so the link's target counts too.
    folders = {model.parent.resolve(), model.resolve().parent}
    if not file.exists() and model.is_symlink():
        file = model.resolve().parent / location
    if Path(location).is_absolute() or not folders.intersection(file.resolve().parents):
        raise PartdiffError(
            f"{path}: its external data '{location}' lies outside the model's folder, so it is "
            "not read. Save the model again with its data in a file beside it."
        )
    if not file.is_file():
        raise PartdiffError(
            f"{path}: its external data file '{location}' is missing. "
            "Copy that file into the model's folder."
        )
    return file


def _extent(path: str, file: Path, entries: Any, tensor: Any) -> Tuple[int, int]:
    try:
        offset = int(entries.get("offset") or 0)
        length = int(entries.get("length") or _size(tensor))
        if offset < 0 or not 0 <= length <= _size(tensor):
            raise ValueError
    except ValueError:
        raise ceilings.damaged(path, f"weight '{tensor.name}' has a bad offset or length") from None
    try:
        with file.open("rb") as stream:
            if stream.read(32).startswith(b"version https://git-lfs"):
                raise PartdiffError(
                    f"{path}: its external data file '{file.name}' is a Git LFS pointer. "
                    "Run `git lfs pull`."
                )
            if offset + length > file.stat().st_size:
                raise PartdiffError(
                    f"{path}: its external data file '{file.name}' is truncated: weight "
                    f"'{tensor.name}' lies beyond its end. Copy that file again."
                )
            return offset, length
    except OSError as error:
        raise PartdiffError(
            f"{path}: cannot read its external data file '{file.name}': {error.strerror}. "
            "Check its permissions."
        ) from None
