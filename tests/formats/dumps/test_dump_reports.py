"""Dumps through the public API."""

import json
import random

from formats.dumps.dump_support import ONNX_DUMP, TF_DUMP, as_forum_post, renumbered
from support import FIXTURES, pair

import partdiff

GRAPH = FIXTURES / "dumps" / "mixed.graph.json"


def as_json(report):
    return json.loads(partdiff.render(report, "json"))


def check_folded_batch_norm(left, right):
    report = as_json(partdiff.diff(left, right))
    assert report["same_placement"] is False
    assert report["left"]["layers"] == {"offloaded": 4, "total": 4}
    assert report["right"]["layers"] == {"offloaded": 1, "total": 4}
    roots = [(f["code"], f["side"]) for f in report["findings"] if f["role"] == "root"]
    assert roots == [("batch-norm-folded", "right")]
    assert {finding["evidence"] for finding in report["findings"]} == {"inferred"}


def test_two_mangled_dumps_point_to_the_folded_batch_norm(tmp_path):
    for dump in (TF_DUMP, ONNX_DUMP):
        (tmp_path / dump.name).write_text(as_forum_post(dump.read_text()), encoding="utf-16")
    check_folded_batch_norm(tmp_path / TF_DUMP.name, tmp_path / ONNX_DUMP.name)


def test_a_paste_of_one_region_that_only_joins_a_tuple(tmp_path):
    parts = "(Tensor[(2, 3, 10), float32], Tensor[(2, 3, 5), float32])"
    (tmp_path / "paste").write_text(
        f'def @npu_0(%npu_0_i0: {parts}, Primitive=1, Compiler="npu", global_symbol="npu_0") '
        "-> Tensor[(2, 3, 15), float32] {\n"
        "  concatenate(%npu_0_i0, axis=2) /* ty=Tensor[(2, 3, 15), float32] */\n}\n"
    )
    report = partdiff.show(tmp_path / "paste")
    assert {finding.code for finding in report.findings} == {"tuple-boundary", "trivial-region"}


def test_a_dump_is_placed_like_the_model_that_it_came_from(tmp_path):
    snapshot = partdiff.take_snapshot(pair("swish")[1], backend="dnnl")
    (tmp_path / "dump").write_text(snapshot.text)
    report = as_json(partdiff.diff(snapshot, tmp_path / "dump"))
    assert report["same_placement"] is True
    for figure in ("regions", "host_ops", "layers", "macs", "boundary_bytes"):
        assert report["left"][figure] == report["right"][figure]


def test_a_renumbered_build_is_the_same(tmp_path):
    (tmp_path / "other.json").write_text(renumbered(GRAPH.read_text(), random.Random(1)))
    report = partdiff.diff(GRAPH, tmp_path / "other.json")
    assert report.same_placement is True
    assert not report.root_causes


def test_a_baseline_that_has_only_the_first_tensor_of_a_whole_tuple_still_passes():
    result = partdiff.check(FIXTURES / "dumps" / "whole_tuple" / "partdiff.toml")
    assert result.exit_code == 0
    assert any("boundary bytes rose from 1,728 to 2,304" in note for note in result.checks[0].notes)
