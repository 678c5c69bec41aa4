"""Builds a Snapshot from a worker's events, however the worker ended."""

from __future__ import annotations

import re
import signal
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from partdiff.protocol.events import (
    Advice,
    Answered,
    Event,
    Exited,
    Gone,
    Learned,
    Passed,
    Progress,
    Raised,
    Stage,
    Suspect,
    TimedOut,
)
from partdiff.snapshot import Failure, ModelInfo, Settings, Snapshot

E = TypeVar("E", bound=Event)
OVER_BUDGET = "its budget of processor time ran out"


@dataclass
class Transcript:
    """What a worker said in answer to one request, and what it printed meanwhile."""

    events: list[Event] = field(default_factory=list)
    output: str = ""

    def every(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    def last(self, kind: type[E]) -> E | None:
        return next(reversed(self.every(kind)), None)

    @property
    def cpu_seconds(self) -> float:
        exited = self.last(Exited)
        return exited.cpu_seconds if exited else 0.0

    @property
    def is_over_budget(self) -> bool:
        exited = self.last(Exited)
        return exited is not None and exited.code == -signal.SIGPROF

    def snapshot(self, model: ModelInfo, settings: Settings, seconds: float) -> Snapshot:
        snapshot = Snapshot(model, settings, passes=[each.record for each in self.every(Passed)])
        for learned in self.every(Learned):
            _add(snapshot, learned.part)
        if not self.last(Answered):
            snapshot.status, snapshot.failure = self.failure(seconds)
        return snapshot

    def failure(self, seconds: float) -> tuple[Literal["failed", "crashed", "timeout"], Failure]:
        """Why there is no answer. `seconds` is the time that the request was given."""
        stage = self.last(Stage) or Stage("start")
        failure = Failure(stage.stage, "", stage.pass_name)
        if self.last(TimedOut):
            failure.cause = f"it was stopped at the time limit of {seconds:g} s"
            if stage.stage == "import" and (progress := self.last(Progress)):
                failure.cause += f", after {progress.reached}"
            if stage.stage == "import" and (advice := self.last(Advice)):
                failure.trigger = advice.sentences
            return "timeout", failure
        if self.is_over_budget:
            failure.cause = OVER_BUDGET
            return "timeout", failure
        if suspect := self.last(Suspect):
            failure.trigger, failure.names = suspect.trigger, suspect.names
            failure.remedies = suspect.remedies
        if raised := self.last(Raised):
            failure.cause = raised.cause + self._diagnostics(raised.cause)
            failure.location = raised.location
            return "failed", failure
        failure.cause = _death((self.last(Exited) or self.last(Gone) or Gone(0)).code)
        if failure.stage == "start" and self.output.strip():
            failure.cause += f": {self.output.strip().splitlines()[-1][:300]}"
        return "crashed", failure

    def _diagnostics(self, cause: str) -> str:
        """Relay's type checker prints its complaints, and raises only to say that it has."""
        if "diagnostics were emitted" not in cause:
            return ""
        printed = re.sub(r"\x1b\[[0-9;]*m", "", self.output).partition("Traceback (most")[0]
        lines = [line.strip() for line in printed.splitlines() if line.strip()]
        said = [line for line in lines if not line.startswith(("note: run with", "[", "Traceback"))]
        return " " + " ".join(list(dict.fromkeys(said))[:3])[:400]


def _add(snapshot: Snapshot, part: Snapshot) -> None:
    """Add to the lists and dictionaries, and take over each other field that `part` has set."""
    blank = Snapshot(part.model)
    for name, value in vars(part).items():
        known = getattr(snapshot, name)
        if isinstance(known, list):
            known += [item for item in value if item not in known]
        elif isinstance(known, dict):
            known.update(value)
        elif value != getattr(blank, name):
            setattr(snapshot, name, value)


def _death(code: int) -> str:
    if code >= 0:
        return f"the process exited with status {code}"
    number = signal.Signals(-code) if -code in signal.Signals.__members__.values() else None
    if number is None:
        return f"the process was killed by signal {-code}"
    return f"the process was killed by {number.name} ({signal.strsignal(number)})"
