"""What each file in `causes/` declares."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

from partdiff.analysis.diagnosis.blockers import Blocker, Diagnosis
from partdiff.analysis.results import Finding


@dataclass(frozen=True)
class Cause:
    code: str
    doc: str
    """A summary line and plain paragraphs, for `partdiff explain` and the reference page."""
    claim: Callable[[Blocker], Hashable | None] = lambda _: None
    """A key if this cause explains the blocker. Blockers with one key make one finding."""
    describe: Callable[[Diagnosis, list[Blocker]], Finding] | None = None
    survey: Callable[[Diagnosis], Iterable[Finding]] = lambda _: ()
    """Findings about the side as a whole. Runs after every blocker has been claimed."""
    removable: bool = False
    """Its first remedy takes the cause away and does nothing else, so running that tests it."""

    @property
    def summary(self) -> str:
        return self.paragraphs[0]

    @property
    def paragraphs(self) -> list[str]:
        return [" ".join(paragraph.split()) for paragraph in (self.doc or "").split("\n\n")]
