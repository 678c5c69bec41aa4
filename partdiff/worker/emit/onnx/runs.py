"""Runs an ONNX file in onnxruntime, and makes inputs for it."""

from __future__ import annotations

from typing import Any, Dict, Iterator, List, Mapping

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from partdiff.snapshot import Tensor
from partdiff.snapshot.fragments import bare_input
from partdiff.worker.frontends.onnx.onnx_sessions import session_options
from partdiff.worker.numerics import seeds
from partdiff.worker.numerics.samples import read_sample, sample_files

Arrays = Dict[str, NDArray[Any]]
"""Inputs or outputs, by name."""

_SCALES = (0.05, 20, 1e-4)
_MOST_INPUTS_ZEROED_ALONE = 4


class RuntimeRefusalError(Exception):
    """onnxruntime would not load a file, or would not run it on some input."""

    def __init__(self, cause: Exception) -> None:
        super().__init__(str(cause).strip().partition("\n")[0][:200])


class OnnxRunner:
    """One file as it lies on the disk, with onnxruntime's own rewrites turned off."""

    def __init__(self, path: str) -> None:
        options = session_options()
        options.add_session_config_entry("session.load_model_format", "ONNX")
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors have no common base
            raise RuntimeRefusalError(error) from None
        self.input_names: List[str] = [each.name for each in self._session.get_inputs()]
        self.output_names: List[str] = [each.name for each in self._session.get_outputs()]

    def run(self, feed: Arrays) -> Arrays:
        try:
            return dict(zip(self.output_names, self._session.run(None, feed)))
        except Exception as error:
            raise RuntimeRefusalError(error) from None


def seeded_feeds(types: Mapping[str, Tensor]) -> Iterator[Arrays]:
    """Ordinary values first, then zeros, and then other scales."""
    ordinary = {name: seeds.blind(kind, at) for at, (name, kind) in enumerate(types.items())}
    floats = [name for name, array in ordinary.items() if array.dtype.kind == "f"]
    yield ordinary
    yield {name: np.zeros_like(array) for name, array in ordinary.items()}
    if floats:
        for scale in _SCALES:
            scaled = {n: np.asarray(ordinary[n] * scale, ordinary[n].dtype) for n in floats}
            yield {**ordinary, **scaled}
        pixels = {n: np.asarray(abs(ordinary[n]) * 100 % 255, ordinary[n].dtype) for n in floats}
        yield {**ordinary, **pixels}
    if len(ordinary) > 1:  # such as a mask that hides everything, and one that hides nothing
        for name in list(ordinary)[:_MOST_INPUTS_ZEROED_ALONE]:
            yield {**ordinary, name: np.zeros_like(ordinary[name])}
            yield {**ordinary, name: np.ones_like(ordinary[name])}


def users_feeds(types: Mapping[str, Tensor], given: Mapping[str, str]) -> Iterator[Arrays]:
    """Each sample from --input, by the names of the inputs that it is for."""
    by_bare_name = {bare_input(name): path for name, path in given.items()}
    found = {name: given.get(name) or by_bare_name.get(bare_input(name)) for name in types}
    paths = {name: path for name, path in found.items() if path}
    for _, files in sample_files(list(paths.values())):
        feed = {}
        for name, path in paths.items():
            sample, dtype = read_sample(files[path], name, types[name]), np.dtype(types[name].dtype)
            if sample.dtype.kind == "f" and dtype.kind in "iu":
                sample = np.clip(np.round(sample), np.iinfo(dtype).min, np.iinfo(dtype).max)
            feed[name] = np.array(sample, dtype, order="C")
        yield feed
