"""A dataflow graph with one node for each call site. Tuples and functions are opened."""

from __future__ import annotations

import enum
import math
import re
from dataclasses import dataclass, field
from typing import Any, Dict, List, Literal, Optional, Tuple

from partdiff.snapshot.limit import Limit
from partdiff.snapshot.remedies import Remedy

INPUT = "input"
"""The `op` of a node that stands for one of the model's inputs."""

EXTERNAL = "external"
"""The `op` of the one node that stands for an external function which a dump does not show."""

Evidence = Literal["observed", "modelled", "inferred", "unknown"]
Concept = Literal[
    "",
    "batch-dimension",
    "broadcast",
    "deliberate",
    "dtype",
    "dynamic-shape",
    "grouped",
    "layout",
    "no-heavy-compute",
    "not-constant",
    "padding",
    "per-channel",
    "quantised",
    "rank",
    "scalar-operand",
]


@dataclass(frozen=True)
class Tensor:
    """A tensor's type. None is a symbolic dimension; an empty dtype means the type is unknown."""

    shape: Tuple[Optional[int], ...] = ()
    dtype: str = ""

    @property
    def elements(self) -> int:
        """The number of elements, with each symbolic dimension taken as 1."""
        return math.prod(1 if size is None else size for size in self.shape)

    @property
    def nbytes(self) -> int:
        if not self.dtype:
            return 0
        bits = re.search(r"\d+", self.dtype)
        return math.ceil(self.elements * (int(bits.group()) if bits else 8) / 8)

    def __str__(self) -> str:
        if not self.dtype:
            return "unknown"
        sizes = ",".join("?" if size is None else str(size) for size in self.shape)
        return f"{self.dtype}[{sizes}]"


@dataclass(frozen=True)
class Operand:
    """Output `index` of `node`, or a constant when `node` is None."""

    type: Tensor
    node: Optional[int] = None
    index: int = 0
    value: Optional[float] = None
    """The value of a finite constant that has one element."""
    unbound: bool = False
    """A weight that is still a variable of the module."""


class Aspect(enum.Enum):
    """What about an operator a rule tested. Each value is a `RuleVerdict.subject`."""

    LAYOUT = "layout"
    KERNEL_LAYOUT = "kernel_layout"
    DTYPE = "dtype"
    SHAPE = "shape"
    AXIS = "axis"
    CONSTANT = "constant"
    PRODUCER = "producer"
    CONSUMER = "consumer"
    ARITY = "arity"
    OTHER = ""


_ASPECTS = {
    **{aspect.value: aspect for aspect in Aspect},
    **dict.fromkeys(("data_layout", "out_layout"), Aspect.LAYOUT),
    **dict.fromkeys(("axes", "pad_width"), Aspect.AXIS),
    "out_dtype": Aspect.DTYPE,
}


@dataclass
class RuleVerdict:
    """What one of the backend's rules made of one operator."""

    outcome: Literal["refused", "unmatched", "no-rule", "accepted"]
    """A check said no; a pattern did not fit; nothing covers the operator; a rule said yes."""
    evidence: Evidence
    rule: str = ""
    """The pattern, `target.*` attribute or key of a rules file."""
    reason: str = ""
    """A clause without node names, such as "data_layout is NHWC, needs NCHW"."""
    subject: str = ""
    """What was tested: an attribute's name, "dtype", "shape", "constant", "producer", ..."""
    observed: str = ""
    required: str = ""
    condition: str = ""
    """The source text of the clause that failed."""
    location: str = ""
    """File name and line of that clause."""
    values: Dict[str, str] = field(default_factory=dict)
    """What the clause's expressions evaluated to."""
    covers: List[int] = field(default_factory=list)
    """The nodes that the pattern matched, as far as it got."""
    stopped_at: Optional[int] = None
    """The neighbour that did not suit the rule."""
    remedies: List[Remedy] = field(default_factory=list)
    """The changes worth trying against this verdict."""
    choices: List[str] = field(default_factory=list)
    """The values that would have passed, if the rule lists them. `required` is for people."""
    symbolic: bool = False
    """The value that was tested has a symbolic dimension."""
    help: str = ""
    """An imperative clause for the model's owner, without a full stop. Empty if none is known."""
    concept: Concept = ""
    """What `reason` is about, where it is one of the well-known obstacles."""
    limit: Optional[Limit] = field(default=None, compare=False, metadata={"stored": False})
    """`required` as data. Only the worker that ran the check has it."""

    @property
    def aspect(self) -> Aspect:
        return _ASPECTS.get(self.subject, Aspect.OTHER)


@dataclass
class Node:
    id: int
    """The position in `Graph.nodes`. Producers come before consumers."""
    op: str
    inputs: List[Operand] = field(default_factory=list)
    outputs: List[Tensor] = field(default_factory=list)
    attrs: Dict[str, Any] = field(default_factory=dict)
    names: List[str] = field(default_factory=list)
    """What the user's own file calls this node."""
    source_op: str = ""
    """The operator of that file which it came from, such as "Gemm"."""
    fingerprint: List[float] = field(default_factory=list)
    region: Optional[int] = None
    """An index into `Graph.regions`; None on the host."""
    composite: str = ""
    """The name of the pattern that holds this node."""
    composite_id: Optional[int] = None
    """Shared by the nodes of one call to a composite function."""
    copy_of: Optional[int] = None
    """The node that this one duplicates, when two overlapping patterns each took a copy."""
    origin: Optional[int] = None
    """The node of the imported graph that became this one."""
    added_by: str = ""
    """The pass that made this node, when it has no origin."""
    after_partition: bool = False
    """Added when the regions were already drawn, so the backend never judged it."""
    judged_as: Optional[int] = None
    """Its number among the calls that the backend judged. Runs with one set of settings agree."""
    attempts: List[RuleVerdict] = field(default_factory=list)
    further: List[RuleVerdict] = field(default_factory=list)
    """What else the rules in `attempts` would refuse, once the first obstacle is gone."""

    @property
    def type(self) -> Tensor:
        return self.outputs[0] if self.outputs else Tensor()

    @property
    def layout(self) -> str:
        return str(self.attrs.get("data_layout") or self.attrs.get("layout") or "")

    @property
    def producers(self) -> List[int]:
        return [operand.node for operand in self.inputs if operand.node is not None]

    @property
    def label(self) -> str:
        return self.names[0] if self.names else f"{self.op}#{self.id}"


@dataclass
class Region:
    """One call to a function that an external compiler owns."""

    name: str
    compiler: str = ""
    takes_tuple: bool = False
    returns_tuple: bool = False
    passes_through: List[Operand] = field(default_factory=list)
    """For a region without operators, the activations that it takes and gives back."""


@dataclass
class Graph:
    """Nodes are in depth-first post-order from the outputs, operands left to right.

    That order depends on the dataflow alone, not on names or on the order in a file.
    """

    nodes: List[Node] = field(default_factory=list)
    outputs: List[Operand] = field(default_factory=list)
    regions: List[Region] = field(default_factory=list)

    def consumers(self) -> List[List[int]]:
        """For each node, the nodes that read it, each once."""
        readers: List[List[int]] = [[] for _ in self.nodes]
        for node in self.nodes:
            for producer in dict.fromkeys(node.producers):
                readers[producer].append(node.id)
        return readers
