"""Keeps a rebuilt network's made-up constants from being taken for a difference."""

from __future__ import annotations

from dataclasses import replace
from typing import List

from partdiff.errors import PartdiffError
from partdiff.protocol.numerics import CompareFragments, VerifyImport, VerifyPair
from partdiff.protocol.requests import ModelRequest
from partdiff.snapshot.fragments import Fragment, FragmentPair
from partdiff.snapshot.verification import Verification
from partdiff.worker.engines.open_model import OpenModel
from partdiff.worker.numerics import spelling
from partdiff.worker.numerics.imports.sweep import Sweep
from partdiff.worker.numerics.program import Program

UNKNOWN_SCALAR = 0.6171875
"""Stands for each float whose value is not recorded. It is exact in every float type."""


class SeededWeights(OpenModel):
    def compare_fragments(self, task: CompareFragments) -> List[FragmentPair]:
        if not _any_rebuilt(self._request, task.right.request):
            return super().compare_fragments(task)
        left, right = self.program(), self.other_program(task.right.request)
        return [
            replace(pair, status="not-run", error=None, reason="their weights are seeded")
            if pair.status == "different"
            and (_may_be_seeded(left, pair.left) or _may_be_seeded(right, pair.right))
            else pair
            for pair in Sweep(left, right, task.landmarks).run().respelled()
        ]

    def verify_pair(self, task: VerifyPair) -> Verification:
        _require_own_weights(self._request, task.right.request)
        return super().verify_pair(task)

    def verify_import(self, task: VerifyImport) -> Verification:
        _require_own_weights(self._request)
        return super().verify_import(task)


def _any_rebuilt(*requests: ModelRequest) -> bool:
    return any(request.format == "rebuilt" for request in requests)


def _require_own_weights(*requests: ModelRequest) -> None:
    if _any_rebuilt(*requests):
        raise PartdiffError(
            "--rerun makes up the weights, so there is nothing to verify. "
            "Give verify the model's own file."
        )


def _may_be_seeded(program: Program, fragment: Fragment) -> bool:
    nodes = spelling.nodes_of(program, fragment)
    arrays = (array for node in nodes for array in spelling.constants(program, node))
    return any(a is not None and (a.size != 1 or a.item() == UNKNOWN_SCALAR) for a in arrays)
