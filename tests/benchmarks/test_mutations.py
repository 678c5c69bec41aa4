"""One block of each kind of change. `python -m benchmarks.mutations` tries them all."""

import pytest

from benchmarks.mutations import trial
from benchmarks.mutations.blocks import BLOCKS

CHOSEN = (
    "one_weight",
    "sentinel",
    "threshold",
    "mean_over_the_batch",
    "not_a_number",
    "names_of_the_outputs",
)


def test_each_kind_of_change_is_tried():
    assert {BLOCKS[block][0] for block in CHOSEN} == {kind for kind, _ in BLOCKS.values()}


@pytest.mark.parametrize("block", CHOSEN)
def test_a_mutant_differs_and_a_respelling_does_not(block, tmp_path):
    found = trial.run(block, 0, tmp_path, with_fix=block == "sentinel")
    assert (found.is_shown, found.mutant, found.respelled) == (True, "different", "equal")
    assert found.fix != "changed"
