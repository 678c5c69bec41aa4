"""Reads the opaque nodes that `onnx_workarounds/importing.py` puts in place of what TVM lacks."""

from __future__ import annotations

import json
from typing import Any, Dict, List, Tuple

from partdiff.worker.frontends.source import Shape

STAND_IN = "PartdiffStandIn"
"""The operator, for which each engine adds a converter."""


def described(attrs: Dict[str, Any]) -> Tuple[str, List[Tuple[Shape, str]]]:
    """The operator that was replaced, and each result's shape and type."""
    return attrs["kind"].decode(), [(shape, dtype) for shape, dtype in json.loads(attrs["results"])]


def has_unknown_sizes(node: Any) -> bool:
    if node.op_type != STAND_IN:
        return False
    _, results = described({attribute.name: attribute.s for attribute in node.attribute})
    return any(None in shape for shape, _ in results)
