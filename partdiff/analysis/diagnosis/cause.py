"""What each file in `causes/` declares."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Literal

from partdiff.analysis.diagnosis.blockers import Blocker, Diagnosis
from partdiff.analysis.results import Finding


@dataclass(frozen=True)
class Cause:
    """One finding code: how to recognise it, how to word it, and how experiments test it."""

    code: str
    doc: str
    """A summary line and plain paragraphs, for `partdiff explain` and the reference page."""
    claim: Callable[[Blocker], Hashable | None] = lambda _: None
    """A key if this cause explains the blocker. Blockers with one key make one finding."""
    describe: Callable[[Diagnosis, list[Blocker]], Finding] | None = None
    """The finding for blockers that were claimed with one key."""
    survey: Callable[[Diagnosis], Iterable[Finding]] = lambda _: ()
    """Findings about the side as a whole. Runs after every blocker has been claimed."""
    removable: bool = False
    """Its first remedy takes the cause away and does nothing else, so running that tests it."""
    helps_by_remedy: bool = False
    """Its help asks for what its remedies do, and so is withdrawn if they were tried in vain."""
    refutable: Literal["never", "always", "without a reference"] = "never"
    """When the finding promises that its remedy helps, and so is dropped if that does not."""
    suspect: Callable[[Diagnosis], Finding | None] = lambda _: None
    """A finding that the graph alone does not justify. It is reported if its remedies help."""
    outlasts_assumptions: bool = False
    """As a consequence it may remain with its roots assumed away, and is still a consequence."""
    minor: bool = False
    """Where findings are joined into one, this one does not give its code to the whole."""
    fixable: bool = True
    """False if no change to the pipeline can help, so that it starts no search for a fix."""

    @property
    def summary(self) -> str:
        return self.paragraphs[0]

    @property
    def paragraphs(self) -> list[str]:
        return [" ".join(paragraph.split()) for paragraph in (self.doc or "").split("\n\n")]
