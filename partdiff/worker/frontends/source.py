"""What each reader of a model file returns, and the caveats that all formats share."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field
from typing import Any, Dict, List, Optional, Sequence, Tuple

from partdiff.worker.frontends.names import listed
from partdiff.worker.process.journal import Journal

Shape = List[Optional[int]]
"""None is a dimension that is unknown, or a batch that was left symbolic."""
_SHOWN = 3


@dataclass
class Source:
    model: Any
    """An ONNX ModelProto, a frozen GraphDef or the bytes of a TFLite model."""
    inputs: Dict[str, Shape]
    outputs: List[str]
    ops: Dict[str, str]
    """Each node's operator, by its name in the user's file."""
    shapes: Dict[str, Shape] = field(default_factory=dict)
    """What the file or its framework says of each node's first result, by the same names."""
    output_shapes: List[Optional[Shape]] = field(default_factory=list)
    """The same for each of `outputs`."""
    renamed: Dict[str, str] = field(default_factory=dict)
    """The user's name for each node that an importer will know by another."""


def spell(shape: Shape) -> str:
    return ",".join("?" if size is None else str(size) for size in shape)


def spell_option(name: str, shape: Optional[Shape]) -> str:
    """The --shape for a tensor, with a letter for each size that the user has to fill in."""
    sizes = (str(size or f"D{axis}") for axis, size in enumerate(shape or ()))
    return f"--shape {shlex.quote(name)}={'D0,D1,...' if shape is None else ','.join(sizes)}"


def agree(left: Shape, right: Shape) -> bool:
    """Whether both could be the shape of one tensor."""
    return len(left) == len(right) and all(
        a is None or b is None or a == b for a, b in zip(left, right)
    )


def mention_mismatches(found: Sequence[Tuple[str, Shape, Shape]], journal: Journal) -> None:
    """Each is a name, its shape in TVM, and its shape in the model."""
    said = [f"'{n}' is [{spell(a)}] in TVM but [{spell(b)}] in the model" for n, a, b in found]
    if said:
        rest = f", and {len(said) - _SHOWN} more differ" if len(said) > _SHOWN else ""
        journal.caveat(
            "The imported graph does not have the model's own shapes, so this report may "
            f"not describe the model: {'; '.join(said[:_SHOWN])}{rest}."
        )


def mention_unknown_sizes(names: Sequence[str], journal: Journal) -> None:
    if names:
        journal.caveat(
            f"TVM does not know the size of the results of {listed(names)}. Each unknown dimension "
            "counts as 1, so the bytes and MACs in this report may be far too low."
        )


def mention_stand_ins(names: Sequence[str], journal: Journal) -> None:
    """For the nodes that --stand-in made opaque."""
    for name in names:
        journal.stood_in(name)
    if names:
        journal.caveat(
            f"TVM cannot compile this model: its importer fails on {listed(names)}. An opaque "
            "node on the host stands in for each, and computes nothing."
        )
