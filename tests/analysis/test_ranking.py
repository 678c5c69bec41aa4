"""The order of a report's findings."""

from dataclasses import replace

from support import MNIST_ONNX, MNIST_TF

import partdiff
from partdiff.analysis.placed import PlacedGraph
from partdiff.analysis.ranking import ranked
from partdiff.analysis.results import Gain


def test_the_worse_sides_causes_come_first_and_then_the_largest_gain():
    better, worse = (partdiff.take_snapshot(m, backend="vitis_ai") for m in (MNIST_TF, MNIST_ONNX))
    (root,) = partdiff.diff(better, worse, fixes=False).root_causes
    given = [("left", 9), ("right", 1), ("right", 2)]
    findings = [
        replace(root, id=f"x{macs}", side=side, node_ids=[], gain=Gain(0, macs, 0, 0))
        for side, macs in given
    ]
    ordered = ranked(findings, [PlacedGraph("left", better), PlacedGraph("right", worse)])
    assert [(each.side, each.gain.macs) for each in ordered] == given[::-1]
