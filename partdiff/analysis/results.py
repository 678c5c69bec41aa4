"""What partdiff concludes. Reports only render this."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from partdiff.analysis.figures import Figures
from partdiff.snapshot import Graph, Numerics, Remedy, RuleVerdict, Snapshot
from partdiff.snapshot.timing import Timing

Role = Literal["root", "consequence", "advice"]
FixStatus = Literal["confirmed", "no-effect", "worse", "untested"]
Proof = Literal["", "remedy", "assumed-support", "assumed-with-others", "comparison"]
Kind = Literal["on-host", "new-on-host", "split", "new-region", "other-graph", "incomparable"]


@dataclass(frozen=True)
class Gain:
    """What a cause's removal wins: more layers and MACs offloaded, fewer regions and bytes."""

    layers: int
    macs: int
    regions: int
    boundary_bytes: int

    @property
    def counts(self) -> bool:
        return max(self.layers, self.macs, self.regions) > 0


@dataclass
class Finding:
    """One reason for which operators are on the host, or a region is cut."""

    code: str
    role: Role
    side: str
    """"left" or "right". The only side of `show` is "left"."""
    nodes: list[str]
    """Names in the user's own file."""
    introduced_by: str
    evidence: str
    message: str
    notes: list[str] = field(default_factory=list)
    help: str = ""
    check: RuleVerdict | None = None
    """The rule behind the first of the nodes."""
    node_ids: list[int] = field(default_factory=list)
    """Positions in the side's partitioned graph."""
    remedies: list[Remedy] = field(default_factory=list)
    """The changes worth trying against it."""
    id: str = ""
    caused_by: list[str] = field(default_factory=list)
    """For a consequence, the ids of its root causes."""
    gain: Gain | None = None
    proof: Proof = ""
    """The kind of run that bore it out."""
    fragments: tuple[list[str], list[str]] | None = None
    """This side's operators and the other's, a line for each."""
    awaits: list[str] = field(default_factory=list)
    """The experiments that it depends on and that gave no result."""
    last_resort: str = ""
    """Help that changes the model's results. It is given only if a search found no fix."""

    @property
    def status(self) -> Literal["confirmed", "untested"]:
        return "confirmed" if self.proof and not self.awaits else "untested"


@dataclass
class Unexplained:
    """Operators that need an explanation, and that no cause claims."""

    side: str
    nodes: list[str]
    message: str
    node_ids: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Explanation:
    """The findings about one side, in the order in which they were made, and what none explains."""

    findings: list[Finding] = field(default_factory=list)
    unexplained: list[Unexplained] = field(default_factory=list)


@dataclass
class FixStep:
    """One rung of a fix. It was run on the real pipeline, on top of the steps before it."""

    summary: str
    flags: list[str]
    """The command-line arguments that this step adds."""
    after: Figures
    """The placement with this step and all before it."""
    rewrites: bool = False
    """Whether it changes the model, and not only settings."""
    resolves: list[str] = field(default_factory=list)
    """The ids of the findings that went away with this step."""


@dataclass
class Fix:
    """A change to the settings or the graph of one side, and what running it showed."""

    side: str
    status: FixStatus
    summary: str
    opt_level: int
    options: dict[str, Any]
    python: str | None = None
    """Source that defines `prepare(mod, params)`, which returns the module to partition."""
    after: Figures | None = None
    numerics: Numerics | None = None
    """None if the fix only changes settings."""
    flags: list[str] = field(default_factory=list)
    """The command-line arguments that apply it."""
    script: str = ""
    """`python`, followed by the lines that use it and apply the settings."""
    closes_gap: bool | None = None
    """In a diff, whether the other side is then no longer ahead anywhere."""
    steps: list[FixStep] = field(default_factory=list)
    """The largest gain first. The last one's `after` is the fix's own. Empty if it was not run."""
    before: list[str] = field(default_factory=list)
    """All the `--before` steps that it runs with, the user's own included."""
    resolves: list[str] = field(default_factory=list)
    """The ids of the findings that the re-run no longer had."""
    placed: Graph | None = field(default=None, repr=False)
    """The re-run's partitioned graph."""


@dataclass(frozen=True)
class FailedExperiment:
    """An experiment that gave no result, and so confirms and refutes nothing."""

    side: str
    experiment: str
    """What was being done, such as "comparing fragments"."""
    status: Literal["failed", "crashed", "timeout", "out-of-budget"]
    reason: str


@dataclass
class SideReport:
    """One model of a report. `name` is "left" or "right", and `label` is what the user sees."""

    name: str
    label: str
    snapshot: Snapshot
    figures: Figures
    hypotheses: Explanation = field(default_factory=Explanation, repr=False, compare=False)
    """What the graphs alone suggest. Experiments start from this."""
    fix_arguments: list[str] = field(default_factory=list, compare=False)
    """What `partdiff fix` needs to open this model as this run did. Empty if it has no file."""


@dataclass
class Report:
    """The result of `show`, and the part of a diff's result that it shares."""

    sides: list[SideReport]
    findings: list[Finding] = field(default_factory=list)
    """Root causes first, the costliest first."""
    fixes: list[Fix] = field(default_factory=list)
    """For each side, the best confirmed fix first."""
    unexplained: list[Unexplained] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failed_experiments: list[FailedExperiment] = field(default_factory=list)
    """`notes` tells of these too."""
    timings: dict[str, list[Timing]] = field(default_factory=dict)
    """By side, with --measure. `notes` tells of these too."""

    @property
    def failed(self) -> bool:
        return any(side.snapshot.status != "ok" for side in self.sides)

    @property
    def exit_code(self) -> int:
        return 2 if self.failed else 0

    @property
    def root_causes(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.role == "root"]

    def side(self, name: str) -> SideReport:
        return next(side for side in self.sides if side.name == name)


@dataclass
class AlignmentSummary:
    matched_layers: int = 0
    unmatched_left: int = 0
    unmatched_right: int = 0
    matched_by_weights: int = 0
    pairs: list[tuple[int, int]] = field(default_factory=list)
    """Every matched operator, as positions in the left and the right graph."""
    differing_left: list[int] = field(default_factory=list)
    differing_right: list[int] = field(default_factory=list)
    """The nodes that are on the host, or cut off from a neighbour, on that side alone."""


@dataclass(frozen=True)
class Difference:
    """One place in which a side lags behind the other, or merely differs from it."""

    kind: Kind
    side: str
    node_ids: tuple[int, ...] = ()
    """In that side's partitioned graph. For a split: what cuts, or else what is cut off."""
    nodes: tuple[str, ...] = ()
    """Their names in the user's own file."""


@dataclass
class Differences:
    """How the right side is placed, against the left."""

    losses: list[Difference] = field(default_factory=list)
    gains: list[Difference] = field(default_factory=list)
    """The left side's losses."""
    changes: list[Difference] = field(default_factory=list)
    """Neither worse nor better, such as an offloaded layer that only one side has."""

    @property
    def same(self) -> bool:
        return not (self.losses or self.gains or self.changes)


@dataclass
class DiffReport(Report):
    same_placement: bool | None = None
    """None when a side failed."""
    alignment: AlignmentSummary = field(default_factory=AlignmentSummary)
    differences: Differences = field(default_factory=Differences)
    """Empty when a side failed."""

    @property
    def left(self) -> SideReport:
        return self.sides[0]

    @property
    def right(self) -> SideReport:
        return self.sides[1]

    @property
    def exit_code(self) -> int:
        return 2 if self.failed else int(not self.same_placement)
