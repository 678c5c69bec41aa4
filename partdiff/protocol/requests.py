"""What the parent asks of a worker: one message on each line.

A worker is three nested processes. The first loads the engine. On `Open` it forks a second, which
imports one model and answers until `Close`. That one forks a third for each `PipelineRequest` or
`Task`, so no pipeline sees what another did to the module or to TVM's global state. Each of these
comes with a channel of its own for the answer, so several can run at once.

Each request is answered by `events` that end with `Opened`, or with `Exited` once the process
that served it is gone.
"""

from __future__ import annotations

import abc
import typing
from dataclasses import dataclass, field
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Dict,
    Generic,
    List,
    Protocol,
    Sequence,
    Tuple,
    Type,
    TypeVar,
)

from partdiff.protocol.events import Message
from partdiff.snapshot import Settings

if TYPE_CHECKING:
    from partdiff.protocol.submodels import Cutter
    from partdiff.worker.emit.writer import Writer
    from partdiff.worker.numerics.program import Program

R = TypeVar("R")


class Request(Message):
    pass


@dataclass
class ModelRequest:
    """Which model to import, and how."""

    path: str
    format: str
    shapes: Dict[str, List[int]] = field(default_factory=dict)
    outputs: List[str] = field(default_factory=list)
    symbolic_batch: bool = False
    stand_in: bool = False
    """Make each operator that the importer lacks an opaque node, and go on."""
    plugins: List[str] = field(default_factory=list)
    stock: bool = False
    """Use none of the speed-ups."""
    slim: bool = False
    """Import what onnxslim makes of the file."""
    exact: bool = False
    """Also work around the misreadings that are otherwise kept, since backends match them."""
    leaves_sizes_open: bool = False
    """For an engine that takes open sizes: `shapes` are only for a step that pins them."""
    to_be_saved: bool = False
    """The graph that the importer is handed will go into a file, so its weights stay in it."""
    stored_import: str = ""
    """A file in which the imported module may be kept for later processes; empty for none."""
    unimported: bool = False
    """Import nothing yet. Only the requests of `submodels` can follow."""


@dataclass
class SecondModel:
    """Another model for a task to import. Its content is thereby part of the task's key."""

    request: ModelRequest
    sha256: str


@dataclass
class Open(Request):
    model: ModelRequest
    folder: str
    """The parent's working folder."""


@dataclass
class Close(Request):
    pass


@dataclass
class PipelineRequest(Request):
    settings: Settings
    rules: Dict[str, Any] = field(default_factory=dict)
    """The checked content of the rules file, if the backend is one."""
    assumed: List[int] = field(default_factory=list)
    """The operators that the backend must take, by `Node.judged_as`."""
    skips: List[Tuple[int, int]] = field(default_factory=list)
    """Pairs of imported nodes. Whatever reads the first is to read the second instead."""


class TaskModel(Protocol):
    """What tasks may ask of an open model in a worker."""

    def program(self, steps: Sequence[str] = ()) -> Program:
        """The model in a form that can be run: as imported, or after steps with a batch of 1."""

    def other_program(self, request: ModelRequest, steps: Sequence[str] = ()) -> Program:
        """The same of another model, which is imported into this process."""

    def writer(self) -> Writer:
        """What `fix` needs of the model to write a script or a file."""

    def cutter(self) -> Cutter:
        """What cuts submodels out of it."""


class Task(Request, Generic[R], abc.ABC):
    """A question for `Session.ask`. Its fields are the cache's key, and R is what `codec` takes."""

    is_repeatable: ClassVar[bool] = True
    """False if the answer differs each time, and so is never cached."""

    @abc.abstractmethod
    def run(self, model: TaskModel) -> R:
        """Called in the worker."""

    @property
    def result_type(self) -> Type[R]:
        return typing.get_args(self.__orig_bases__[0])[0]  # type: ignore[attr-defined]
