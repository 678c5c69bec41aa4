"""Makes the file that a fix's steps start from: slimmed if asked, and readable by stock TVM."""

from __future__ import annotations

from typing import FrozenSet, List, NamedTuple, Tuple

import onnx
import onnx_ir as ir

from partdiff import catalog
from partdiff.protocol.requests import ModelRequest
from partdiff.protocol.writing import SLIM, PreparedOnnx, PrepareOnnx
from partdiff.worker.emit.onnx import file_steps, storage
from partdiff.worker.emit.onnx.interface import ModelInputs, Pins, fewest_pins
from partdiff.worker.emit.onnx.slim import slimmed
from partdiff.worker.frontends.onnx.onnx_nodes import to_ir
from partdiff.worker.frontends.onnx.onnx_weights import read_whole
from partdiff.worker.frontends.onnx.workarounds.rewriting import apply_workarounds
from partdiff.worker.frontends.onnx.workarounds.structure import straighten


class _Progress(NamedTuple):
    """How far the workarounds got towards a file that TVM imports."""

    cured: FrozenSet[Tuple[str, str]]
    """Each node that stock TVM refuses, with the reason."""
    unfolded: int
    """The nodes that are left, if arithmetic on sizes has to be folded."""
    has_faults: bool
    """Whether any workaround was applied."""


def prepare(request: ModelRequest, task: PrepareOnnx) -> PreparedOnnx:
    if not catalog.find_engine(task.engine).imports_models:
        storage.save(file_steps.edited(request, task.steps), task.path)
        return PreparedOnnx(is_changed=True, has_open_axes=False)
    proto = read_whole(request.path)
    wiring = _wiring(proto)
    proto = slimmed(proto) if SLIM in task.steps else proto
    is_changed = bool(straighten(proto, task.engine, request.path)) or _wiring(proto) != wiring
    start, inputs = to_ir(proto, request.path), ModelInputs(request)

    def worked_around(pins: Pins) -> Tuple[ir.Model, _Progress]:
        model, faults = start.clone(), []
        inputs.pin(model, pins)
        if task.work_around:
            faults = apply_workarounds(
                model, task.engine, fold_shapes=task.fold_shapes, fold_nodes=task.fold_nodes
            )
        refusals = [fault for fault in faults if fault.effect == "refuses"]
        cured = frozenset((name, fault.stock) for fault in refusals for name in fault.names)
        unfolded = _computing_nodes(model) if task.fold_shapes else 0
        return model, _Progress(cured, unfolded, bool(faults))

    pins: Pins = frozenset()
    if task.may_pin:
        best = worked_around(frozenset(inputs.open_axes))[1]

        def is_enough(fewer: Pins) -> bool:
            progress = worked_around(fewer)[1]
            return progress.cured >= best.cured and progress.unfolded <= best.unfolded

        if not is_enough(pins):
            pins = fewest_pins(inputs.open_axes, is_enough)

    model, progress = worked_around(pins)
    if progress.has_faults or _computing_nodes(model) != _computing_nodes(start):
        is_changed = True
    if is_changed:
        storage.save(model, task.path)
    return PreparedOnnx(is_changed, has_open_axes=bool(inputs.open_axes))


def _computing_nodes(model: ir.Model) -> int:
    return sum(node.op_type != "Constant" for node in model.graph.all_nodes())


def _wiring(model: onnx.ModelProto) -> List[object]:
    """Enough of the graph to tell whether slimming has done anything."""
    return [(node.op_type, list(node.input), list(node.output)) for node in model.graph.node]
