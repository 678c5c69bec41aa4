"""A long network opens on what differs."""

import pytest
from playwright.sync_api import expect
from report.html.graphs import chain

import partdiff
from partdiff.report.html import render


@pytest.fixture(scope="module")
def long_page():
    return render(partdiff.diff(chain(120, name="whole"), chain(120, {70}, name="split")))


@pytest.fixture
def long(browse, long_page):
    return browse(long_page)


def test_it_opens_on_the_difference_with_the_rest_folded(long):
    for side in ("left", "right"):
        assert long.in_sight(side, "op70")
        expect(long.node(side, "op30")).to_be_hidden()
        expect(long.pane(side).locator(".fold").first).to_have_text(
            "65 operators in region 1 · no difference in placement"
        )


def test_one_fold_opens_on_both_sides_and_closes_again(long):
    long.pane("left").locator(".fold").first.press("Enter")
    for side in ("left", "right"):
        expect(long.node(side, "op30")).to_be_visible()
        expect(long.node(side, "op100")).to_be_hidden()
    long.button("Expand all").click()
    expect(long.tab.locator(".fold:visible")).to_have_count(0)
    expect(long.node("right", "op100")).to_be_visible()
    long.press("c")
    expect(long.tab.locator(".fold:visible")).to_have_count(4)
    expect(long.node("left", "op30")).to_be_hidden()


def test_search_reaches_into_a_fold(long):
    long.press("/", *"op100", "Enter")
    assert long.selected() == (["op100"], ["op100"])
    assert long.in_sight("left", "op100") and long.in_sight("right", "op100")


def test_the_strip_shows_placement_and_leads_there(long):
    track = long.pane("right").locator(".track")
    whole, host = track.bounding_box(), track.locator(".host").bounding_box()
    assert (host["x"] - whole["x"]) / whole["width"] == pytest.approx(70 / 122, abs=0.02)
    assert long.pane("left").locator(".track .host").get_attribute("d") == ""
    track.click(position={"x": whole["width"] * 30.5 / 122, "y": 5})
    assert long.selected() == (["op30"], ["op30"])


def test_a_very_large_graph_is_drawn_only_near_the_viewport(browse):
    page = browse(render(partdiff.show(chain(1600))))
    page.press("e", "/", *"op1234", "Enter")
    assert page.in_sight("left", "op1234") and page.names("left", "match") == ["op1234"]
    assert page.tab.locator(".node").count() < 200
    page.viewport("left").evaluate("pane => pane.scrollTo(0, 0)")
    expect(page.node("left", "op5")).to_be_in_viewport()
