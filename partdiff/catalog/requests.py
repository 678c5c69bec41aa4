"""What the parent and a worker say to each other: one JSON object on each line.

A worker is three nested processes. The first imports TVM. On `open` it forks a second, which
imports one model and answers until `close`. That one forks a third for each `partition` or
`compare`, so no pipeline sees what another did to the module or to TVM's global state.

Each request is answered by events that end with `done`, or with `exit` if the process that
served it is gone.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Dict, List

from partdiff.snapshot import Settings


@dataclass
class ModelRequest:
    """Which model to import, and how."""

    path: str
    format: str
    shapes: Dict[str, List[int]] = field(default_factory=dict)
    outputs: List[str] = field(default_factory=list)
    symbolic_batch: bool = False
    stand_in: bool = False
    """Make each operator that the importer lacks an opaque node, and go on."""
    plugins: List[str] = field(default_factory=list)
    stock: bool = False
    """Use none of the speed-ups."""
    stored_import: str = ""
    """A file in which the imported module may be kept for later processes; empty for none."""


@dataclass
class PipelineRequest:
    settings: Settings
    rules: Dict[str, Any] = field(default_factory=dict)
    """The checked content of the rules file, if the backend is one."""
