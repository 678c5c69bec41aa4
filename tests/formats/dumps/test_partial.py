"""Pastes that are cut short or lack lines are read as far as they go, and never pass for whole."""

import json
import re

import pytest
from formats.dumps.dump_support import ONNX_DUMP, TF_DUMP, as_forum_post, graph_of, read

import partdiff
from partdiff.errors import PartdiffError
from partdiff.snapshot import INPUT

TF, ONNX = TF_DUMP.read_text(), ONNX_DUMP.read_text()
EXPRESSION = """\
free_var %x: Tensor[(1, 8), float32];
%0 = nn.relu(%x) /* ty=Tensor[(1, 8), float32] */;
@tvmgen_default_dnnl_main_0(%0) /* ty=Tensor[(1, 8), float32] */
"""


def placed(graph):
    """Each operator, with whether it is offloaded."""
    return [(n.op, str(n.type), n.region is not None) for n in graph.nodes if n.op != INPUT]


def is_part_of(part, whole):
    left = [(op, offloaded) for op, _, offloaded in placed(whole)]
    for op, _, offloaded in placed(part):
        if op != "external":
            if (op, offloaded) not in left:
                return False
            left.remove((op, offloaded))
    return True


@pytest.mark.parametrize("text", [TF, ONNX, as_forum_post(ONNX)], ids=["tf", "onnx", "forum"])
def test_a_cut_anywhere_is_partial_and_misplaces_nothing(text):
    whole, counts = graph_of(text), []
    for end in range(text.index(";") + 1, text.rindex("}"), 41):
        snapshot = read(text[:end])
        assert snapshot.partial and "The dump is partial" in snapshot.caveats[0]
        assert is_part_of(snapshot.partitioned, whole)
        counts.append(len(placed(snapshot.partitioned)))
    assert counts[-1] >= len(placed(whole)) - 1


@pytest.mark.parametrize("filler", ["", "...\n", "  [\u2026] 3 lines omitted\n", "// snip\n"])
@pytest.mark.parametrize("text", [TF, ONNX], ids=["tf", "onnx"])
def test_lines_left_out_anywhere(text, filler):
    lines, whole = text.splitlines(keepends=True), graph_of(text)
    for at, line in enumerate(lines):
        for count in (1, 4) if re.match(r"  \S", line) else ():
            snapshot = read("".join([*lines[:at], filler, *lines[at + count :]]))
            assert snapshot.partial
            assert is_part_of(snapshot.partitioned, whole), (at, count)
            if count == 1:
                assert len(placed(snapshot.partitioned)) >= len(placed(whole)) - 1


def test_a_paste_that_starts_inside_main():
    snapshot = read(ONNX[ONNX.index("  %1 = ") :])
    assert "outside any function" in snapshot.partial
    assert len(placed(snapshot.partitioned)) == len(placed(graph_of(ONNX))) - 1
    assert is_part_of(snapshot.partitioned, graph_of(ONNX))


@pytest.mark.parametrize("prefix", ["[10:02:11] src/relay/ir.cc:41: ", "INFO:root:", "module is "])
def test_an_expression_behind_a_log_prefix(prefix):
    each_line = "".join(
        prefix.replace("11", f"1{n}") + s for n, s in enumerate(EXPRESSION.splitlines(True))
    )
    for text in (prefix + EXPRESSION, f"starting\n{each_line}"):
        snapshot = read(text)
        assert snapshot.partitioned == graph_of(EXPRESSION)
        assert "an expression" in snapshot.partial


def test_a_log_prefix_on_each_line_of_a_module_loses_nothing():
    snapshot = read(re.sub(r"(?m)^", "2021-10-05T10:02:11.5Z ", TF))
    assert (snapshot.partitioned, snapshot.partial) == (graph_of(TF), "")


def test_a_paste_without_an_operator_is_refused():
    with pytest.raises(PartdiffError, match=r"dump: .*no operator: at line \d, .*cut short"):
        read(TF[: TF.index("{") + 1])


def test_a_partial_dump_is_never_the_same_placement(tmp_path):
    (tmp_path / "cut").write_text(TF[: TF.rindex("}")])
    report = partdiff.diff(tmp_path / "cut", tmp_path / "cut")
    assert report.exit_code == 1
    assert json.loads(partdiff.render(report, "json"))["same_placement"] is False
    for format in ("text", "markdown", "json", "html"):
        assert "The dump is partial" in partdiff.render(report, format)


@pytest.mark.parametrize("rule", ["max_regions = 9", 'reference = "whole"', "baseline = true"])
def test_a_partial_dump_never_passes_the_gate(tmp_path, rule):
    (tmp_path / "whole").write_text(TF)
    config = tmp_path / "partdiff.toml"
    config.write_text(f'[[check]]\nname = "m"\nmodel = "dump"\n{rule}\n')
    (tmp_path / "dump").write_text(TF)
    assert partdiff.check(config, update=True).exit_code == 0
    (tmp_path / "dump").write_text(TF[: TF.rindex("}")])
    for update in (False, True):
        result = partdiff.check(config, update=update)
        assert result.exit_code == 2
        assert "the dump is partial" in result.checks[0].errors[0]
