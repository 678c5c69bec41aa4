import copy
import html
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import partdiff
from partdiff.gate import CheckResult, SuiteResult
from partdiff.report import suite

HOSTILE = "</script><img src=x>[/bold]a|b`\x1b[31m\x00\n# ]]>"
SHOWN = "</script><img src=x>[/bold]a|b`\\x1b[31m\\x00\\n# ]]>"


@pytest.fixture
def mixed(project, kept, folded):
    """A check of each status."""
    names = ["passed", "improved", "regressed", "error"]
    project.write(*({"name": name, "model": name} for name in names))
    for name, model in zip(names, [kept, folded, kept, kept], strict=True):
        project.put(model, name)
    project.check(update=True)
    project.put(kept, "improved")
    project.put(folded, "regressed")
    (project.folder / "error").unlink()
    return project


def test_json(mixed):
    assert mixed.cli("--format", "json") == 2
    data = json.loads(mixed.out)
    assert (data["schema"], data["passed"]) == (1, False)
    assert [check["status"] for check in data["checks"]] == [c["name"] for c in data["checks"]]
    regressed = data["checks"][2]
    assert regressed["findings"][0]["code"] == "batch-norm-folded"
    assert regressed["figures"]["layers"] == {"offloaded": 1, "total": 4}
    assert regressed["verdicts"][0]["figures"]["layers"] == {"offloaded": 4, "total": 4}


def test_one_run_writes_every_file(mixed, tmp_path):
    files = {kind: tmp_path / kind for kind in ("junit", "markdown", "html")}
    assert mixed.cli(*(f"--{kind}={path}" for kind, path in files.items())) == 2
    assert mixed.out.endswith("1 error, 1 regressed, 1 improved, 1 passed.\n")
    assert all("batch-norm-folded" in path.read_text() for path in files.values())
    tests = ElementTree.parse(files["junit"]).find("testsuite")
    assert [tests.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "1"]
    assert [case.get("name") for case in tests.findall("testcase[failure]")] == ["regressed"]
    assert [case.get("name") for case in tests.findall("testcase[error]")] == ["error"]


@pytest.mark.parametrize("target", ["partdiff.toml", "passed", "partdiff-baselines/passed.json"])
def test_a_report_never_overwrites_an_input(mixed, target):
    before = (mixed.folder / target).read_bytes()
    assert mixed.cli("--junit", mixed.folder / target) == 2
    assert (mixed.folder / target).read_bytes() == before


def test_hostile_names_stay_text(project, kept, folded):
    renamed = copy.deepcopy(folded)
    for node in renamed.partitioned.nodes:
        node.names = [f"node{HOSTILE}"]
    project.write({"name": f"check{HOSTILE}"})
    project.put(kept)
    project.check(update=True)
    project.put(renamed)
    result = project.check()
    assert result.exit_code == 1

    case = ElementTree.fromstring(suite.render(result, "junit").encode()).find(".//testcase")
    assert case.get("name") == f"check{SHOWN}"
    assert f"node{SHOWN}" in case.find("failure").text

    text = suite.render(result, "text")
    assert f"check{SHOWN}" in text and f"node{SHOWN}" in text and "\x1b" not in text

    blocks = MarkdownIt("commonmark").enable("table").parse(suite.render(result, "markdown"))
    inline = [child for block in blocks for child in block.children or ()]
    assert not [each for each in [*blocks, *inline] if "html" in each.type or "link" in each.type]
    shown = [each.content for each in inline]
    assert f"check{SHOWN}" in shown and f"node{SHOWN}" in shown


def test_markdown_keeps_under_the_limit_and_keeps_the_failures():
    checks = [CheckResult(f"{n}{'é' * 90}", notes=["é" * 300]) for n in range(2000)]
    checks += [CheckResult("huge", errors=["x" * 2**20]), CheckResult("last", errors=["its cause"])]
    text = suite.render(SuiteResult(checks), "markdown")
    assert 60_000 < len(text.encode()) <= 65_536
    assert "| last | error |" in text and "its cause" in text and "Left out for size" in text


def test_the_markdown_of_a_diff_fits_a_comment_too(kept, folded):
    report = partdiff.diff(kept, folded)
    report.findings *= 500
    text = partdiff.render(report, "markdown")
    assert len(text) <= 65_536 and "Left out for size" in text and "### Fixes" in text


def commands(log):
    """The lines that GitHub's runner would try to obey."""
    return [line for line in log.splitlines() if line.lstrip().startswith("::") or "##[" in line]


@pytest.mark.parametrize(
    "name",
    ["::error::boom", "\u3000 ::error::boom", "a ##[error]boom", "::error::boom " * 20, ":" * 300],
)
def test_no_name_becomes_a_workflow_command(kept, folded, name):
    report = partdiff.diff(kept, copy.deepcopy(folded))
    report.right.label = report.findings[0].message = report.fixes[0].summary = name
    report.findings[0].nodes = [name]
    report.fixes[0].script = report.right.snapshot.text = f"x\n{name}"
    result = SuiteResult([CheckResult(name, errors=[name, f"x\n{name}"], notes=[name])], [name])
    for format in ("text", "json", "markdown", "html"):
        assert commands(partdiff.render(report, format) + suite.render(result, format)) == []
    junit = suite.render(result, "junit")
    assert commands(junit) == []
    assert ElementTree.fromstring(junit.encode()).find(".//testcase").get("name") == name
    assert json.loads(suite.render(result, "json"))["checks"][0]["name"] == name


def test_a_check_named_as_a_workflow_command_stays_text_in_a_log(project, kept, tmp_path):
    project.write({"name": "::error::boom", "max_regions": 0})
    project.put(kept)
    program = [sys.executable, "-m", "partdiff", "check", "--config", project.config]
    log = tmp_path / "ci.log"
    log.write_text("earlier\n")
    with log.open("a") as end:
        done = subprocess.run([*program, "--markdown", "/dev/stdout"], stdout=end, stderr=end)
    text = log.read_text()
    assert done.returncode == 1 and commands(text) == []
    assert text.startswith("earlier\n## partdiff") and "\\x3a:error::boom: regressed" in text


@pytest.mark.parametrize("message", ["    indented", "  - item", "   # title", "::error::boom"])
def test_a_message_stays_a_paragraph_of_markdown(message):
    text = suite.render(SuiteResult([CheckResult("net", errors=[message])]), "markdown")
    assert f"<p>{message}</p>" in MarkdownIt("commonmark").render(text)


def test_every_format_shows_the_same_of_a_finding_and_a_fix(project):
    project.write({"backend": "vitis_ai", "options": {"pyxir": "0.3.5"}})
    project.put("conv_bias_relu.onnx")
    project.check(update=True)
    project.write({"backend": "vitis_ai"})
    result = project.check(fixes=True)
    report = result.checks[0].report
    finding, fix = report.root_causes[0], report.fixes[0]
    texts = [partdiff.render(report, format) for format in ("text", "markdown", "html")]
    texts += [suite.render(result, format) for format in ("text", "markdown", "html", "junit")]
    for text in texts:
        shown = "".join(html.unescape(re.sub(r"</?code>|[`\\]", "", text)).split())
        for part in (finding.message, fix.summary, *fix.flags, "on the model of the backend"):
            assert "".join(part.replace("`", "").split()) in shown
