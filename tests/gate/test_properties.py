"""What holds for any network. Each seed is tried against a baseline and against a reference."""

import copy
import os
import random

import pytest
from random_networks import Step, as_snapshot, insert_after, random_network, random_step

import partdiff

SEEDS = range(int(os.environ.get("PARTDIFF_SEEDS", "12")))


def disguise(rng):
    return {
        "size": rng.choice([(1, 256), (1, 256), (1, 128), (4, 256), (2, 384)]),
        "weights": rng.choice([0, 1]),
        "order": rng.choice([None, rng.random()]),
        "prefix": rng.choice(["", "new/"]),
    }


def change_elsewhere(rng, steps, block):
    """Gains, and losses whose names are returned. Twins that swap places have lost nothing."""
    harmed = []
    for number in range(rng.randint(0, 3)):
        step = rng.choice([each for each in steps if each.block not in (block, -1)])
        how = rng.choice(["offload", "add", "add", "move", "remove"])
        if how == "add":
            insert_after(steps, random_step(rng, f"added{number}", step.name, step.block))
            harmed.append(f"added{number}")
        elif how == "remove" and step.host and len(step.sources) == 1 and step is not steps[-1]:
            if "strides" not in step.attrs and all(step.name not in s.sources[1:] for s in steps):
                steps.remove(step)
                for each in steps:
                    each.sources = [step.sources[0] if s == step.name else s for s in each.sources]
        else:
            step.host = how == "move"
            harmed.append(step.name)
    return harmed


def verdicts(project, old, new, waived=()):
    """Against the baseline and against the reference."""
    project.write()
    project.put(old)
    project.put(old, "ref")
    project.check(update=True)
    project.put(new)
    waiver = [{"code": "rejected-by-check", "reason": "known", "nodes": [f"*{n}"]} for n in waived]
    project.write({"reference": "ref", "waiver": waiver})
    result = project.one()
    assert all("matches nothing" in error for error in result.errors)
    return result, result.verdicts


@pytest.mark.parametrize("harm", ["move", "cut", "foreign operator"])
def test_a_loss_never_passes_whatever_comes_with_it(project, harm):
    tried = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        steps, merges = random_network(rng), harm != "move" or rng.random() < 0.7
        old = as_snapshot(steps, merges=merges)
        region = {node.names[0]: node.region for node in old.partitioned.nodes}
        victims = [
            step
            for step in steps
            if not step.host and step.op != "nn.batch_flatten"
            if harm == "move" or (step.block >= 0 and region[step.name] == region[step.sources[0]])
            if harm == "move" or step.name == f"b{step.block}"
        ]
        if not victims:
            continue
        victim = rng.choice(victims)
        waived = change_elsewhere(rng, steps, victim.block)
        victim.host, victim.cut = harm == "move", harm == "cut"
        above = next((step for step in steps if step.name == victim.sources[0]), None)
        if harm != "move" and (above is None or above.host or above.name in waived):
            continue
        if harm == "foreign operator":
            insert_after(steps, Step("foreign", "erf", [above.name], above.block, host=True))
        new = as_snapshot(steps, merges=merges, **disguise(rng))
        tried += 1
        assert [each.fails for each in verdicts(project, old, new, waived)[1]] == [True] * 2, seed
    assert tried > len(SEEDS) / 2


def test_names_order_weights_and_input_size_never_fail(project):
    for seed in SEEDS:
        rng = random.Random(seed)
        steps, merges = random_network(rng), rng.random() < 0.7
        old, new = (as_snapshot(steps, merges=merges, **looks) for looks in ({}, disguise(rng)))
        result, both = verdicts(project, old, new)
        assert (result.status, [each.findings for each in both]) == ("passed", [[], []]), seed
        assert partdiff.diff(old, new).same_placement, seed
        resized = old.partitioned.nodes[0].type != new.partitioned.nodes[0].type
        assert any("inputs differ in size" in note for note in result.notes) == resized, seed


def test_diff_and_check_agree_on_what_is_the_same(project):
    answers = set()
    for seed in SEEDS:
        rng = random.Random(seed)
        steps, merges = random_network(rng), rng.random() < 0.7
        edited = copy.deepcopy(steps)
        change_elsewhere(rng, edited, None)
        old = as_snapshot(steps, merges=merges)
        new = as_snapshot(edited, merges=merges, **disguise(rng))
        same = partdiff.diff(old, new).same_placement
        assert partdiff.diff(new, old).same_placement == same, seed
        result, both = verdicts(project, old, new)
        assert [each.report.same_placement for each in both] == [same] * 2, seed
        told = result.status != "passed" or any("placement differs" in n for n in result.notes)
        assert told != same, seed
        answers.add(same)
    assert answers == {True, False}
