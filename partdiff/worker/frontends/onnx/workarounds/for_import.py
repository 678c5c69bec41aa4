"""How the worker that holds TVM has the workarounds applied to a model that it is to import."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass, field
from typing import Dict, List, Optional

import onnx

from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot import ImporterFault
from partdiff.snapshot.codec import decode
from partdiff.worker.frontends.dataflow import keep
from partdiff.worker.process import own_python
from partdiff.worker.process.journal import Journal


@dataclass
class NodeOrigin:
    """The user's node that a node stands for."""

    name: str
    op: str


@dataclass
class NodeTrouble:
    """What TVM does wrong with some of the user's nodes, which no workaround avoids."""

    names: List[str]
    op: str
    clause: str


@dataclass
class ImportPlan:
    """All that decides what an importer is given. It grows with each failed attempt."""

    request: ModelRequest
    engine: str
    converters: List[str]
    """The operators that the importer has. Any other node gets a stand-in."""
    fold_shapes: bool = False
    fold_nodes: List[str] = field(default_factory=list)
    """The user's nodes on which earlier attempts failed, to fold if they are constant."""
    failed: List[str] = field(default_factory=list)
    """The nodes on which earlier attempts failed. Each gets a stand-in."""


@dataclass
class ImportChanges:
    """What was done to the model."""

    faults: List[ImporterFault]
    origins: Dict[str, NodeOrigin]
    """By the name of each new node."""
    has_folded: bool
    constant: List[str]
    """The nodes that seem to depend only on constants."""
    lacking: List[NodeOrigin]
    """The nodes for whose operator the importer has no converter."""
    refused: List[NodeTrouble]
    inexact: List[NodeTrouble]
    """Those that TVM imports, but whose values it gets wrong."""
    stood_in: List[str]
    """The user's nodes that stand-ins have replaced."""
    assumed: List[str]
    """The nodes whose results' shapes are a guess."""
    shapes: Dict[str, Optional[List[Optional[int]]]]
    """Of each tensor, as far as they are known."""
    resized: List[str]
    """The tensors whose shape in the file was wrong, as a rewrite has shown."""
    weights: Optional[List[str]] = None
    """Those that are still in use. None if the graph has not changed at all."""


def make_importable(model: onnx.ModelProto, plan: ImportPlan, journal: Journal) -> ImportChanges:
    """Change a model from `read_onnx` in place, so that no weight has to be copied."""
    if own_python.is_another():
        with tempfile.TemporaryFile() as file:
            plan = ImportPlan(**{**vars(plan), "request": own_python.shareable(plan.request)})
            answer = own_python.ask(f"{__package__}.importing", plan, file, journal)
            file.seek(0)
            graph, changes = onnx.GraphProto.FromString(file.read()), decode(ImportChanges, answer)
    else:
        from partdiff.worker.frontends.onnx.workarounds import importing  # it needs onnx-ir

        graph, changes = importing.graph_for_import(model, plan)
    if changes.weights is not None:
        for part in ("node", "input", "output", "value_info"):
            model.graph.ClearField(part)
        model.graph.MergeFrom(graph)
        in_use = set(changes.weights)
        keep(model.graph.initializer, lambda weight: weight.name in in_use)
    return changes
