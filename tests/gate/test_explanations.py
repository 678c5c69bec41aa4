"""Users' names and options, as the gate's reports give them back."""

import copy
import shlex

import pytest
from markdown_it import MarkdownIt

import partdiff
from partdiff.config import Config
from partdiff.gate import CheckResult, SuiteResult
from partdiff.report import suite


def test_the_command_keeps_the_runs_options_and_their_sides():
    config = Config(
        backend="rules/npu.toml",
        options={"prune": False},
        shapes={"right:x": [1, 8], "left:y": [2]},
        dims={"tokens": 128},
        symbolic_batch=True,
    )
    start, end = (
        "--backend rules/npu.toml --option prune=false",
        "--dim tokens=128 --symbolic-batch",
    )
    assert shlex.join(config.fix_arguments("right", "b")) == f"b {start} --shape x=1,8 {end}"
    assert shlex.join(config.fix_arguments("right", "b", "a")) == (
        f"b --reference a {start} --shape left:x=1,8 --shape right:y=2 {end}"
    )


@pytest.mark.parametrize("pattern", ["m/relu_?", "*;m/shared"])
def test_a_waiver_names_a_node_by_its_short_name_or_its_whole_one(project, kept, folded, pattern):
    joined = copy.deepcopy(folded)
    for node in (*joined.imported.nodes, *joined.partitioned.nodes):
        node.names = [f"m/{name};m/shared" for name in node.names]
    waiver = {"code": "batch-norm-folded", "reason": "known", "nodes": [pattern]}
    assert project.change(kept, joined, waiver=[waiver]).status == "passed"


@pytest.mark.parametrize(
    "name", ["@name", "#12", "a|@b", "`@x`", "GH-7", "org/repo#3", "c0ffee1", ":tada:", "www.a.b"]
)
def test_whatever_github_would_link_is_code(kept, folded, name):
    report = partdiff.diff(kept, folded)
    report.right.label, report.findings[0].nodes = name, [name]
    report.findings[0].message = f"Before ({name}), `code`{name} after."
    result = SuiteResult([CheckResult(name, errors=[f"{name} failed"])], [name])
    for text in (partdiff.render(report, "markdown"), suite.render(result, "markdown")):
        blocks = MarkdownIt("commonmark").enable("table").parse(text)
        inline = [child for block in blocks for child in block.children or ()]
        bare = name.strip("`")
        assert not [each for each in inline if each.type == "text" and bare in each.content]
        assert name in [each.content for each in inline if each.type == "code_inline"]
