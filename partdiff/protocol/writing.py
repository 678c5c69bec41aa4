"""The tasks behind `partdiff fix`. They write into a temporary folder of the parent's."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Dict, List, Optional

from partdiff.protocol.requests import PipelineRequest, Task, TaskModel
from partdiff.snapshot import Graph, ImporterFault, Numerics

SLIM = "onnxslim"
"""The step that has an ONNX file slimmed before it is imported."""
FOLD_SHAPES = "replace the arithmetic on sizes, and branches on it, by their results"
FOLD_CONSTANT = "replace it by its result, which depends only on constants"
"""These two are the workarounds for an ONNX importer whose need a failed import can show."""
ONNX_WRITER = "onnx_writer"
"""In place of an engine's name: the worker that writes ONNX files, in partdiff's own Python."""
SAVED_WITH_SCRIPT = "sha256:"
"""In a script's comments, this comes before the checksum of each file that was saved with it."""


@dataclass
class PreparedOnnx:
    is_changed: bool
    """If not, no file was written, and the original will do."""
    has_open_axes: bool


@dataclass
class PrepareOnnx(Task[PreparedOnnx]):
    """For the ONNX writer: make the file that a fix's steps start from."""

    path: str
    engine: str
    """Whose importer is to read it."""
    steps: List[str]
    """Those that edit a file, such as `SLIM`."""
    work_around: bool
    """Whether to apply the workarounds for that importer."""
    fold_shapes: bool
    """Whether they include `FOLD_SHAPES`."""
    fold_nodes: List[str]
    """The nodes that get `FOLD_CONSTANT`."""
    may_pin: bool = False
    """Pin the open axes without which a node that the importer refuses cannot be rewritten."""

    def run(self, model: Any) -> PreparedOnnx:
        return model.prepare(self)


@dataclass
class TraceSteps(Task[str]):
    """For TVM's worker: save what each tensor became, and what the steps make of the outputs.

    The answer is a clause that says why that is impossible, or else empty.
    """

    path: str
    steps: List[str]

    def run(self, model: TaskModel) -> str:
        return model.writer().trace(self)


@dataclass
class PinnedAxis:
    """An axis of an input that the original leaves open, and that the written file fixes."""

    input: str
    axis: int
    name: str
    """What the original calls it. Empty if it has no name."""
    size: int


@dataclass
class WrittenOnnx:
    problem: str = ""
    """Why there is no file, as a clause."""
    numerics: Optional[Numerics] = None
    """The file against the original, in onnxruntime."""
    pinned: List[PinnedAxis] = field(default_factory=list)
    steps_need_pins: bool = False
    """Whether the steps pin more than the workarounds do."""
    follows_sizes: bool = False
    """Whether it works out a size at run time, for which TVM's module had a number."""


@dataclass
class WriteOnnx(Task[WrittenOnnx]):
    """For the ONNX writer: write the traced steps into a file, and check that file."""

    path: str
    """External data goes beside it, under `data_name`."""
    start: str
    """The file from `PrepareOnnx`, or the original."""
    trace: str = ""
    """From `TraceSteps` on that file. Empty if there is no step."""
    samples: Dict[str, str] = field(default_factory=dict)
    """The user's .npy files, by input."""
    may_be_external: bool = True
    """Whether to keep the weights apart if the original does. A pipe cannot take two files."""
    follow_sizes: bool = True
    """Whether new nodes may work out sizes at run time, so that axes can stay open."""

    def run(self, model: Any) -> WrittenOnnx:
        return model.write(self)


@dataclass
class WrittenScript:
    problem: str = ""
    """Why there is no script, as a clause."""
    stand_ins: List[str] = field(default_factory=list)
    """What its check ran in place of the real thing."""
    partitioned: Optional[Graph] = None
    """What it made of the model."""
    model: str = ""
    """The name of the repaired copy beside it, which it loads. Empty if it loads the original."""


@dataclass
class WriteScript(Task[WrittenScript]):
    """For TVM's worker: write a build script, and run it without partdiff."""

    path: str
    destination: str
    """The script finds the model from where it will lie."""
    pipeline: PipelineRequest
    promised: Graph
    heading: List[str]
    faults: List[ImporterFault]
    model_stem: str
    """The name for a repaired copy of the model, without its suffix."""

    def run(self, model: TaskModel) -> WrittenScript:
        return model.writer().script(self)


def data_name(model_name: str) -> str:
    return f"{model_name}.data"
