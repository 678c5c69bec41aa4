"""Tells the parent each fact as it becomes known, so that a crash loses none of them."""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Callable, ClassVar, Iterator, List, Optional, Sequence, Union

from partdiff.protocol.events import (
    Advice,
    Depends,
    Event,
    Learned,
    Passed,
    Progress,
    Stage,
    Suspect,
)
from partdiff.snapshot import ImporterFault, ModelInfo, PassRecord, Remedy, Snapshot

if TYPE_CHECKING:
    from typing import Concatenate, ParamSpec

    P = ParamSpec("P")


def _filling(
    kind: Callable[Concatenate[ModelInfo, P], Snapshot],
) -> Callable[Concatenate[Journal, P], None]:
    """A method with the Snapshot's own keywords, so that a type checker knows them."""

    def fill(journal: Journal, /, *fields: P.args, **named: P.kwargs) -> None:
        journal.send(Learned(kind(ModelInfo("", ""), *fields, **named)))

    return fill


class Journal:
    current: ClassVar[Journal]
    """The one that reaches the parent."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._recorded: Optional[List[Event]] = None

    @contextlib.contextmanager
    def recording(self) -> Iterator[List[Event]]:
        """Collects what is sent meanwhile."""
        self._recorded = []
        try:
            yield self._recorded
        finally:
            self._recorded = None

    def send(self, event: Event) -> None:
        if self._recorded is not None and not isinstance(event, (Advice, Progress)):
            self._recorded.append(event)
        line = memoryview(json.dumps(event.packed()).encode() + b"\n")
        while line:
            line = line[os.write(self._descriptor, line) :]

    def redirect(self, descriptor: int) -> None:
        os.dup2(descriptor, self._descriptor)

    def end_line(self) -> None:
        """Close a line that a killed process may have left half written."""
        os.write(self._descriptor, b"\n")

    def stage(self, stage: str, pass_name: str = "") -> None:
        """Say what is running, for the progress line and for a failure's report."""
        self.send(Stage(stage, pass_name))

    fill = _filling(Snapshot)
    """Set fields of the Snapshot, or add to those that are lists and dictionaries."""

    def version(self, package: str, version: str) -> None:
        self.fill(versions={package: version})

    def applied(self, cure: str) -> None:
        self.fill(applied=[cure])

    def caveat(self, sentence: str) -> None:
        self.fill(caveats=[sentence])

    def importer_fault(self, fault: ImporterFault) -> None:
        self.fill(importer_faults=[fault])

    def stood_in(self, name: str) -> None:
        self.fill(stand_ins=[name])

    def depends(self, path: Union[str, os.PathLike[str]]) -> None:
        """Name a file or folder that the result depends on. A cached result dies when it changes.

        A path that does not exist counts too, in case it comes to.
        """
        self.send(Depends(str(Path(path).absolute())))

    def passed(self, record: PassRecord) -> None:
        self.send(Passed(record))

    def suspect(
        self, trigger: str, names: Sequence[str] = (), remedies: Sequence[Remedy] = ()
    ) -> None:
        """Name a construct that is about to make the pipeline fail. Dropped if it does not."""
        self.send(Suspect(trigger, list(names), list(remedies)))
