"""What the reader is looking at stays in view, and every name leads to its place."""

import pytest
from playwright.sync_api import expect
from report.html.graphs import chain

import partdiff
from partdiff.report.html import render
from partdiff.snapshot import Failure, ModelInfo, Snapshot


@pytest.fixture(scope="module")
def long_page():
    split = chain(120, {40, 70}, name="split")
    split.partitioned.nodes[90].names = []
    report = partdiff.diff(chain(120, name="whole"), split)
    report.notes = [f"Note {number} makes the page long." for number in range(14)]
    return render(report)


@pytest.fixture
def long(browse, long_page):
    return browse(long_page)


def test_zooming_keeps_the_selection_in_view(long):
    long.press("e", "n")
    long.viewport("right").evaluate("pane => pane.scrollBy(0, 260)")
    assert long.scrolled("right") and long.in_sight("right", "op70")
    for key in "++++--0":
        long.press(key)
        assert long.in_sight("left", "op70") and long.in_sight("right", "op70")


def test_escape_leaves_the_search_and_the_keys_go_on_from_the_match(long):
    long.press("/", *"op55", "Escape")
    assert long.selected() == (["op55"], ["op55"])
    long.press("n")
    expect(long.search).to_have_value("")
    assert long.selected() == (["op70"], ["op70"])


def test_collapsing_and_expanding_keeps_the_selection(long):
    long.press("/", *"op100", "Escape", "c")
    expect(long.node("left", "op100")).to_be_hidden()
    long.press("e")
    assert long.in_sight("left", "op100")
    long.press("ArrowDown")
    assert long.selected() == (["op101"], ["op101"])


def test_without_a_selection_an_arrow_starts_from_what_is_in_view(long):
    long.press("n", "Escape", "ArrowDown")
    assert long.selected() != ([], []) and long.in_sight("left", "op70")


@pytest.mark.parametrize("width", [1366, 390])
def test_a_match_is_brought_onto_the_screen_even_from_a_fold(browse, long_page, width):
    page = browse(long_page, width=width)
    page.search.evaluate("box => box.scrollIntoView({block: 'end'})")
    page.search.click()
    page.press(*"op105")
    assert page.in_sight("left", "op105")
    expect(page.search).to_be_in_viewport()
    expect(page.node("left", "op10")).to_be_hidden()


def test_the_mouse_leaves_a_finding(long):
    told = long.tab.locator(".chosen-finding")
    for elsewhere in (
        long.node("right", "op41"),
        long.button("Leave this finding"),
        long.pane("left").locator("h3"),
    ):
        long.tab.locator(".summary .locate").first.click()
        long.node("left", "op40").click()
        expect(told).not_to_be_empty()
        elsewhere.click()
        expect(told).to_be_empty()
        assert long.names("right", "lit") == []


def test_search_finds_a_region_and_an_operator_without_a_name(long):
    long.search.fill("region 3")
    assert long.selected() == (["op71"], ["op71"])
    long.search.fill("nn.conv2d#90")
    assert long.selected() == (["op90"], [""])


def test_a_row_under_regions_leads_to_its_region(long):
    long.tab.get_by_text("Regions", exact=True).click()
    long.tab.locator(".regions tbody tr").last.locator("td").first.click()
    assert long.selected() == (["op71"], ["op71"]) and long.in_sight("right", "op71")


@pytest.mark.parametrize("name", ["op50", "nn.conv2d#50"])
def test_a_failure_leads_to_its_node(browse, name):
    graph = chain(80, range(81)).partitioned
    graph.nodes[50].names = [] if "#" in name else [name]
    failure = Failure("partition", "it broke", names=[name])
    failed = Snapshot(ModelInfo("m", "onnx"), status="failed", failure=failure, imported=graph)
    page = browse(render(partdiff.show(failed)))
    page.viewport("left").press("Home")
    page.button("Show 1 node").click()
    expect(page.pane("left").locator(".node.selected[data-node='50']")).to_be_in_viewport()


def test_a_search_without_a_match_leaves_the_reader_where_they_were(long):
    long.press("n")
    place = long.selected(), long.scrolled("left"), long.scrolled("right")
    long.press("/", *"op1-typo")  # its first letters match the top of the graph
    expect(long.tab.locator(".matches")).to_have_text("No matches")
    assert (long.selected(), long.scrolled("left"), long.scrolled("right")) == place
    long.press("Escape")
    assert long.selected() == place[0] and long.in_sight("right", "op70")


def test_after_escape_the_next_difference_is_the_next_and_a_counter_says_which(browse):
    page = browse(render(partdiff.diff(chain(120, name="whole"), chain(120, {20, 50, 80, 110}))))
    position = page.tab.locator(".position")
    page.press("n")
    before, total = map(int, position.text_content().split(" of "))
    page.press("Escape")
    expect(position).to_have_text(f"{total} in all")
    page.press("n")
    expect(position).to_have_text(f"{before + 1} of {total}")


def test_expanding_a_graph_that_is_one_fold_stays_at_its_start(browse):
    page = browse(render(partdiff.show(chain(300))))
    page.viewport("left").scroll_into_view_if_needed()
    page.button("Expand all").click()
    assert page.scrolled("left") == 0 and page.in_sight("left", "op1")
