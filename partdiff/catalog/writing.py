"""The tasks behind `partdiff fix`. Each leaves drafts in a folder, and the parent moves them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Dict, List, Optional

from partdiff.catalog.requests import PipelineRequest, Task, TaskModel
from partdiff.snapshot import Graph, ImporterFault, Numerics

SLIM = "onnxslim"
"""The step that has an ONNX file slimmed before it is imported."""


@dataclass
class Draft:
    problem: str = ""
    """Why there is no draft, as a clause."""
    notes: List[str] = field(default_factory=list)
    stand_ins: List[str] = field(default_factory=list)
    """What the check of a script ran in place of the real thing."""
    numerics: Optional[Numerics] = None
    """An ONNX file against the original, in onnxruntime."""
    partitioned: Optional[Graph] = None
    """What a script made of the model."""


@dataclass
class WriteOnnx(Task[Draft]):
    path: str
    """External data goes beside it, under `data_name`."""
    steps: List[str]
    inputs: Dict[str, str]

    def run(self, model: TaskModel) -> Draft:
        return model.writer().onnx(self)


@dataclass
class WriteScript(Task[Draft]):
    path: str
    destination: str
    """The script finds the model from where it will lie."""
    pipeline: PipelineRequest
    promised: Graph
    heading: List[str]
    faults: List[ImporterFault]

    def run(self, model: TaskModel) -> Draft:
        return model.writer().script(self)


def data_name(model_name: str) -> str:
    return f"{model_name}.data"
