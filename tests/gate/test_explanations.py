"""What the gate says of a failed check, and whether its commands work."""

import copy
import re
import shlex
import shutil

import pytest
from markdown_it import MarkdownIt
from support import MNIST_ONNX, MNIST_TF
from worker.engines.relax.kit import Net

import partdiff
from partdiff import cli
from partdiff.config import Config
from partdiff.gate import CheckResult, SuiteResult
from partdiff.report import suite


def test_both_fixes_are_given_and_the_command_to_save_one_runs(project, tmp_path, monkeypatch):
    (project.folder / "exports").mkdir()
    for model in (MNIST_TF, MNIST_ONNX):
        shutil.copy(model, project.folder / "exports")
    files = {"reference": f"exports/{MNIST_TF.name}", "model": f"exports/{MNIST_ONNX.name}"}
    project.write({**files, "backend": "vitis_ai", "baseline": False})
    monkeypatch.chdir(tmp_path)
    text = suite.render(project.check(fixes=True), "text")
    assert text.index("Do this") < text.index("install PyXIR") < text.index("root cause")
    (command,) = re.findall(r"save it: partdiff (.*)", text.replace("\\\n", ""))
    assert cli.run(shlex.split(command)) == 0 and (tmp_path / "fixed.onnx").is_file()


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


@pytest.mark.parametrize("kernels", [(7, 7, 3), (3, 3, 3, 7)])
def test_a_kernel_that_grew_past_a_limit_is_blamed_on_the_rule(project, kernels):
    def export(sizes):
        net = Net((1, 4, 32, 32))
        for number, size in enumerate(sizes):  # unpadded, so that every later shape changes too
            net.add(
                "Conv", f"conv{number}", net.constant(net.random.normal(size=(4, 4, size, size)))
            )
        net.save(project.folder / "m.onnx")

    (project.folder / "npu.toml").write_text('[ops."nn.conv2d"]\nattrs.kernel_size = { max = 5 }\n')
    project.write({"model": "m.onnx", "backend": "npu.toml"})
    export((3, 3, 3))
    assert project.check(update=True).passed
    export(kernels)
    result = project.one()
    first = result.report.root_causes[0]
    assert (result.status, first.code) == ("regressed", "rejected-by-check")
    assert "kernel_size is [7, 7], needs at most 5" in first.message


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
