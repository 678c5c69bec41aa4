"""Names for the variables of a replacement's code."""

from __future__ import annotations

import builtins
import itertools
import keyword
from typing import Set


class Variables:
    """Gives out each name once, and none that would hide something which the code uses."""

    def __init__(self, taken: Set[str]) -> None:
        self._taken = {*taken, *keyword.kwlist, *dir(builtins)}

    def new(self, wanted: str) -> str:
        numbered = (f"{wanted}_{number}" for number in itertools.count(1))
        name = next(each for each in itertools.chain([wanted], numbered) if each not in self._taken)
        self._taken.add(name)
        return name

    def for_operator(self, op: str) -> str:
        return self.new(op.rpartition(".")[2])
