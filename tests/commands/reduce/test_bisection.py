from hypothesis import given
from hypothesis import strategies as st

from partdiff.experiments.bisection import BudgetSpentError, smallest


@given(st.data(), st.integers(1, 300))
def test_it_finds_exactly_the_nodes_that_are_needed(data, count):
    needed = data.draw(st.sets(st.integers(0, count - 1), max_size=4))
    assert smallest(count, needed.issubset) == (tuple(sorted(needed)), True)


def test_neighbours_in_a_large_model_take_few_trials():
    trials = []
    smallest(1000, lambda nodes: trials.append(nodes) or {700, 701, 703}.issubset(nodes))
    assert len(trials) < 30


def test_it_finds_nothing_if_it_never_holds():
    assert smallest(9, lambda nodes: False) == (None, True)


def test_the_best_so_far_is_kept_when_time_runs_out():
    held = []

    def test(nodes):
        if len(held) == 2:
            raise BudgetSpentError
        held.extend([nodes] * (50 in nodes))
        return 50 in nodes

    assert smallest(100, test) == (min(held, key=len), False)
