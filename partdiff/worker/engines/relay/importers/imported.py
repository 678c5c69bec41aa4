"""What every importer returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Dict


@dataclass
class ImportedRelay:
    module: Any
    params: Dict[str, Any]
    source_ops: Dict[str, str]
    """The operator type of each node in the user's file, by the name that its span carries."""
