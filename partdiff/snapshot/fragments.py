"""The few operators between two points at which two graphs hold the same tensor."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Container, Iterable, List, Literal, Optional, Tuple

from partdiff.snapshot.graph import Operand


@dataclass(frozen=True)
class Port:
    """Output `index` of `node`."""

    node: int
    index: int = 0


def ports(operands: Iterable[Operand], static: Container[int]) -> List[Port]:
    """Those of the operands that depend on an input."""
    return [Port(o.node, o.index) for o in operands if o.node is not None and o.node not in static]


def bare_input(name: str) -> str:
    """An input's name without what TensorFlow's exporters add to it."""
    return re.sub(r"^serving_default_|:0$", "", name)


@dataclass(frozen=True)
class Fragment:
    """A part of a graph that computes one tensor. Without nodes, that is one of its inputs."""

    inputs: Tuple[Port, ...]
    output: Port
    nodes: Tuple[int, ...] = ()
    """In the graph's order. Those that depend on no input are left out."""


@dataclass(frozen=True)
class FragmentPair:
    """Two fragments whose inputs correspond one by one, and what running them showed."""

    left: Fragment
    right: Fragment
    status: Literal["equal", "different", "not-run"] = "not-run"
    error: Optional[float] = None
    """The largest difference, over the result's largest magnitude."""
    reason: str = ""
    """Why they were not run, or how their results' types differ."""
    input_axes: Tuple[Tuple[int, ...], ...] = ()
    output_axes: Tuple[int, ...] = ()
    """The left tensor, transposed by these axes if there are any and reshaped, is the right one."""
    own_weights: bool = True
    """False if the weights differ, as after retraining, and both were run with the left's."""
    gap: Optional[float] = None
    """The largest absolute difference: on inputs of scale 1, or on those that told them apart."""
    witness: str = ""
    """The input that tells them apart, as a clause such as "`x` is 128"."""
    is_uncovered: bool = False
    """They were run and agreed, but the inputs did not reach all that they can do."""
    cures_overflow: bool = False
    """They are equal, except that one gives NaN or infinity where its exponential overflows."""

    def contains(self, other: FragmentPair) -> bool:
        """Whether the other pair's operators lie within this one, on both sides."""
        sides = (other.left, self.left), (other.right, self.right)
        return all(set(part.nodes) <= set(whole.nodes) for part, whole in sides)


@dataclass(frozen=True)
class Counterparts:
    left: Port
    right: Port


@dataclass
class Landmarks:
    """Where the alignment expects two graphs to hold the same tensor. Runs decide if they do."""

    inputs: List[Counterparts]
    operands: List[Counterparts]
    """What matched layers read, in the left graph's order."""
    outputs: List[Counterparts]
    retrained: List[int]
    """The left layers whose partner has other weights."""
