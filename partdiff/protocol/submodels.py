"""The requests that cut a submodel out of a model, for `reduce` and to name a failure's nodes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Dict, List, Protocol

from partdiff.protocol.requests import PipelineRequest, Task, TaskModel
from partdiff.snapshot import Tensor


@dataclass
class Submodel:
    """Some nodes of a model. What they read from the others becomes an input."""

    nodes: List[int] = field(default_factory=list)
    """Positions in the list that `ListNodes` gives. With none, an input is the output."""
    anonymous: bool = False
    """With random weights and neutral names."""
    types: Dict[str, List[Tensor]] = field(default_factory=dict)
    """The results of nodes as TVM imported them, for where the file does not tell."""


@dataclass
class SubmodelFile:
    """A submodel as a file of its own."""

    format: str
    content: str
    """In base64."""
    operators: List[str]
    """With the nodes that came along because they work out a constant or a size."""
    kept_constants: int
    """How many constants still have the model's own values."""


class Cutter(Protocol):
    """Cuts submodels out of one model, in a worker."""

    def names(self) -> List[List[str]]:
        """See `ListNodes`."""

    def cut(self, submodel: Submodel) -> SubmodelFile: ...


@dataclass
class SubmodelPipeline(PipelineRequest):
    """Runs the pipeline on a submodel, in the place of the whole model."""

    submodel: Submodel = field(default_factory=Submodel)


@dataclass
class ListNodes(Task[List[List[str]]]):
    """Each node that can be cut out, producers first, as its names in the user's file."""

    def run(self, model: TaskModel) -> List[List[str]]:
        return model.cutter().names()


@dataclass
class WriteSubmodel(Task[SubmodelFile]):
    submodel: Submodel

    def run(self, model: TaskModel) -> SubmodelFile:
        return model.cutter().cut(self.submodel)
