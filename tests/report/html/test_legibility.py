"""Paper, a phone, long names, large numbers, and a suite's verdict."""

import copy
import json
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect
from report.html.graphs import chain

import partdiff
from partdiff.analysis.results import Fix
from partdiff.analysis.wording.english import size
from partdiff.gate import SuiteResult
from partdiff.report import suite
from partdiff.report.html import render
from partdiff.snapshot import Operand, RuleVerdict, Tensor

STEM = "exports/efficientnet_lite4_imagenet_finetuned_on_defects_2031_batch1"
SCRIPT = "\n".join([*(f"line_{n} = {n}" for n in range(30)), f"wide = {'1 + ' * 60}last_term"])
BROKEN_WORDS = """() => [...document.querySelectorAll('thead th, h1, h2, h3')].flatMap(heading => {
  const texts = document.createTreeWalker(heading, NodeFilter.SHOW_TEXT), broken = [];
  while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/[A-Za-z]+/g)) {
    const range = new Range();
    range.setStart(texts.currentNode, word.index);
    range.setEnd(texts.currentNode, word.index + word[0].length);
    if (range.getClientRects().length > 1) broken.push(word[0]);
  }
  return broken;
})"""


@pytest.fixture(scope="module")
def report():
    found = partdiff.diff(chain(60, name=f"{STEM}_a.onnx"), chain(60, {30}, f"{STEM}_b.onnx"))
    found.fixes = [Fix("right", "untested", "change it", 3, {}, script=SCRIPT)]
    return found


@pytest.fixture(scope="module")
def page(report):
    return render(report)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """A broken budget, a waiver, a regression and an unused baseline."""
    folder = tmp_path_factory.mktemp("suite")
    config = folder / "partdiff.toml"
    check = '[[check]]\nname = "{0}"\nmodel = "m"\n'.format
    config.write_text(check("excused") + check("worse"))
    partdiff.save_snapshot(chain(6), folder / "m")
    partdiff.check(config, update=True)
    split = chain(6, {3})
    split.partitioned.nodes[3].attempts = [RuleVerdict("no-rule", "observed")]
    partdiff.save_snapshot(split, folder / "m")
    code = partdiff.diff(chain(6), split).root_causes[0].code
    waiver = f'[[check.waiver]]\ncode = "{code}"\nreason = "known"\n'
    config.write_text(check("excused") + waiver + check("worse"))
    checks = partdiff.check(config, fixes=False).checks
    config.write_text(check("budget") + "max_regions = 1\nbaseline = false\n" + check("worse"))
    last = partdiff.check(config, fixes=False)
    return SuiteResult([*checks, last.checks[0]], last.notes)


def open_everything(tab):
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")


def test_a_suite_says_what_the_terminal_says(browse, result):
    tab = browse(suite.render(result, "html")).tab
    verdict = suite.render(result, "text").splitlines()[-1]
    assert verdict == "Gate failed: 2 regressed, 1 passed."
    expect(tab.locator("header")).to_have_text(re.compile(r"Gate failed\s+2 regressed, 1 passed."))
    expect(tab.locator("main > .remark")).to_contain_text("excused.json")
    badges = [badge.split()[1] for badge in tab.locator(".overview .badge").all_text_contents()]
    assert badges == ["regressed", "regressed", "waived"]
    open_everything(tab)
    shown = tab.locator("main").inner_text()
    assert all(m.replace("`", "") in shown for check in result.checks for m in check.messages)
    assert "Partitioned\n" not in shown


def test_backticks_mark_code(browse, result):
    main = browse(suite.render(result, "html")).tab.locator("main")
    expect(main.locator(".overview code").first).to_have_text("partdiff check --update")
    assert "`" not in main.inner_text()
    assert " `partdiff check --update`" in suite.render(result, "markdown")


