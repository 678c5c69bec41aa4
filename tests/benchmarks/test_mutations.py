"""One seed of the mutation benchmark."""

import pytest

from benchmarks.mutations import trial
from benchmarks.mutations.blocks import BLOCKS

WITH_FIX = ("epsilon_of_a_layer_norm", "not_a_number", "sentinel")


@pytest.mark.parametrize("block", BLOCKS)
def test_a_mutant_differs_and_a_respelling_does_not(block, tmp_path):
    found = trial.run(block, 0, tmp_path, with_fix=block in WITH_FIX)
    assert (found.is_shown, found.mutant, found.respelled) == (True, "different", "equal")
    assert found.fix != "changed"
