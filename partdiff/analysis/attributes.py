"""What differs between two matched nodes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from partdiff.snapshot import Node


@dataclass(frozen=True)
class AttributeChange:
    name: str
    left: Any
    right: Any
    """None where a side lacks the attribute."""

    def told(self, there: str) -> str:
        left, right = (
            "absent" if value is None else '""' if value == "" else value
            for value in (self.left, self.right)
        )
        return f"{self.name}: {left} here, {right} {there}"


def describe(node: Node) -> dict[str, Any]:
    """A node's attributes, with its operator and types among them."""
    return {
        **node.attrs,
        "op": node.op,
        "operands": ", ".join(str(operand.type) for operand in node.inputs),
        "result": ", ".join(map(str, node.outputs)),
    }


def attribute_changes(left: Node, right: Node) -> list[AttributeChange]:
    ours, theirs = describe(left), describe(right)
    if ours == theirs:
        return []
    from deepdiff import DeepDiff  # slow to import, and most runs never get here

    difference = DeepDiff(ours, theirs, threshold_to_diff_deeper=0)
    names = sorted(map(str, difference.affected_root_keys))
    return [AttributeChange(name, ours.get(name), theirs.get(name)) for name in names]