def test_a_baselines_region_is_named_once(browse, result):
    page = browse(render(result.checks[1].report))
    page.search.fill("region 1")
    expect(page.inspector.locator(".where").first).to_have_text("In region 1")


@pytest.mark.parametrize("width", [1366, 390])
def test_nothing_overflows_and_no_heading_breaks_inside_a_word(browse, page, result, width):
    for written in (page, suite.render(result, "html")):
        tab = browse(written, width=width).tab
        open_everything(tab)
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.evaluate(BROKEN_WORDS) == []
    assert tab.locator(".overview .message").first.bounding_box()["width"] > 300


def test_on_a_phone_show_lands_on_the_side_of_the_finding(browse, page):
    phone = browse(page, width=390)
    phone.tab.locator(".summary .locate").first.click()
    assert phone.in_sight("right", "op30")


def test_long_titles_show_where_they_differ_and_the_graphs_stay_level(browse, report):
    uneven = copy.deepcopy(report)
    uneven.left.label = f"{STEM}/{STEM}_a.onnx"
    page = browse(render(uneven))
    for side in uneven.sides:
        title = page.pane(side.name).locator("h3")
        expect(title).to_have_text(side.label)
        assert title.evaluate("title => title.scrollWidth <= title.clientWidth")
    assert page.viewport("left").bounding_box()["y"] == page.viewport("right").bounding_box()["y"]


def test_the_theme_is_remembered(browse, page):
    shown = browse(page)
    shown.button("Dark theme").click()
    shown.tab.reload()
    expect(shown.button("Dark theme")).to_have_attribute("aria-pressed", "true")


def test_paper_has_dark_ink_and_nothing_cut(browse, page):
    shown = browse(page, scheme="dark")
    shown.button("Dark theme").dblclick()
    shown.tab.emulate_media(media="print")
    shown.tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(shown.tab.locator("body")).to_have_css("color", "rgb(27, 34, 48)")
    code = shown.tab.locator(".fix pre")
    assert code.evaluate("e => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight")
    drawn = set(shown.pane("left").locator(".paper .name").all_text_contents())
    assert drawn >= {f"op{number}" for number in range(1, 61)}
    graph = shown.pane("right").locator(".paper").bounding_box()
    assert graph["y"] + graph["height"] <= shown.tab.locator(".appendix").bounding_box()["y"]


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler's pdftotext")
def test_a_pdf_has_all_the_text_and_printing_leaves_the_page_as_it_was(browse, page):
    shown = browse(page)
    before = shown.scrolled("right"), shown.tab.locator("details[open]").count()
    done = subprocess.run(["pdftotext", "-", "-"], input=shown.tab.pdf(), capture_output=True)
    words = done.stdout.decode().split()
    assert {"line_29", "last_term", "op15", "op60", "optimisation"} <= set(words)
    assert (shown.scrolled("right"), shown.tab.locator("details[open]").count()) == before


@pytest.mark.parametrize(
    ("number", "shown"),
    [
        (999_999, "999,999 bytes"),
        (10**6, "1.0 MB"),
        (999_960_000, "1.00 GB"),
        (7 * 10**9, "7.00 GB"),
    ],
)
def test_sizes(number, shown):
    assert size(number) == shown


def with_input_of(elements):
    snapshot = chain(2)
    snapshot.partitioned.nodes[1].inputs[0] = Operand(Tensor((1, elements, 1, 1), "int8"), 0)
    return snapshot


def test_large_byte_counts_are_readable_unless_rounding_would_hide_a_difference():
    large = partdiff.show(with_input_of(123_456_789))
    for format in ("text", "markdown", "html"):
        text = partdiff.render(large, format).replace("\\", "")
        assert "123.5 MB" in text and "123,4" not in text
    assert json.loads(partdiff.render(large, "json"))["boundary_bytes"] == 123_458_837
    close = partdiff.diff(with_input_of(123_456_789), with_input_of(123_456_790))
    assert "123,458,837  123,458,838" in partdiff.render(close)
