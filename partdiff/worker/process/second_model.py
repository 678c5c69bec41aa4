"""Importing a second model into a task's process."""

from __future__ import annotations

from partdiff.protocol.events import Depends, Event
from partdiff.worker.process.journal import Journal


class Aside(Journal):
    """Passes on only which files were needed. The rest is not about the session's model."""

    def __init__(self, journal: Journal) -> None:
        super().__init__(-1)
        self._journal = journal

    def send(self, event: Event) -> None:
        if isinstance(event, Depends):
            self._journal.send(event)
