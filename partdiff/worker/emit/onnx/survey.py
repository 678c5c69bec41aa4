"""Learns how a model's tensors follow its open input sizes, by running it at other sizes.

TVM knows each tensor's shape at one size only. With this, a rewrite can be written so that it holds
at the others too, and a size test that a rewrite has removed can be noticed.
"""

from __future__ import annotations

import functools
from typing import Collection, Dict, Iterator, List, Optional, Set, Tuple

import numpy as np
import onnx_ir as ir

from partdiff.worker.emit.onnx import storage
from partdiff.worker.emit.onnx.interface import ModelInputs, Pins
from partdiff.worker.emit.onnx.runs import Arrays, OnnxRunner, RuntimeRefusalError, seeded_feeds
from partdiff.worker.frontends.onnx.onnx_nodes import name_of
from partdiff.worker.frontends.open_axes import InputSizes

_SIZE_TESTS = (
    *("Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"),
    *("Min", "Max", "Clip", "Relu", "Mod"),
)
_TO_THE_END = 10**9
"""Exporters write at least this for a slice that has no end."""


class SizeSurvey:
    """Nothing runs until it is asked for, so a model with fixed sizes costs nothing."""

    def __init__(
        self, model: ir.Model, tensors: Collection[str], inputs: ModelInputs, scratch: str
    ) -> None:
        """It measures the named `tensors`, in a copy of the model that it saves as `scratch`."""
        self._model, self._tensors, self._inputs, self._scratch = model, tensors, inputs, scratch
        self._runs: Dict[str, Optional[Arrays]] = {}
        self.from_sizes = _computed_from_sizes(model.graph) if inputs.open_axes else set()
        """The names of the tensors that are worked out from shapes and constants alone."""

    def admitted(self, pins: Pins) -> List[InputSizes]:
        """Those of the other sizes at which the model runs."""
        return [sizes for sizes in self._inputs.other_sizes(pins) if self._run(sizes) is not None]

    def shapes(self, pins: Pins) -> Dict[str, List[List[int]]]:
        """Each tensor's shape at the sizes in use, and then at each of the admitted ones."""
        runs = self._runs_under(pins)
        return {
            name: [run[_shape_name(name)].tolist() for run in runs]
            for name in self._tensors
            if runs and _shape_name(name) in runs[0]
        }

    def lost_size_test(self, edited: ir.Model, pins: Pins) -> bool:
        """Whether the edit has removed a node that could act otherwise at a far larger size.

        `min(height, 2000)` and `x[:, :4096]` change nothing at any size that is tried, so
        comparing outputs cannot show that they are missed.
        """
        if pins == frozenset(self._inputs.open_axes):
            return False
        present = {value.name for node in edited.graph for value in node.outputs}
        for node in self._size_tests():
            if node.outputs[0].name not in present and self._can_turn(node, self._runs_under(pins)):
                return True
        return False

    def _size_tests(self) -> Iterator[ir.Node]:
        for node in self._model.graph:
            if node.outputs[0].name in self.from_sizes:
                if node.op_type in _SIZE_TESTS:
                    yield node
            elif node.op_type == "Slice" and name_of(node.inputs[0]) in self._tensors:
                yield node

    def _can_turn(self, node: ir.Node, runs: List[Arrays]) -> bool:
        if not runs:
            return False
        if node.op_type == "Slice":
            shapes = [run[_shape_name(name_of(node.inputs[0]))] for run in runs]
            return any(
                shapes[0][axis] <= abs(bound) < _TO_THE_END
                and any(shape[axis] != shapes[0][axis] for shape in shapes)
                for axis, bound in self._fixed_bounds(node, runs[0])
            )
        operands = [
            [run[_value_name(name_of(each))] for run in runs] for each in node.inputs if each
        ]
        if node.op_type == "Equal" and any((values[0] < 0).all() for values in operands):
            return False  # PyTorch's exporter looks for -1 in each shape that it expands to
        return any(not np.array_equal(each, values[0]) for values in operands for each in values)

    def _fixed_bounds(self, node: ir.Node, run: Arrays) -> Iterator[Tuple[int, int]]:
        """Each axis of a Slice, with each start or end on it that does not follow the sizes."""
        found: Dict[str, List[int]] = {}
        for position, key in enumerate(("starts", "ends", "axes"), 1):
            operand = node.inputs[position] if position < len(node.inputs) else None
            if key in node.attributes:
                found[key] = list(node.attributes[key].as_ints())
            elif operand is not None and (key == "axes" or operand.name not in self.from_sizes):
                found[key] = run[_value_name(name_of(operand))].tolist()
        for bounds in (found.get("starts", []), found.get("ends", [])):
            yield from zip(found.get("axes", range(len(bounds))), bounds)

    def _runs_under(self, pins: Pins) -> List[Arrays]:
        """Empty if the model does not run at the sizes in use."""
        runs = [self._run(sizes) for sizes in (self._inputs.in_use, *self.admitted(pins))]
        return [] if runs[0] is None else [run for run in runs if run is not None]

    def _run(self, sizes: InputSizes) -> Optional[Arrays]:
        key = repr(sizes)
        if key not in self._runs:
            self._runs[key], runner = None, self._runner
            for feed in seeded_feeds(self._inputs.types(sizes)):
                try:
                    self._runs[key] = runner.run(feed)
                    break
                except RuntimeRefusalError:
                    continue
        return self._runs[key]

    @functools.cached_property
    def _runner(self) -> OnnxRunner:
        """Runs a copy of the model that also gives shapes, and the operands of its size tests."""
        probe = self._model.clone()
        values = ir.convenience.create_value_mapping(probe.graph)
        wanted = {_shape_name(name): ("Shape", name) for name in self._tensors if name in values}
        for node in self._size_tests():
            for operand in node.inputs[1:] if node.op_type == "Slice" else node.inputs:
                if operand is not None:
                    wanted[_value_name(name_of(operand))] = ("Identity", name_of(operand))
        probe.graph.outputs.clear()  # onnxruntime still runs every node
        for output_name, (op, name) in wanted.items():
            node = ir.node(op, [values[name]], name=output_name)
            node.outputs[0].name = output_name
            probe.graph.append(node)
            probe.graph.outputs.append(node.outputs[0])
        storage.save(probe, self._scratch)
        return OnnxRunner(self._scratch)


def _computed_from_sizes(graph: ir.Graph) -> Set[str]:
    constant = set(graph.initializers)
    found: Set[str] = set()
    for node in graph:
        operands = {name_of(each) for each in node.inputs if each is not None}
        results = map(name_of, node.outputs)
        if node.op_type in ("Shape", "Size"):
            found.update(results)
        elif operands <= constant:
            constant.update(results)
        elif all(name in constant or name in found for name in operands):
            found.update(results)
    return found


def _shape_name(tensor: str) -> str:
    return f"partdiff/shape of {tensor}"


def _value_name(tensor: str) -> str:
    return f"partdiff/value of {tensor}"
