"""How an engine is declared: what it has, and what it can do.

An engine is a compiler whose partitioning partdiff observes. It has two folders, named after it.
`catalog/NAME/declaration.py` holds its `ENGINE`, which loads without the compiler.
`worker/NAME/engine.py` runs it: see `worker.open_model.WorkerEngine`. Other code asks these two.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Optional, Sequence

from partdiff.errors import PartdiffError

if TYPE_CHECKING:
    from partdiff.catalog.backend import Backend
    from partdiff.catalog.codegen.interface import EngineCode
    from partdiff.catalog.replacement.spellings import Spelling
    from partdiff.catalog.rewrite import Rewrite


@dataclass(frozen=True)
class OperatorStyle:
    """How an engine writes the operators that partdiff itself puts into a graph."""

    prefix: str = ""
    """What every operator's name starts with. Replacements leave it out."""
    transpose: str = "transpose"
    take_numbers: Sequence[str] = ()
    """After their data, these operators take numbers and lists as operands, not as attributes."""


@dataclass(frozen=True)
class Engine:
    """The defaults are those of an engine that can only run its listed backends."""

    name: str
    title: str
    backends: Sequence[Backend]
    rewrites: Sequence[Rewrite] = ()
    """In the order in which they are best run."""
    spellings: Sequence[Spelling] = ()
    operators: OperatorStyle = OperatorStyle()
    generated_code: Optional[EngineCode] = None
    """None if it has no steps and no scripts."""
    unlisted_backends_in: str = ""
    """The package whose module NAME may have a `partition_for_NAME` that is not listed."""
    runs_rules_files: bool = False

    @property
    def code(self) -> EngineCode:
        if self.generated_code is None:
            raise PartdiffError(
                f"the {self.title} engine has no steps and no scripts. "
                "Leave out --before and --script."
            )
        return self.generated_code
