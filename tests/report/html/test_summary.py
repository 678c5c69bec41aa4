"""The first screen, the appendix, and the file itself."""

import dataclasses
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
    expect(root).to_contain_text("cured by step 1")
    expect(demo.tab.locator(".plan li")).to_contain_text("1 → 4 of 4 layers")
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
        card.evaluate("card => card.open = true")
        card.get_by_role("button", name="Copy Python").click()
        expect(card.get_by_role("button", name="Copied")).to_be_visible()
        assert demo.tab.evaluate("navigator.clipboard.readText()") == fix.script


def test_copy_works_where_the_page_has_no_clipboard_api(demo, demo_report):
    demo.tab.evaluate("() => { navigator.clipboard.writeText = undefined }")
    demo.button("Copy flags").first.click()
    expect(demo.button("Copied")).to_be_visible()
    copied = demo.tab.evaluate("navigator.clipboard.readText()")
    assert copied == " ".join(demo_report.fixes[0].flags)


def test_a_copy_button_stays_under_the_pointer_after_a_click_in_the_code(demo, demo_report):
    plan = demo.tab.locator(".plan")
    plan.get_by_text("Python", exact=True).click()
    plan.locator("details pre").click()
    box = plan.get_by_role("button", name="Copy flags").bounding_box()
    demo.tab.mouse.click(box["x"] + 9, box["y"] + 9, delay=50)
    expect(plan.get_by_role("button", name="Copied")).to_be_visible()
    assert demo.tab.evaluate("navigator.clipboard.readText()") == demo_report.fixes[0].flags[0]

    other = demo.tab.locator("details.fix.confirmed")
    other.locator("summary").first.click()
    other.get_by_role("button", name="Copy command").click()
    expect(other.get_by_role("button", name="Copied")).to_be_visible()
    assert demo.tab.evaluate("navigator.clipboard.readText()").startswith("partdiff fix ")


def test_many_causes_are_a_ranked_table_beside_the_plan_on_the_first_screen(browse, demo_report):
    root = demo_report.root_causes[0]
    others = [dataclasses.replace(root, id=f"x{n}", message=root.message * 3) for n in range(4)]
    page = browse(html.render(dataclasses.replace(demo_report, findings=[root, *others])))
    rows = page.tab.locator(".ranking tbody tr")
    for part in (page.tab.locator(".plan"), *rows.all()):
        expect(part).to_be_in_viewport(ratio=1)
    assert rows.locator("th").all_text_contents() == ["1", "2", "3", "4", "5"]
    expect(rows.first).to_contain_text("cured by step 1")
    expect(rows.last).to_contain_text("3 layers")
    assert page.viewport("left").bounding_box()["y"] < 768
    rows.first.locator("summary").click()  # this opens the row, and does not leave for the graph
    expect(rows.first.get_by_text("PyXIR ReLU")).to_be_in_viewport()
    rows.last.get_by_role("button").click()
    assert page.names("right", "lit") == ["relu_2", "relu_4", "relu_6"]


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
