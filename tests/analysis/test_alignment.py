"""Alignment on generated graphs, in which each layer's true partner is known."""

import gc
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import synthetic_snapshot

from partdiff.analysis.align import align
from partdiff.analysis.align.weights import pair_by_weights
from partdiff.analysis.conclude import conclude_diff
from partdiff.snapshot import Node, ops

seeds = st.integers(0, 10_000)


def matched_names(left, right):
    pairs = align(left.partitioned, right.partitioned).pairs
    ours, theirs = left.partitioned.nodes, right.partitioned.nodes
    return [(ours[a].names, theirs[b].names) for a, b in pairs.items() if ops.is_layer(ours[a])]


@given(seeds, st.sampled_from(["distinct", "alike", "none"]))
def test_a_model_never_differs_from_itself(seed, weights):
    snapshot = synthetic_snapshot(12, seed, weights=weights, host_share=0.3)
    report = conclude_diff(snapshot, snapshot)
    assert (report.same_placement, report.findings, report.unexplained) == (True, [], [])
    assert all(left == right for left, right in report.alignment.pairs)


@given(seeds, st.sampled_from(["distinct", "alike", "none", "retrained"]))
def test_layers_find_their_partners_across_layouts_and_folding(seed, weights):
    left = synthetic_snapshot(
        12, seed, style="tf", weights=weights.replace("retrained", "distinct")
    )
    right = synthetic_snapshot(12, seed, style="onnx", weights=weights)
    pairs = matched_names(left, right)
    assert len(pairs) == sum(map(ops.is_layer, left.partitioned.nodes))
    assert all(ours == theirs for ours, theirs in pairs)
    assert conclude_diff(left, right).same_placement


@given(seeds)
def test_weights_tell_twins_apart_when_their_order_is_swapped(seed):
    left = synthetic_snapshot(8, seed)
    right = synthetic_snapshot(8, seed, swap_branches=True)
    assert all(ours == theirs for ours, theirs in matched_names(left, right))


@given(seeds)
def test_one_layer_moved_to_the_host_is_always_seen(seed):
    left, right = synthetic_snapshot(8, seed), synthetic_snapshot(8, seed, style="onnx")
    moved = random.Random(seed).choice([n for n in right.partitioned.nodes if ops.is_layer(n)])
    moved.region = None
    report = conclude_diff(left, right)
    assert report.same_placement is False
    assert [each.nodes for each in report.unexplained] == [moved.names]


@given(seeds)
def test_swapping_the_sides_mirrors_the_verdict(seed):
    left = synthetic_snapshot(8, seed, host_share=0.1)
    right = synthetic_snapshot(8, seed, style="onnx")
    forward, backward = conclude_diff(left, right), conclude_diff(right, left)
    assert forward.same_placement == backward.same_placement
    assert forward.alignment.differing_left == backward.alignment.differing_right


def test_a_deep_graph_needs_no_recursion():
    left = synthetic_snapshot(1200, 1, weights="alike", host_share=0.2)
    right = synthetic_snapshot(1200, 1, style="onnx", weights="alike")
    assert len(left.partitioned.nodes) > 5000
    report = conclude_diff(left, right)
    assert report.alignment.unmatched_left == report.alignment.unmatched_right == 0


def test_among_many_layers_only_look_alikes_are_left_over():
    rng = random.Random(0)
    prints = [[rng.random() for _ in range(24)] for _ in range(300)]
    prints[1] = [prints[0][0] + 0.004, prints[0][1] - 0.004, *prints[0][2:]]
    left = [Node(i, "nn.conv2d", [], [], fingerprint=each) for i, each in enumerate(prints)]
    right = [Node(299 - n.id, n.op, [], [], fingerprint=n.fingerprint) for n in left]
    pairs = {ours.id: theirs.id for ours, theirs in pair_by_weights(left, right)}
    assert pairs == {i: 299 - i for i in range(2, 300)}


@pytest.mark.parametrize("running", [False, True])
def test_an_analysis_leaves_the_garbage_collector_as_it_was(running):
    (gc.enable if running else gc.disable)()
    try:
        conclude_diff(synthetic_snapshot(4, 1), synthetic_snapshot(4, 1))
        assert gc.isenabled() == running
    finally:
        gc.enable()
