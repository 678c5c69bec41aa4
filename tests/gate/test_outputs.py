import copy
import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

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
    assert f"check{SHOWN}" in shown and f"at: node{SHOWN}" in shown


def test_markdown_keeps_under_the_limit_and_keeps_the_failures():
    checks = [CheckResult(f"{n}{'é' * 90}", notes=["é" * 300]) for n in range(2000)]
    checks += [CheckResult("huge", errors=["x" * 2**20]), CheckResult("last", errors=["its cause"])]
    text = suite.render(SuiteResult(checks), "markdown")
    assert 900_000 < len(text.encode()) < 2**20
    assert "| last | error |" in text and "its cause" in text and "Left out for size" in text
