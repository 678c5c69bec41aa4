"""Carries out the steps that edit an ONNX file, for an engine that reads the file itself.

They need onnx-ir, so another engine's worker reaches them through `own_python.ask`.
"""

from __future__ import annotations

import base64
import functools
from dataclasses import replace
from pathlib import Path
from typing import Any, Dict, List, Sequence

import numpy as np
import onnx
import onnx_ir as ir

from partdiff import catalog
from partdiff.engines.onnxruntime import rewrites
from partdiff.errors import PartdiffError
from partdiff.protocol.numerics import EditFile
from partdiff.protocol.requests import ModelRequest
from partdiff.protocol.submodels import Submodel
from partdiff.snapshot import Numerics
from partdiff.snapshot.codec import decode
from partdiff.worker.emit.onnx import storage
from partdiff.worker.emit.onnx.check import OriginalFile
from partdiff.worker.emit.onnx.interface import ModelInputs, Pins
from partdiff.worker.emit.onnx.runs import RuntimeRefusalError
from partdiff.worker.frontends.onnx.onnx_graphs import labels, nodes_within
from partdiff.worker.frontends.onnx.onnx_nodes import name_of, to_ir
from partdiff.worker.frontends.onnx.onnx_weights import read_whole
from partdiff.worker.frontends.onnx.workarounds.definitions import defined
from partdiff.worker.frontends.onnx.workarounds.rewriting import WorkaroundPass
from partdiff.worker.frontends.onnx.workarounds.site import (
    DeclaredWorkaround,
    NodeSite,
    Operand,
    Results,
)
from partdiff.worker.frontends.onnx.workarounds.structure import straighten
from partdiff.worker.process.journal import Journal
from partdiff.worker.submodels.onnx_cutter import OnnxCutter


def answer(question: Any, output: Path, journal: Journal) -> Numerics:
    """For `own_python.ask`: save the edited model and, if asked, compare it with the original."""
    asked = decode(EditFile, question)
    storage.save(edited(asked.model, asked.steps), asked.path)
    if not asked.check:
        return Numerics("not-run")
    whole = _compared(asked.model, asked.steps, asked.path, asked.samples)
    spelled = _arguments(asked.steps, rewrites.SPELL_OUT.name)
    if whole.status != "equal" or not spelled:
        return replace(whole, basis="both files in onnxruntime")
    alone = _compared_node_by_node(asked, spelled, journal)
    basis = "both files in onnxruntime, with each replaced node also by itself"
    return replace(whole, basis=basis) if alone.status == "equal" else alone


def edited(request: ModelRequest, steps: Sequence[str]) -> ir.Model:
    """The whole model after the steps. They run in one fixed order, as none undoes another."""
    proto = read_whole(request.path)
    straighten(proto, catalog.DEFAULT_ENGINE, request.path)
    model, inputs = to_ir(proto, request.path), ModelInputs(request)
    inputs.pin(model, _pins(request, inputs, steps))
    if rewrites.BIND_PARAMS.name in steps:
        for weight in [each for each in model.graph.inputs if each.is_initializer()]:
            model.graph.inputs.remove(weight)
        model.ir_version = max(model.ir_version, 4)  # before that, weights had to be inputs

    offered: Dict[str, List[DeclaredWorkaround]] = {}
    for operator in _arguments(steps, rewrites.SPELL_OUT.name):
        offered[operator] = [DeclaredWorkaround(functools.partial(defined, or_later=True), "")]
    for argument in _arguments(steps, rewrites.CAST_AROUND.name):
        operator, narrow, wide = argument.split(",")
        casting = functools.partial(_between_casts, narrow=narrow, wide=wide)
        offered.setdefault(operator, []).append(DeclaredWorkaround(casting, ""))
    if rewrites.FLATTEN_INDICES.name in steps:
        offered.setdefault("GatherND", []).append(DeclaredWorkaround(_with_flat_indices, ""))
    folds = rewrites.FOLD_CONSTANTS.name in steps
    if offered or folds:
        WorkaroundPass(model, catalog.DEFAULT_ENGINE, offered=offered).run(fold=folds)
    return model


