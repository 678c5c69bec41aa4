"""Whatever a model calls its nodes stays text."""

import copy
import dataclasses

import onnx
from playwright.sync_api import expect
from report.html.graphs import chain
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


def test_a_joined_name_is_short_and_its_own_in_every_format(browse):
    """As the TFLite converter writes them: each layer lists others that share its bias."""
    own = [f"m/block{number}_dw/depthwise" for number in range(1, 4)]
    joined = [
        f"m/block1_relu/Relu;{own[0]};Call/{own[0]};{own[1]};Call/{own[1]}",
        f"m/block2_relu/Relu;{own[1]};{own[0]}",
        f"m/block3_relu/Relu;{own[1]};{own[2]};{own[0]}",
    ]
    snapshot = chain(3, {1, 2, 3})
    for node, name in zip(snapshot.partitioned.nodes[1:], joined, strict=True):
        node.names, node.source_op = [name], "DEPTHWISE_CONV_2D"
    report = partdiff.show(snapshot)
    assert report.unexplained[0].nodes == own
    for format in ("text", "markdown", "json"):
        assert own[0] in partdiff.render(report, format)
        assert "Relu;" not in partdiff.render(report, format)
    page = browse(render(report))
    page.search.fill("block2_dw")
    assert page.names("left", "selected") == ["block2_dw/depthwise"]
    expect(page.tab.locator(".matches")).to_have_text("1 of 1 match")
    page.search.fill("block2_relu")
    expect(page.inspector.locator(".joined")).to_have_text(joined[1])


def test_search_finds_the_files_operator_types(browse):
    snapshot = chain(3)
    snapshot.partitioned.nodes[2].source_op = "BatchNormalization"
    page = browse(render(partdiff.show(snapshot)))
    page.search.fill("BatchNormalization")
    assert page.names("left", "selected") == ["op2"]
