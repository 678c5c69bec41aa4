"""Builds a Snapshot from a worker's events, however the worker ended."""

from __future__ import annotations

import re
import signal
from dataclasses import dataclass, field
from typing import Any

from partdiff.analysis.provenance import link
from partdiff.runner.process import Event
from partdiff.snapshot import Failure, Graph, ModelInfo, Settings, Snapshot
from partdiff.snapshot.codec import decode, encode
from partdiff.snapshot.record import Status


@dataclass
class Transcript:
    events: list[Event] = field(default_factory=list)
    output: str = ""

    def last(self, kind: str) -> Event | None:
        return next((event for event in reversed(self.events) if event["event"] == kind), None)

    def snapshot(self, model: ModelInfo, settings: Settings, seconds: float) -> Snapshot:
        fields: dict[str, Any] = {"versions": {}, "passes": []}
        for event in self.events:
            if event["event"] == "fill":
                fields.update(event["fields"])
            elif event["event"] == "version":
                fields["versions"][event["package"]] = event["version"]
            elif event["event"] == "pass":
                fields["passes"].append(event["record"])
            elif event["event"] == "mention":
                said = fields.setdefault(event["field"], [])
                said += [] if event["text"] in said else [event["text"]]
        snapshot = decode(Snapshot, {**fields, "model": encode(model)})
        snapshot.settings = settings
        if self.last("result"):
            judged = self.last("judged")
            link(snapshot, decode(Graph, judged["graph"]) if judged else None)
        else:
            snapshot.status, snapshot.failure = self.failure(seconds)
        return snapshot

    def failure(self, seconds: float) -> tuple[Status, Failure]:
        stage = self.last("stage") or {"stage": "start", "pass_name": ""}
        failure = Failure(stage["stage"], "", stage["pass_name"])
        if self.last("timeout"):
            failure.cause = f"it was stopped at the time limit of {seconds:g} s"
            return "timeout", failure
        if suspect := self.last("suspect"):
            failure.trigger, failure.names = suspect["trigger"], suspect["names"]
            failure.remedies = suspect["remedies"]
        if raised := self.last("raised"):
            failure.cause = raised["cause"] + self._diagnostics(raised["cause"])
            failure.location = raised["location"]
            return "failed", failure
        ending = self.last("exit") or self.last("gone") or {"code": 0}
        failure.cause = _death(ending["code"])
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


def _death(code: int) -> str:
    if code >= 0:
        return f"the process exited with status {code}"
    number = signal.Signals(-code) if -code in signal.Signals.__members__.values() else None
    if number is None:
        return f"the process was killed by signal {-code}"
    return f"the process was killed by {number.name} ({signal.strsignal(number)})"
