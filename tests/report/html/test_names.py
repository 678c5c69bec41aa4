"""Whatever a model calls its nodes stays text."""

import copy
import dataclasses

import onnx
from playwright.sync_api import expect
from support import MNIST_ONNX

import partdiff
from partdiff.report.html import SuiteEntry, render, render_suite

SHOWN_AS = {
    "</script><img src=x>": "</script><img src=x>",
    "<!--<script>": "<!--<script>",
    "[/bold] a|b {{7*7}}": "[/bold] a|b {{7*7}}",
    '"]; a -> b \\N\\l &amp;': '"]; a -> b \\N\\l &amp;',
    "bell\x07\x1b[2J\nline\u202e": "bell\\x07\\x1b[2J\\nline\\u202e",
    "__proto__": "__proto__",
    "卷积 é": "卷积 é",
}
MARKUP = "</script></title></pre>\"'><img src=x>\x1b\udc80"
KEYWORDS = {
    "status",
    "role",
    "side",
    "evidence",
    "outcome",
    "dtype",
    "proof",
    "id",
    "caused_by",
    "engine",
}


def test_a_models_own_names_stay_text(browse, tmp_path):
    model = onnx.load(MNIST_ONNX)
    for node, name in zip(model.graph.node[1:], SHOWN_AS, strict=False):
        node.name = name
    onnx.save(model, tmp_path / "odd.onnx")
    page = browse(render(partdiff.show(tmp_path / "odd.onnx", backend="vitis_ai", fixes=False)))
    for shown in SHOWN_AS.values():
        page.search.fill(shown)
        assert page.names("left", "selected") == [shown]
        expect(page.inspector.locator(".names")).to_contain_text(shown)
    expect(page.tab.locator(".finding.root").first).to_contain_text("<!--<script>")
    assert page.tab.locator("img").count() == 0


def with_markup(value):
    """Every free text of a report, with markup after it."""
    if isinstance(value, str):
        return value if value in ("left", "right", "input") else value + MARKUP
    if isinstance(value, list):
        return [with_markup(item) for item in value]
    if isinstance(value, dict):
        return {with_markup(key): with_markup(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        free = {name: item for name, item in vars(value).items() if name not in KEYWORDS}
        return dataclasses.replace(value, **{n: with_markup(item) for n, item in free.items()})
    return copy.copy(value)


def test_no_text_of_a_report_or_a_suite_becomes_markup(browse, demo_report):
    entry = SuiteEntry(MARKUP, "regressed", [MARKUP], with_markup(demo_report))
    written = render_suite(MARKUP, [entry])
    assert "<img" not in written and "\x1b" not in written
    page = browse(written)
    page.tab.locator(".finding.root").get_by_role("button").click()
    expect(page.inspector).to_contain_text("relu_2</script></title></pre>")
    assert page.tab.title().startswith("</script></title>")
    assert page.tab.locator("img").count() == 0
