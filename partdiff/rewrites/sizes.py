"""The sizes that a backend allows, as a step's argument gives them."""

from __future__ import annotations

import re
from typing import List

_RANGE = r"[1-9]\d{0,8}(\.\.([1-9]\d{0,8})?(/[1-9]\d{0,8})?)?"
SIZES = rf"{_RANGE}(\+{_RANGE})*"
"""A regular expression for such an argument."""


class Sizes:
    """Such as `1+3+5`, `1..7`, `2..` for 2 or more, and `8..64/8` for every eighth."""

    def __init__(self, text: str) -> None:
        self.ranges = []
        for first, dots, last, step in re.findall(r"(\d+)(\.\.)?(\d*)/?(\d*)", text):
            end = int(last or 2**31) if dots else int(first)
            self.ranges.append(range(int(first), end + 1, int(step or 1)))

    def __contains__(self, size: int) -> bool:
        return any(size in each for each in self.ranges)

    def has_all(self, sizes: List[int]) -> bool:
        return all(size in self for size in sizes)

    def up_to(self, most: int) -> List[int]:
        """The largest first."""
        return [size for size in range(most, 0, -1) if size in self]

    def rounded_up(self, size: int) -> int:
        """The smallest that is no less than `size`, or 0 if there is none."""
        rests = [each[max(0, -((each.start - size) // each.step)) :] for each in self.ranges]
        return min((rest[0] for rest in rests if rest), default=0)
