"""The first screen, the appendix, and the file itself."""

import os
import pickle
import subprocess
import sys

from playwright.sync_api import expect
from support import FIXTURES, ROOT

import partdiff
from partdiff.report import html

BACKGROUND = "getComputedStyle(document.body).backgroundColor"


def brightness(colour):
    return sum(map(int, colour.removeprefix("rgb(").removesuffix(")").split(","))) / 3


def test_the_first_screen_has_the_verdict_figures_cause_and_fix(demo):
    tab = demo.tab
    for part in (
        tab.get_by_role("heading", name="Placement differs"),
        tab.get_by_role("row", name="layers offloaded 4 of 4 1 of 4"),
        tab.locator(".finding.root", has_text="batch-norm-folded"),
        tab.locator(".fix.confirmed").first,
        demo.button("Copy Python").first,
    ):
        expect(part).to_be_in_viewport(ratio=1)
    assert demo.in_sight("right", "relu_2")


def test_a_cause_has_its_gain_and_its_consequences_under_it(demo):
    root = demo.tab.locator(".finding.root")
    expect(root).to_contain_text("worth 3 layers")
    following = demo.tab.locator(".finding.root ~ .follows")
    expect(following).to_have_count(2)
    following.first.locator("summary").click()
    expect(following.first.get_by_text("of batch-norm-folded")).to_be_visible()


def test_a_fix_shows_the_placement_before_and_after(demo):
    def offloaded_width(when):
        strip = demo.tab.get_by_role("img", name=f"Placement {when} the fix").first
        return sum(each.bounding_box()["width"] for each in strip.locator(".region").all())

    assert offloaded_width("after") > 2 * offloaded_width("before") > 0


def test_a_spelling_shows_both_fragments_side_by_side(browse):
    files = [FIXTURES / "fixes" / f"chunk_{age}.onnx" for age in ("old", "new")]
    page = browse(html.render(partdiff.diff(*files, backend="tensorrt")))
    ours, theirs = page.tab.locator(".finding.root .fragments pre").all()
    expect(ours).to_contain_text("strided_slice")
    expect(theirs).to_contain_text("split")
    assert ours.bounding_box()["y"] == theirs.bounding_box()["y"]


def test_copy_puts_each_confirmed_script_on_the_clipboard(demo, demo_report):
    confirmed = [fix for fix in demo_report.fixes if fix.status == "confirmed"]
    assert any("def prepare" in fix.script for fix in confirmed)
    for card, fix in zip(demo.tab.locator(".fix.confirmed").all(), confirmed, strict=True):
        if card.get_attribute("open") is None:
            card.locator("summary").click()
        card.get_by_role("button", name="Copy Python").click()
        expect(card.get_by_role("button", name="Copied")).to_be_visible()
        assert demo.tab.evaluate("navigator.clipboard.readText()") == fix.script


def test_copy_works_where_the_page_has_no_clipboard_api(demo, demo_report):
    demo.tab.evaluate("() => { navigator.clipboard.writeText = undefined }")
    demo.button("Copy flags").first.click()
    expect(demo.button("Copied")).to_be_visible()
    copied = demo.tab.evaluate("navigator.clipboard.readText()")
    assert copied == " ".join(demo_report.fixes[0].flags)


def test_the_timeline_and_the_relay_text_open_on_demand(demo, demo_report):
    step = demo.tab.locator(".passes tr.changed", has_text="ConvertLayout").first
    text = demo.tab.locator(".modules pre").last
    for title, content in (("Pass timeline", step), ("Partitioned Relay text", text)):
        expect(content).to_be_hidden()
        demo.tab.get_by_text(title).click()
        expect(content).to_be_visible()
    assert text.text_content() == demo_report.right.snapshot.text


def test_the_theme_follows_the_system_until_it_is_switched(browse, demo_page):
    page = browse(demo_page, scheme="dark")
    assert brightness(page.tab.evaluate(BACKGROUND)) < 50
    page.button("Dark theme").click()
    assert brightness(page.tab.evaluate(BACKGROUND)) > 200


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browse, demo_page):
    page = browse(demo_page.replace("<main>", "<main><script>window.ran = true</script>"))
    assert page.tab.evaluate("window.ran") is None
    assert "Content Security Policy" in page.problems.pop()


def test_another_process_writes_the_same_bytes_and_nothing_to_stderr(demo_report, demo_page):
    program = (
        "import pickle, sys; from partdiff.report import html; "
        "sys.stdout.buffer.write(html.render(pickle.load(sys.stdin.buffer)).encode())"
    )
    done = subprocess.run(
        [sys.executable, "-c", program],
        input=pickle.dumps(demo_report),
        capture_output=True,
        cwd=ROOT,
        env={**os.environ, "PYTHONHASHSEED": "7"},
    )
    assert (done.stderr, done.stdout.decode()) == (b"", demo_page)
