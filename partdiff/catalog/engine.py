"""How an engine is declared: what it has, and what it can do.

An engine is a compiler whose partitioning partdiff observes. It has two folders, named after it.
`engines/NAME/declaration.py` holds its `ENGINE`, which loads without the compiler.
`worker/engines/NAME/engine.py` runs it: see `worker.server.WorkerEngine`. Other code asks these.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Mapping, NamedTuple, Optional, Sequence, Tuple

from partdiff.errors import PartdiffError

if TYPE_CHECKING:
    from partdiff.catalog.backend import Backend
    from partdiff.codegen.interface import EngineCode
    from partdiff.rewrites.replacement.spelling import Spelling
    from partdiff.rewrites.rewrite import Rewrite


@dataclass(frozen=True)
class OperatorStyle:
    """How an engine writes the operators that partdiff itself puts into a graph."""

    prefix: str = ""
    """What every operator's name starts with. Replacements leave it out."""
    transpose: str = "transpose"
    take_numbers: Sequence[str] = ()
    """After their data, these operators take numbers and lists as operands, not as attributes."""


class OwnEnvironment(NamedTuple):
    """For an engine or a backend that cannot share partdiff's Python. Set up on first use."""

    requirements: Path
    size: str
    """Such as "400 MB"."""
    main_packages: str
    """What a user's own Python needs in its place, as a list in words."""
    licences: str = ""
    """Sentences that say whose terms a vendor's packages come under."""


class OptionalPackage(NamedTuple):
    """A package without which an engine works, and which `doctor` looks for."""

    module: str
    title: str
    without_it: str
    next_step: str


@dataclass(frozen=True)
class Installation:
    """Where an engine's compiler comes from, and how `doctor` judges it."""

    module: str
    """A Python that has this module serves the engine."""
    own_environment: Optional[OwnEnvironment] = None
    """None if the compiler is installed with partdiff."""
    version_problem: Callable[[str], Optional[Tuple[str, str]]] = lambda _: None
    """What is wrong with a version, and the next step."""
    tested_version: str = ""
    """Such as "0.19", if others are allowed too."""
    optional_packages: Sequence[OptionalPackage] = ()
    compiler: str = "TVM"
    """What messages call it."""
    backend_environments: Mapping[str, OwnEnvironment] = field(default_factory=dict)
    """By name, the backends that each bring a build of their own."""


@dataclass(frozen=True)
class Engine:
    """The defaults are those of an engine that can only run its listed backends."""

    name: str
    title: str
    installation: Installation
    backends: Sequence[Backend]

    rewrites: Sequence[Rewrite] = ()
    """In the order in which they are best run."""
    spellings: Sequence[Spelling] = ()
    operators: OperatorStyle = OperatorStyle()
    generated_code: Optional[EngineCode] = None
    """None if it has no scripts."""

    backends_package: str = ""
    """The package whose module NAME may have a `partition_for_NAME`, listed or not."""
    require_unlisted: Optional[Callable[[str], object]] = None
    """Raises for a name that partdiff's own Python lacks. None if all its backends are listed."""
    runs_rules_files: bool = False
    rebuilds_graphs: bool = False
    """Whether `--rerun` can make a model of a dump or a snapshot."""
    depends_on_level: bool = False
    """Whether `--opt-level` commonly changes a placement, so that reports should give it."""
    converted_formats: Sequence[str] = ()
    """The formats that it reads only after TensorFlow has converted them to TFLite."""
    imports_models: bool = True
    """False if it places an ONNX file's own nodes. Its steps then edit that file, and there is no
    module to run parts of, to shorten, or to give to a user's function."""
    measures_time: bool = False
    """Whether it can run what it has placed, for `--measure`."""

    @property
    def code(self) -> EngineCode:
        if self.generated_code is None:
            raise PartdiffError(f"the {self.title} engine has no scripts. Leave out --script.")
        return self.generated_code
