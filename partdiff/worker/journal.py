"""Tells the parent each fact as it becomes known, so that a crash loses none of them."""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path
from typing import Any, Dict, Iterator, List, Optional, Sequence, Union

from partdiff.snapshot import ImporterFault, PassRecord
from partdiff.snapshot.codec import encode


class Journal:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._recorded: Optional[List[Dict[str, Any]]] = None

    @contextlib.contextmanager
    def recording(self) -> Iterator[List[Dict[str, Any]]]:
        """Collects what is sent meanwhile. `send(**message)` says one of them again."""
        self._recorded = []
        try:
            yield self._recorded
        finally:
            self._recorded = None

    def send(self, event: str, **content: Any) -> None:
        message = {"event": event, **encode(content)}
        if self._recorded is not None:
            self._recorded.append(message)
        line = memoryview(json.dumps(message).encode() + b"\n")
        while line:
            line = line[os.write(self._descriptor, line) :]

    def end_line(self) -> None:
        """Close a line that a killed process may have left half written."""
        os.write(self._descriptor, b"\n")

    def stage(self, stage: str, pass_name: str = "") -> None:
        """Say what is running, for the progress line and for a failure's report."""
        self.send("stage", stage=stage, pass_name=pass_name)

    def fill(self, **fields: Any) -> None:
        """Set fields of the Snapshot."""
        self.send("fill", fields=fields)

    def version(self, package: str, version: str) -> None:
        self.send("version", package=package, version=version)

    def applied(self, cure: str) -> None:
        self.send("mention", field="applied", text=cure)

    def caveat(self, sentence: str) -> None:
        self.send("mention", field="caveats", text=sentence)

    def importer_fault(self, fault: ImporterFault) -> None:
        self.send("mention", field="importer_faults", text=fault)

    def stood_in(self, name: str) -> None:
        self.send("mention", field="stand_ins", text=name)

    def depends(self, path: Union[str, os.PathLike[str]]) -> None:
        """Name a file or folder that the result depends on. A cached result dies when it changes.

        A path that does not exist counts too, in case it comes to.
        """
        self.send("depends", path=str(Path(path).absolute()))

    def passed(self, record: PassRecord) -> None:
        self.send("pass", record=record)

    def suspect(
        self, trigger: str, names: Sequence[str] = (), remedies: Sequence[str] = ()
    ) -> None:
        """Name a construct that is about to make the pipeline fail. Dropped if it does not."""
        self.send("suspect", trigger=trigger, names=list(names), remedies=list(remedies))