def _arguments(steps: Sequence[str], name: str) -> List[str]:
    return [argument for each, argument in map(catalog.split_step, steps) if each == name]


def _pins(request: ModelRequest, inputs: ModelInputs, steps: Sequence[str]) -> Pins:
    """A batch is taken as 1. Any other size has to come from the user."""
    if rewrites.PIN_SIZES.name not in steps:
        return frozenset()
    for axis in inputs.open_axes:
        name, position = axis.places[0]
        if not axis.is_leading and not {name, f"{name}:0"} & set(request.shapes):
            raise PartdiffError(
                f"{request.path}: pin-sizes has no size for axis {position} of the input "
                f"'{name}'. Give it with --dim or --shape."
            )
    return frozenset(inputs.open_axes)


def _between_casts(site: NodeSite, narrow: str, wide: str) -> Results:
    """Only the operands that share the result's type are cast, so indices and conditions stay."""
    schema = onnx.defs.get_schema(site.op, site.opset)
    formals = [
        schema.inputs[min(at, len(schema.inputs) - 1)] for at in range(len(site.node.inputs))
    ]
    values = [
        at
        for at, formal in enumerate(formals)
        if formal.type_str == schema.outputs[0].type_str and name_of(site.input(at))
    ]
    if site.dtype(values[0]) != np.dtype(narrow):
        return None
    inputs = [site.cast(t, wide) if at in values else t for at, t in enumerate(site.node.inputs)]
    return [result and site.cast(result, narrow) for result in site.again(*inputs)]


def _with_flat_indices(site: NodeSite) -> Results:
    """The sizes are worked out in the graph, so open ones stay open."""
    rank = len(site.shape(1))
    if rank <= 2 or site.attrs.get("batch_dims"):
        return None
    data, indices = site.node.inputs
    (rows,) = site.again(data, site.add("Flatten", indices, axis=rank - 1))

    def sizes(tensor: Operand, start: int, end: int) -> ir.Value:
        return site.add("Slice", site.add("Shape", tensor), np.array([start]), np.array([end]))

    leading, trailing = sizes(indices, 0, rank - 1), sizes(rows, 1, len(site.shape()) + 1)
    return site.add("Reshape", rows, site.add("Concat", leading, trailing, axis=0))


def _compared(
    request: ModelRequest, steps: Sequence[str], path: str, samples: Dict[str, str]
) -> Numerics:
    inputs = ModelInputs(request)
    try:
        original = OriginalFile(request.path, inputs, samples)
    except RuntimeRefusalError as refusal:
        return Numerics("not-run", reason=str(refusal))
    return original.compare(path, inputs.other_sizes(_pins(request, inputs, steps))).numerics


def _compared_node_by_node(asked: EditFile, operators: List[str], journal: Journal) -> Numerics:
    """A definition may overflow where the operator does not, on values that a whole run lacks."""
    shapes = ModelInputs(asked.model).in_use
    cutter = OnnxCutter(ModelRequest(asked.model.path, "onnx", shapes), journal)
    graph = onnx.load(asked.model.path, "protobuf", load_external_data=False).graph
    inner = (each for node in graph.node for each in nodes_within(node)[1:])
    if any(node.op_type in operators for node in inner):
        return Numerics("not-run", reason="a node in a branch or a loop cannot be run by itself")
    others = {name for n, name in zip(graph.node, labels(graph)) if n.op_type not in operators}
    steps = [rewrites.SPELL_OUT.step(operator).written for operator in operators]
    alone = ModelRequest(f"{asked.path}.node", "onnx")
    for position, (name,) in enumerate(cutter.names()):
        if name in others:
            continue
        Path(alone.path).write_bytes(base64.b64decode(cutter.cut(Submodel([position])).content))
        storage.save(edited(alone, steps), f"{asked.path}.spelled")
        found = _compared(alone, steps, f"{asked.path}.spelled", {})
        if found.status != "equal":
            why = found.reason or f"it differs by up to {found.max_error:.2g}"
            return replace(found, reason=f"at '{name}' by itself, {why}")
    return Numerics("equal")
