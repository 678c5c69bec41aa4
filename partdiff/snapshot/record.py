"""All that is known about one run of one pipeline on one model. No weights, no timings."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Dict, List, Literal, Optional

from partdiff.snapshot.device import Device
from partdiff.snapshot.graph import Evidence, Graph
from partdiff.snapshot.remedies import Remedy

Status = Literal["ok", "failed", "crashed", "timeout"]


@dataclass
class ModelInfo:
    name: str
    """The file's name, without its folder."""
    format: str
    sha256: str = ""


@dataclass
class Settings:
    """What was asked of the pipeline."""

    backend: str = ""
    options: Dict[str, Any] = field(default_factory=dict)
    opt_level: int = 2
    before: List[str] = field(default_factory=list)
    engine: str = "relay"


@dataclass
class PassRecord:
    name: str
    added: Dict[str, int] = field(default_factory=dict)
    removed: Dict[str, int] = field(default_factory=dict)
    relaid: Dict[str, int] = field(default_factory=dict)
    """How many operators the pass moved into each data layout."""
    skipped: bool = False
    needs_level: Optional[int] = None
    """For a skipped pass, the optimisation level at which it would run."""
    skipped_at: Optional[int] = None
    """The level that was in force then, which a pipeline may set for itself."""
    converts: Dict[str, List[str]] = field(default_factory=dict)
    """For a layout conversion, the layouts that it asks for, by operator."""
    by_user: bool = False
    """A `--before` step rather than a pass of the pipeline."""


@dataclass
class Failure:
    stage: str
    """"start", "import", "before" or "partition"."""
    cause: str
    pass_name: str = ""
    location: str = ""
    trigger: str = ""
    """The construct that is known to bring this about, and how to avoid it."""
    names: List[str] = field(default_factory=list)
    remedies: List[Remedy] = field(default_factory=list)


ONLY_IN_A_FIX = "have `partdiff fix --script` compute it in float"
"""The workaround of a fault that is kept."""


@dataclass
class ImporterFault:
    """Something that TVM's own importer refuses or misreads, and that partdiff worked around."""

    names: List[str]
    """The nodes, as the user's file calls them."""
    operator: str
    effect: Literal["refuses", "misreads"]
    stock: str
    """A clause that says what stock TVM does, such as "averages over the first axis only"."""
    workaround: str
    """An imperative clause, such as "give the axes as an attribute"."""

    @property
    def is_kept(self) -> bool:
        """Whether the import still has the fault, since backends match what TVM makes there."""
        return self.workaround == ONLY_IN_A_FIX


@dataclass
class Snapshot:
    """One model as imported and as partitioned."""

    model: ModelInfo
    settings: Settings = field(default_factory=Settings)
    status: Status = "ok"
    failure: Optional[Failure] = None
    evidence: Evidence = "observed"
    """"modelled" if a model chose the operators; "inferred" for a dump."""
    backend_label: str = ""
    versions: Dict[str, str] = field(default_factory=dict)
    applied: List[str] = field(default_factory=list)
    """Every stand-in, cure and speed-up that stood between the file and stock TVM."""
    caveats: List[str] = field(default_factory=list)
    """What each report must tell the reader, such as an assumed batch size."""
    importer_faults: List[ImporterFault] = field(default_factory=list)
    stand_ins: List[str] = field(default_factory=list)
    """The nodes that --stand-in made opaque. TVM cannot compile a model that has any."""
    imported: Optional[Graph] = None
    partitioned: Optional[Graph] = None
    passes: List[PassRecord] = field(default_factory=list)
    merges_regions: bool = True
    """False when the pipeline makes a region of each pattern or operator."""
    custom_ops: Dict[str, str] = field(default_factory=dict)
    """The fusion pattern of each operator that a plugin registered."""
    added_rewrites: Dict[str, str] = field(default_factory=dict)
    """The summary of each rewrite that a plugin registered."""
    prepare: str = ""
    """The Python source that ran the `--before` steps."""
    text: str = ""
    """The partitioned module as TVM prints it."""
    partial: str = ""
    """For a dump that shows only a part of its model, a clause that says what is missing."""
    rebuilt: bool = False
    """Made by --rerun, so the weights were seeded and say nothing about the model's own."""
    device: Optional[Device] = field(default=None, metadata={"stored": False})
    """The figures to estimate times with. They belong to a command, and not to what it saves."""


@dataclass
class Numerics:
    """A rewritten model run against the original on seeded input."""

    status: Literal["equal", "different", "not-run"]
    max_error: Optional[float] = None
    """The largest absolute difference in any output."""
    relative_error: Optional[float] = None
    """The worst output's largest difference, over that output's largest magnitude."""
    reason: str = ""
    basis: str = ""
    """What "equal" rests on, in a few words."""
