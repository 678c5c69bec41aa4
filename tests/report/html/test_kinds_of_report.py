"""One side, a failed side, dumps, and a suite."""

import dataclasses
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect
from report.html.graphs import DATA, chain, snapshot_of
from support import FIXTURES, MNIST_ONNX, MNIST_TF

import partdiff
from partdiff.gate import CheckResult, SuiteResult
from partdiff.gate.results import Verdict
from partdiff.report import suite
from partdiff.report.html import SuiteEntry, render, render_suite
from partdiff.snapshot import Failure, ModelInfo, Operand, Region, Snapshot


def test_show_has_one_graph_and_says_why_an_operator_is_on_the_host(browse, demo_report):
    page = browse(render(partdiff.show(demo_report.right.snapshot)))
    expect(page.tab.locator(".pane")).to_have_count(1)
    page.node("left", "relu_4").click()
    expect(page.inspector).to_contain_text("not after a bias add")
    page.press("ArrowRight", "ArrowDown")
    assert page.names("left", "selected") == ["conv_5"]


def test_a_failed_side_shows_its_imported_graph_and_claims_no_placement(browse):
    page = browse(render(partdiff.diff(MNIST_TF, MNIST_ONNX, backend="mrvl", fixes=False)))
    expect(page.tab.get_by_role("heading", name="No result")).to_be_visible()
    expect(page.pane("left")).to_contain_text("The graph as imported")
    assert page.names("left", "host") == []
    page.node("left", "Conv2D").click()
    assert page.selected() == (["Conv2D"], ["conv_1"])
    expect(page.inspector).to_contain_text("Not placed")


def test_a_side_that_was_never_imported_leaves_the_other_usable(browse):
    failure = Failure("import", "no such operator")
    broken = Snapshot(ModelInfo("broken", "onnx"), status="failed", failure=failure)
    page = browse(render(partdiff.diff(broken, chain(40))))
    expect(page.pane("left")).to_contain_text("There is no graph")
    page.viewport("right").press("End")
    page.press("ArrowUp", "+", "e")
    assert page.selected() == ([], ["op40"])
    page.press("ArrowLeft", "ArrowDown")
    assert "no such operator" in render(partdiff.show(broken))


def test_a_dump_does_not_pretend_to_know_the_backends_reasons(browse):
    dumps = (FIXTURES / "dumps" / f"mnist_cnn.{kind}.relay.txt" for kind in ("tf", "onnx"))
    page = browse(render(partdiff.diff(*dumps)))
    page.node("right", "relu_4").click()
    expect(page.inspector.locator(".about.host")).to_contain_text("Unknown: a dump")


def test_a_suite_lists_the_worst_first_and_each_entry_has_its_own_view(browse, demo_report):
    passed = SuiteEntry("steady", "passed", [], partdiff.show(chain(3)))
    entries = [
        passed,
        dataclasses.replace(passed, name="faster", status="improved"),
        SuiteEntry("mnist", "regressed", ["3 layers moved to the host"], demo_report),
        SuiteEntry("lost", "error", ["no such file"], None),
    ]
    page = browse(render_suite("nightly", entries))
    tab = page.tab
    names = tab.locator(".overview tbody th").all_text_contents()
    assert names == ["lost", "mnist", "faster", "steady"]
    expect(tab.get_by_role("row", name="lost")).to_contain_text("no such file")
    regressed, _, steady = tab.locator(".entry").all()
    expect(regressed.locator(".node.selected")).to_have_count(2)
    expect(steady.locator(".explorer")).to_be_hidden()
    tab.get_by_role("link", name="steady").click()
    steady.locator(".node", has_text="op2").click()
    page.press("ArrowDown")
    expect(steady.locator(".inspector")).to_contain_text("op3")
    expect(regressed.locator(".inspector")).to_contain_text("relu_2")


def test_an_empty_suite_is_a_page_too(browse):
    expect(browse(render_suite("nightly", [])).tab.locator("header")).to_contain_text("no checks")


def test_a_region_that_only_passes_a_tensor_through_is_drawn_counted_and_named(browse):
    snapshot = chain(4)
    snapshot.partitioned.regions.append(Region("relay", passes_through=[Operand(DATA, 2)]))
    report = partdiff.show(snapshot)
    result = SuiteResult([CheckResult("net", verdicts=[Verdict("budgets", report, ["too many"])])])
    texts = [partdiff.render(report, format) for format in ("text", "markdown", "html")]
    texts += [suite.render(result, format) for format in ("text", "markdown", "junit")]
    assert all("region 2 only passes a tensor through" in text for text in texts)
    page = browse(render(report))
    page.search.fill("region 2")
    assert page.in_sight("left", "returns its input")
    assert page.pane("left").locator(".frame").all_text_contents() == ["region 1", "region 2"]
    expect(page.pane("left").locator(".arrow.boundary.selected")).to_have_count(1)
    expect(page.inspector).to_contain_text("In region 2 (relay)")
    expect(page.tab.locator("[data-region='1']")).to_contain_text("through04,096")


def test_regions_that_touch_say_that_the_pipeline_does_not_merge(browse):
    snapshot = dataclasses.replace(snapshot_of([[0], [1]], [0, 1]), merges_regions=False)
    report = partdiff.show(snapshot)
    assert "does not merge regions" in partdiff.render(report)
    page = browse(render(report))
    page.node("left", "op2").click()
    expect(page.inspector).to_contain_text("It touches region 1. This pipeline does not merge")


def test_a_suite_has_its_date_and_leads_to_a_check_and_back(browse):
    entries = [SuiteEntry(f"net{n}", "passed", [], partdiff.show(chain(3))) for n in range(30)]
    tab = browse(render_suite("nightly", entries)).tab
    written = datetime.fromisoformat(tab.locator("time").get_attribute("datetime"))
    assert abs(datetime.now(UTC) - written) < timedelta(hours=1)
    tab.evaluate("location.hash = '#check-29'")
    entry = tab.locator("#check-29")
    expect(entry.locator(".figures")).to_be_in_viewport()
    entry.locator(".appendix").scroll_into_view_if_needed()
    back = entry.get_by_role("link", name="All checks")
    expect(back).to_be_in_viewport()
    back.click()
    expect(tab.get_by_role("link", name="net0")).to_be_in_viewport()
