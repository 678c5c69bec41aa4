"""One clause of a check that failed, before it is put into words."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Dict, List, Optional

from partdiff.snapshot.limit import Limit
from partdiff.worker.checks.operands import PAIRS
from partdiff.worker.checks.quantities import Quantity


@dataclass
class FailedCondition:
    condition: str = ""
    location: str = ""
    tested: Quantity = field(default_factory=Quantity)
    observed: str = ""
    required: str = ""
    choices: List[str] = field(default_factory=list)
    limit: Optional[Limit] = None
    """What the clause allows, if that is a set of whole numbers."""
    values: Dict[str, str] = field(default_factory=dict)
    symbolic: bool = False
    other: Quantity = field(default_factory=Quantity)
    """What the tested value was compared with."""
    alternatives: List[FailedCondition] = field(default_factory=list)
    """Clauses of which one had to pass."""
    incidental: bool = False
    """It only guards the clauses beside it."""

    @property
    def is_understood(self) -> bool:
        if self.alternatives:
            return any(part.is_understood for part in self.alternatives)
        if self.tested.kind in ("unknown", "named", "list", "test"):
            opaque = re.match("an? [A-Z]", self.observed) and not self.tests_constant
            return bool(self.tested.name) and not opaque
        if self.tested.kind == self.other.kind == "operand":
            return {self.tested.owner.name, self.other.owner.name} in map(set, PAIRS)
        if self.tested.kind == "operand":
            return self.tests_constant or self.required == "no Var"
        return self.tested.kind != "attributes"

    @property
    def tests_constant(self) -> bool:
        return self.required.endswith(("Constant", "Const"))
