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
    path: str = ""
    """Where in a nested attribute these values are, such as "[2][0]"."""

    def told(self, there: str) -> str:
        left, right = (
            "absent" if value is None else '""' if value == "" else value
            for value in (self.left, self.right)
        )
        return f"{self.name}{self.path}: {left} here, {right} {there}"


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
    from deepdiff.helper import notpresent

    tree = DeepDiff(
        ours, theirs, view="tree", threshold_to_diff_deeper=0, zip_ordered_iterables=True
    )
    changes = {}
    for level in (level for levels in tree.values() for level in levels):
        name, *keys = level.path(output_format="list")
        values = ours.get(name), theirs.get(name)
        if keys and any(map(_is_nested, values)):
            left_value, right_value = (None if v is notpresent else v for v in (level.t1, level.t2))
            values = left_value, right_value
        else:  # strides and the like read best whole
            keys = []
        path = "".join(f"[{key!r}]" for key in keys)
        changes[name, path] = AttributeChange(name, *values, path)
    return [changes[key] for key in sorted(changes)]


def _is_nested(value: Any) -> bool:
    inner = value if isinstance(value, list) else []
    return isinstance(value, dict) or any(isinstance(each, (dict, list)) for each in inner)
