"""The tasks that decide whether two things compute the same."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, List, Optional

from partdiff.catalog.requests import SecondModel, Task
from partdiff.snapshot.fragments import Fragment, FragmentPair, Landmarks


@dataclass
class CompareFragments(Task[List[FragmentPair]]):
    right: SecondModel
    landmarks: Landmarks

    def run(self, model: Any) -> List[FragmentPair]:
        return model.compare_fragments(self)


@dataclass
class FindIdentities(Task[List[Fragment]]):
    around: List[int]

    def run(self, model: Any) -> List[Fragment]:
        return model.find_identities(self)


@dataclass
class Transplant(Task[List[str]]):
    """For each pair, the replacement that gives this model the better one's fragment, or ""."""

    pairs: List[FragmentPair]
    is_left: bool = True
    better: Optional[SecondModel] = None
    """None if both fragments are this model's."""

    def run(self, model: Any) -> List[str]:
        return model.transplant(self)
