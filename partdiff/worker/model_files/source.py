"""What each reader of a model file returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Dict, List, Optional

Shape = List[Optional[int]]
"""None is a dimension that is unknown, or a batch that was left symbolic."""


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


def agree(left: Shape, right: Shape) -> bool:
    """Whether both could be the shape of one tensor."""
    return len(left) == len(right) and all(
        a is None or b is None or a == b for a, b in zip(left, right)
    )
