"""Check `verify`'s own error of each layer against a calculation of this file's, in onnxruntime.

From the repository's root: python -m benchmarks.layer_errors FLOAT.onnx QDQ.onnx [--samples N].
The second file is the first after onnxruntime's `quantize_static`, which keeps the nodes' names.
This finds each layer by its name, cuts it out with ONNX's extractor, and has onnxruntime do all
the rounding. It imports nothing of partdiff's, and exits with 1 if the two disagree.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx.utils import Extractor

from benchmarks.measure import measure

_COMPARED = ("Conv", "Gemm", "MatMul", "Add", "GlobalAveragePool")
_TOLERANCE = 1e-3
_MOST_SAMPLES = 16
"""partdiff measures the layers on no more."""


class NamedModel:
    def __init__(self, path: Path) -> None:
        model = onnx.shape_inference.infer_shapes(onnx.load(path))
        self.graph, self._extractor = model.graph, Extractor(model)
        self.nodes = {node.name: node for node in model.graph.node}
        self.writers = {name: node for node in model.graph.node for name in node.output}

    def after(self, tensor: str, op: str) -> str:
        """The result of the tensor's only reader if that is such an operator, or else itself."""
        readers = [node for node in self.graph.node if tensor in node.input]
        return readers[0].output[0] if [node.op_type for node in readers] == [op] else tensor

    def part(self, starts: list[str], ends: list[str]) -> Callable[[list[Any]], list[Any]]:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        content = self._extractor.extract_model(starts, ends).SerializeToString()
        session = onnxruntime.InferenceSession(content, options)
        return lambda arrays: session.run(ends, dict(zip(starts, arrays, strict=True)))


def own_errors(precise: NamedModel, quantised: NamedModel, samples: list[Any]) -> dict[str, float]:
    source = precise.graph.input[0].name
    computed = {source, *precise.writers}
    nodes = [node for node in precise.graph.node if node.op_type in _COMPARED]
    ends = {node.name: precise.after(node.output[0], "Relu") for node in nodes}
    weights = {n.output[0] for n in precise.graph.node if computed.isdisjoint(n.input)}
    reads = {n.name: [at for at, t in enumerate(n.input) if t in computed - weights] for n in nodes}
    inner = {node.input[at] for node in nodes for at in reads[node.name]} | set(ends.values())
    names = sorted(inner - {source})
    whole = precise.part([source], names)

    parts = {}
    for node in nodes:
        twin = quantised.nodes[node.name]
        rounded = [twin.input[at] for at in reads[node.name]]
        # Two steps up, through DequantizeLinear and QuantizeLinear, lies the unrounded tensor.
        unrounded = [quantised.writers[quantised.writers[t].input[0]].input[0] for t in rounded]
        end = twin.output[0]
        for op in "QuantizeLinear", "DequantizeLinear":
            end = quantised.after(end, op)
        starts = [node.input[at] for at in reads[node.name]]
        ours, theirs = (
            precise.part(starts, [ends[node.name]]),
            quantised.part(unrounded, [end, *rounded]),
        )
        parts[node.name] = starts, ours, theirs

    noise, signal = dict.fromkeys(parts, 0.0), dict.fromkeys(parts, 0.0)
    for sample in samples:
        tensors = {source: sample, **dict(zip(names, whole([sample]), strict=True))}
        for name, (starts, ours, theirs) in parts.items():
            actual, *inputs = theirs([tensors[start] for start in starts])
            noise[name] += np.square(actual - ours(inputs)[0], dtype=np.float64).sum()
            signal[name] += np.square(tensors[ends[name]], dtype=np.float64).sum()
    return {name: float(np.sqrt(noise[name] / signal[name])) for name in parts}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs=2, type=Path)
    parser.add_argument("--samples", type=int, default=4, choices=range(1, _MOST_SAMPLES + 1))
    arguments = parser.parse_args()
    source = onnx.load(arguments.files[0]).graph.input[0]
    shape = [dim.dim_value or 1 for dim in source.type.tensor_type.shape.dim]
    samples = list(np.random.default_rng(1).standard_normal((arguments.samples, *shape), "f"))

    with tempfile.TemporaryDirectory() as folder:
        for number, sample in enumerate(samples):
            np.save(f"{folder}/{number}.npy", sample)
        command = [sys.executable, "-m", "partdiff", "verify", *map(str, arguments.files)]
        command += [f"--input={source.name}={folder}", "--format=json", "--no-cache"]
        cost = measure(command, {}, memory=True)
    reported = {row["left"][0]: row["own_error"] for row in json.loads(cost.output)["layers"]}

    precise, quantised = map(NamedModel, arguments.files)
    expected = own_errors(precise, quantised, samples)
    missing = [name for name in expected if reported.get(name) is None]
    gaps = {n: abs(reported[n] / expected[n] - 1) for n in expected if n not in missing}
    worst = max(gaps, key=gaps.__getitem__)
    print(f"{len(gaps)} of {len(expected)} operators have an own error. Without one: {missing}")
    print(f"They range from {min(expected.values()):.2g} to {max(expected.values()):.2g}.")
    print(f"The worst disagreement is {gaps[worst]:.2g} of the value, at {worst}.")
    print(f"verify: {cost.peak_megabytes:,.0f} MB at its peak, and {cost.cpu:.0f} s of CPU.")
    return int(bool(missing) or gaps[worst] > _TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
