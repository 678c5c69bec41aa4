"""Positions, for graphs that are awkward or very large. These need no browser."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report.html.graphs import chain, snapshot_of

import partdiff
from partdiff.analysis.placed import PlacedGraph
from partdiff.report.html import chunks, dot, render
from partdiff.report.html.diagram import BOX_HEIGHT, diagram_of
from partdiff.report.html.folds import find_folds
from partdiff.report.html.layout import lay_out
from partdiff.report.html.pairing import PagePairing


def diagram_for(snapshot):
    return diagram_of(PlacedGraph("left", snapshot))


def assert_sound(diagram, positions):
    for number, arrow in enumerate(diagram.arrows):
        assert positions.centres[arrow.tail][1] < positions.centres[arrow.head][1]
        assert len(positions.curves[number]) % 3 == 1
        assert (number in positions.captions) == bool(arrow.caption)
    for number, box in enumerate(diagram.boxes):
        x, y = positions.centres[number]
        assert 0 < x < positions.width and 0 < y < positions.height
        around = [r for r, (x0, y0), (x1, y1) in positions.frames if x0 < x < x1 and y0 < y < y1]
        assert around == ([] if box.region is None else [box.region])
    placed = sorted((y, x, diagram.boxes[n].width) for n, (x, y) in positions.centres.items())
    for (y0, x0, width0), (y1, x1, width1) in itertools.pairwise(placed):
        assert y1 - y0 >= BOX_HEIGHT or x1 - x0 >= (width0 + width1) / 2


@st.composite
def tangles(draw):
    numbers = range(1, draw(st.integers(1, 30)) + 1)
    producers = [draw(st.lists(st.integers(0, n - 1), min_size=1, max_size=3)) for n in numbers]
    return snapshot_of(producers, [draw(st.sampled_from([None, n // 4])) for n in numbers])


@settings(max_examples=10)
@given(tangles())
def test_arrows_run_down_and_each_box_is_in_its_own_region_only(snapshot):
    diagram = diagram_for(snapshot)
    positions, by_graphviz = lay_out(diagram)
    assert by_graphviz
    assert_sound(diagram, positions)


def test_ten_thousand_nodes_that_all_read_the_input_are_laid_out_in_small_chunks():
    numbers = range(1, 10_001)
    diagram = diagram_for(snapshot_of([[n - 1, 0] for n in numbers], [n // 500 for n in numbers]))
    assert max(len(chunk.boxes) + len(chunk.arrows) for chunk in chunks.cut(diagram)) < 500
    positions, by_graphviz = lay_out(diagram)
    assert by_graphviz
    assert_sound(diagram, positions)


@pytest.mark.parametrize(("setting", "value"), [("TIME_LIMIT", 0.0), ("_PROGRAM", "missing.py")])
def test_without_graphviz_there_is_a_column_and_the_page_says_so(monkeypatch, setting, value):
    monkeypatch.setattr(dot, setting, value)
    snapshot = chain(9, {4})
    diagram = diagram_for(snapshot)
    assert_sound(diagram, lay_out(diagram)[0])
    assert "Graphviz did not finish" in render(partdiff.show(snapshot))


def test_folds_never_hide_a_notable_node():
    diagram = diagram_for(chain(200, {50, 150}))
    notable = {20, 25, 100}
    folds = find_folds(diagram, lay_out(diagram)[0], notable, compared=False)
    assert not notable & {number for fold in folds for number in fold.boxes}
    assert [fold.text for fold in folds] == [
        "15 operators in region 1",
        "70 operators: 69 in 2 regions, 1 on the host",
        "96 operators: 95 in 2 regions, 1 on the host",
    ]


def test_a_patterns_copy_of_an_operator_has_the_partner_of_the_original():
    single = snapshot_of([[0], [1, 1]], [0, 0], "single")
    doubled = snapshot_of([[0], [0], [1, 2]], [0, 0, 0], "doubled")
    doubled.partitioned.nodes[2].copy_of = 1
    report = partdiff.diff(single, doubled)
    pairing = PagePairing(report, [PlacedGraph(side.name, side.snapshot) for side in report.sides])
    assert pairing.partners[1] == {0: 0, 1: 1, 2: 1, 3: 2}
