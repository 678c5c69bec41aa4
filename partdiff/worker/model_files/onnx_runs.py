"""Runs an edited ONNX model against its original, in onnxruntime."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Dict, Iterator, List, Mapping, Sequence

import numpy as np
import onnx

from partdiff.snapshot import Numerics, Tensor
from partdiff.worker.fragments import seeds
from partdiff.worker.fragments.agreement import judge
from partdiff.worker.journal import Journal
from partdiff.worker.model_files.onnx_graphs import graphs, shape_of
from partdiff.worker.model_files.onnx_weights import load_weights

Sizes = Mapping[str, Sequence[int]]
_SCALES = (1, 0.05, 20)


def read_whole(path: str) -> Any:
    """The model with its weights."""
    model = onnx.ModelProto.FromString(Path(path).read_bytes())
    load_weights(model, path, Journal.current)
    return model


def data_files(path: Path) -> List[Path]:
    every = graphs(onnx.ModelProto.FromString(path.read_bytes()).graph)
    entries = (entry for graph in every for t in graph.initializer for entry in t.external_data)
    return sorted({path.parent / entry.value for entry in entries if entry.key == "location"})


def input_sizes(model: Any, given: Sizes) -> Dict[str, List[int]]:
    """An open size that the user did not give is 1."""
    weights = {tensor.name for tensor in model.graph.initializer}
    return {
        value.name: list(_named(given, value.name) or [n or 1 for n in shape_of(value.type) or ()])
        for value in model.graph.input
        if value.name not in weights
    }


def compare(original: Any, edited: Any, sizes: Sizes, files: Mapping[str, str]) -> Numerics:
    """The worst of several inputs. One on which the original is all zeros or NaN tells nothing."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    feeds, outputs = list(_feeds(original, sizes, files)), []
    for model in (original, edited):
        try:
            session = onnxruntime.InferenceSession(model.SerializeToString(), options)
            outputs.append([session.run(None, feed) for feed in feeds])
        except Exception as error:  # its errors have no common base
            reason = str(error).strip().splitlines()[0][:200]
            return Numerics("not-run" if model is original else "different", reason=reason)
    rank = {"not-run": 0, "equal": 1, "different": 2}
    return max(map(judge, *outputs), key=lambda n: (rank[n.status], n.relative_error or 0))


def holds_at_other_sizes(original: Any, edited: Any, sizes: Sizes) -> bool:
    """With the batch larger, and then each open size. The original may refuse those."""
    shapes = {value.name: shape_of(value.type) or [] for value in original.graph.input}
    for axes in (1, None):
        larger = {
            name: [
                size if fixed or axis >= (axes or len(given)) else size * 2
                for axis, (size, fixed) in enumerate(zip(given, shapes[name]))
            ]
            for name, given in sizes.items()
        }
        if compare(original, edited, larger, {}).status == "different":
            return False
    return True


def _named(table: Mapping[str, Any], name: str) -> Any:
    return table.get(name) or table.get(name[:-2] if name.endswith(":0") else f"{name}:0")


def _feeds(model: Any, sizes: Sizes, files: Mapping[str, str]) -> Iterator[Dict[str, Any]]:
    types = {value.name: value.type.tensor_type.elem_type for value in model.graph.input}
    dtypes = {name: onnx.helper.tensor_dtype_to_np_dtype(types[name]) for name in sizes}
    seeded = {
        n: seeds.blind(Tensor(tuple(sizes[n]), str(dtypes[n])), at) for at, n in enumerate(sizes)
    }

    def varied(change: Any) -> Dict[str, Any]:
        floats = {
            n: np.asarray(change(a), a.dtype) for n, a in seeded.items() if a.dtype.kind == "f"
        }
        return {**seeded, **floats}

    for scale in _SCALES:
        yield varied(lambda array, scale=scale: array * scale)
    yield varied(lambda array: np.abs(array) * 100 % 255)  # like an image
    if files:
        real = {name: _named(files, name) for name in sizes}
        yield {**seeded, **{n: np.load(file).astype(dtypes[n]) for n, file in real.items() if file}}
