"""The tasks that decide whether two things compute the same."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Dict, List, Optional

from partdiff.protocol.requests import ModelRequest, SecondModel, Task
from partdiff.snapshot import Graph, Numerics
from partdiff.snapshot.fragments import Fragment, FragmentPair, Landmarks
from partdiff.snapshot.verification import Verification


@dataclass
class CompareFragments(Task[List[FragmentPair]]):
    right: SecondModel
    landmarks: Landmarks

    def run(self, model: Any) -> List[FragmentPair]:
        return model.compare_fragments(self)


@dataclass
class FindIdentities(Task[List[Fragment]]):
    around: List[int]

    def run(self, model: Any) -> List[Fragment]:
        return model.find_identities(self)


@dataclass
class DeriveReplacements(Task[List[str]]):
    """For each pair, the replacement that gives this model the better one's fragment, or ""."""

    pairs: List[FragmentPair]
    is_left: bool = True
    better: Optional[SecondModel] = None
    """None if both fragments are this model's."""

    def run(self, model: Any) -> List[str]:
        return model.derive_replacements(self)


@dataclass
class RealInput:
    """One `--input`. Its content is thereby part of a task's key."""

    name: str
    path: str
    """A .npy file, or a folder of them."""
    sha256: str


def samples_in(folder: Path) -> List[Path]:
    """In the order of their names. Hidden files are no samples, such as those that macOS adds."""
    files = (file for file in folder.iterdir() if not file.name.startswith("."))
    return sorted(file for file in files if file.suffix.lower() == ".npy")


@dataclass
class ReadGraphs(Task[List[Graph]]):
    steps: List[List[str]]
    """The `--before` steps of each graph."""

    def run(self, model: Any) -> List[Graph]:
        return [model.program(each).graph for each in self.steps]


@dataclass
class CheckSteps(Task[Numerics]):
    original: List[str]
    rewritten: List[str]
    landmarks: Landmarks
    inputs: List[RealInput]

    def run(self, model: Any) -> Numerics:
        return model.check_steps(self)


@dataclass
class VerifyPair(Task[Verification]):
    left: ModelRequest
    right: SecondModel
    steps: List[List[str]]
    landmarks: Landmarks
    inputs: List[List[RealInput]]
    """Like `steps`, for the left side and for the right."""
    python: str
    """One that has the formats' own runtimes."""
    by_name: List[bool]
    """For each side, as in `VerifyImport`."""
    are_unrelated: bool = False
    """Whether so few layers match that they look like two different networks."""
    only_agreement: bool = False
    """Only measure. `same_outputs` then says no more than that inputs and outputs correspond."""

    def run(self, model: Any) -> Verification:
        return model.verify_pair(self)


@dataclass
class NonFiniteOutputs:
    samples: int
    failing: int = 0
    """How many of them give NaN or infinity."""
    first_sample: str = ""
    """The first of those, if they are a folder's."""
    first_outputs: List[str] = field(default_factory=list)
    obstacle: str = ""
    """Why the file was not run, if it was not."""


@dataclass
class FindNonFinite(Task[NonFiniteOutputs]):
    model: ModelRequest
    inputs: List[RealInput]
    python: str
    """One that has the format's own runtime."""

    def run(self, model: Any) -> NonFiniteOutputs:
        return model.find_non_finite(self)


@dataclass
class CheckWrittenFile(Task[Numerics]):
    """Asked of the file that `fix -o` has written. The original is the left side."""

    original: SecondModel
    written: ModelRequest
    landmarks: Landmarks
    python: str

    def run(self, model: Any) -> Numerics:
        return model.check_written_file(self)


@dataclass
class VerifyImport(Task[Verification]):
    model: ModelRequest
    steps: List[str]
    inputs: List[RealInput]
    python: str
    """One that has the format's own runtime."""
    by_name: bool
    """Whether an operator of the import still holds the result of the one that it is named for."""

    def run(self, model: Any) -> Verification:
        return model.verify_import(self)


@dataclass
class CheckFileSteps(Task[Numerics]):
    """For an engine whose steps edit the file: the edited file against the user's own."""

    steps: List[str]
    inputs: List[RealInput]

    def run(self, model: Any) -> Numerics:
        return model.check_file_steps(self)


@dataclass
class EditFile:
    """What such an engine's worker asks of partdiff's own Python."""

    model: ModelRequest
    steps: List[str]
    path: str
    """Where to save the result."""
    check: bool = False
    samples: Dict[str, str] = field(default_factory=dict)
    """For the check, the user's .npy files by input."""
