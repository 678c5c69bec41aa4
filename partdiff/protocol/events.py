"""What a worker tells its parent. `requests` has the other direction, and the processes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Dict, List, Tuple, Type, TypeVar

from partdiff.snapshot import Graph, PassRecord, Remedy, Snapshot
from partdiff.snapshot.codec import decode, encode

M = TypeVar("M", bound="Message")
_KINDS: Dict[str, Any] = {}


class Message:
    """A dataclass that travels as JSON: the name of its class, and its fields."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _KINDS[cls.__name__] = cls

    def packed(self) -> List[Any]:
        return [type(self).__name__, encode(self)]

    @classmethod
    def unpack(cls: Type[M], packed: List[Any]) -> M:
        return decode(_KINDS[packed[0]], packed[1])


class Event(Message):
    pass


@dataclass
class Loaded(Event):
    """The engine is imported, from these files and with these folders on the search path."""

    versions: Dict[str, str]
    paths: List[str]
    folders: List[str]


@dataclass
class Opened(Event):
    """The model is imported, and its process waits for tasks."""


@dataclass
class Started(Event):
    pid: int
    """The task's own process."""


@dataclass
class Stage(Event):
    stage: str
    pass_name: str = ""


@dataclass
class Progress(Event):
    """How far the last `Stage` has come."""

    reached: str


@dataclass
class Advice(Event):
    """How to shorten an import. It is shown at once, and again if the import runs out of time."""

    sentences: str


@dataclass
class Learned(Event):
    part: Snapshot
    """Its lists and dictionaries add to the Snapshot's, and its other fields replace them."""


@dataclass
class Passed(Event):
    record: PassRecord


@dataclass
class Judged(Event):
    graph: Graph
    """As the backend saw it, if passes went on to change that."""


@dataclass
class Suspect(Event):
    trigger: str
    names: List[str] = field(default_factory=list)
    remedies: List[Remedy] = field(default_factory=list)


@dataclass
class Read(Event):
    paths: List[str]
    """Modules, libraries and other files that the process has drawn on."""


@dataclass
class RanUserCode(Event):
    """What that code would load and do another time cannot be known, so nothing is cached."""


@dataclass
class Depends(Event):
    path: str
    """A part of the model, found from where the model lies."""


@dataclass
class Converted(Event):
    """From the TFLite converter's process to the worker that started it."""

    nodes: Dict[str, Tuple[str, str, str]]


@dataclass
class Answered(Event):
    value: Any = None
    """The task's result, encoded. The task knows its type."""


@dataclass
class Refused(Event):
    message: str
    """Of a PartdiffError."""


@dataclass
class Raised(Event):
    cause: str
    location: str = ""


@dataclass
class Exited(Event):
    """The process that served a request has ended."""

    code: int
    cpu_seconds: float = 0.0


@dataclass
class Gone(Event):
    """The parent's own finding: the whole worker has ended."""

    code: int


@dataclass
class TimedOut(Event):
    """The parent's own finding."""
