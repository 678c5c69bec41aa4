"""What `catalog.fragments` asks of an open model, on either engine."""

from __future__ import annotations

from typing import List

from partdiff.catalog.fragments import CompareFragments, FindIdentities
from partdiff.catalog.requests import TaskModel
from partdiff.snapshot.fragments import Fragment, FragmentPair
from partdiff.worker.fragments import identities
from partdiff.worker.fragments.sweep import Sweep


class NumericTasks(TaskModel):
    def compare_fragments(self, task: CompareFragments) -> List[FragmentPair]:
        sweep = Sweep(self.program(), self.other_program(task.right.request), task.landmarks)
        return sweep.run().respelled()

    def find_identities(self, task: FindIdentities) -> List[Fragment]:
        return identities.find(self.program(), set(task.around))
