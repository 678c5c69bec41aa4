"""What `catalog.fragments` asks of an open model, on either engine."""

from __future__ import annotations

from typing import List

from partdiff.catalog.fragments import CompareFragments, FindIdentities, Transplant
from partdiff.catalog.requests import TaskModel
from partdiff.snapshot.fragments import Fragment, FragmentPair
from partdiff.worker.fragments import identities
from partdiff.worker.fragments.sweep import Sweep
from partdiff.worker.transplant import transplants


class NumericTasks(TaskModel):
    def compare_fragments(self, task: CompareFragments) -> List[FragmentPair]:
        sweep = Sweep(self.program(), self.other_program(task.right.request), task.landmarks)
        return sweep.run().respelled()

    def find_identities(self, task: FindIdentities) -> List[Fragment]:
        return identities.find(self.program(), set(task.around))

    def transplant(self, task: Transplant) -> List[str]:
        own = self.program()
        better = self.other_program(task.better.request) if task.better else own
        return transplants(own, better, task.pairs, task.is_left)
