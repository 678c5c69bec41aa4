"""Every kind of change. Importing a file declares its kinds."""

from benchmarks.planted.kinds import changed, held_back, respelled
from benchmarks.planted.planting import KINDS

__all__ = ["KINDS", "changed", "held_back", "respelled"]
