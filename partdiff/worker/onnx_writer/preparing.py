"""Makes the file that a fix's steps start from: slimmed if asked, and readable by stock TVM."""

from __future__ import annotations

from typing import FrozenSet, List, NamedTuple, Tuple

import onnx
import onnx_ir as ir

from partdiff.catalog.requests import ModelRequest
from partdiff.catalog.writing import PreparedOnnx, PrepareOnnx
from partdiff.worker.model_files.onnx_mends import apply_workarounds
from partdiff.worker.model_files.onnx_weights import read_whole
from partdiff.worker.onnx_writer import storage
from partdiff.worker.onnx_writer.interface import ModelInputs, Pins, fewest_pins
from partdiff.worker.onnx_writer.slim import slimmed


class _Progress(NamedTuple):
    """How far the workarounds got towards a file that TVM imports."""

    cured: FrozenSet[Tuple[str, str]]
    """Each node that stock TVM refuses, with the reason."""
    unfolded: int
    """The nodes that are left, if arithmetic on sizes has to be folded."""


def prepare(request: ModelRequest, task: PrepareOnnx) -> PreparedOnnx:
    original = read_whole(request.path)
    start = ir.from_proto(slimmed(original) if task.slim else original)
    inputs = ModelInputs(storage.read_structure(request.path), request.shapes)

    def worked_around(pins: Pins) -> Tuple[onnx.ModelProto, _Progress]:
        pinned = start.clone()
        inputs.pin(pinned, pins)
        model = ir.to_proto(pinned)
        faults = []
        if task.work_around:
            faults = apply_workarounds(model, task.engine, fold_shapes=task.fold_shapes)
        refusals = [fault for fault in faults if fault.effect == "refuses"]
        cured = frozenset((name, fault.stock) for fault in refusals for name in fault.names)
        computing = [node for node in model.graph.node if node.op_type != "Constant"]
        return model, _Progress(cured, len(computing) if task.fold_shapes else 0)

    pins: Pins = frozenset()
    if task.may_pin:
        best = worked_around(frozenset(inputs.open_axes))[1]

        def is_enough(fewer: Pins) -> bool:
            progress = worked_around(fewer)[1]
            return progress.cured >= best.cured and progress.unfolded <= best.unfolded

        if not is_enough(pins):
            pins = fewest_pins(inputs.open_axes, is_enough)

    model = worked_around(pins)[0]
    is_changed = _wiring(model) != _wiring(original)
    if is_changed:
        storage.save(ir.from_proto(model), task.path)
    return PreparedOnnx(is_changed, has_open_axes=bool(inputs.open_axes))


def _wiring(model: onnx.ModelProto) -> List[object]:
    """All that slimming and workarounds can change, without the weights' values."""
    nodes = [(n.op_type, [*n.input], [*n.output], [*n.attribute]) for n in model.graph.node]
    return [nodes, sorted(weight.name for weight in model.graph.initializer), len(model.functions)]
