"""The model against results recorded from real PyXIR. PARTDIFF_ALL_RECORDED=1 runs every one."""

import json
import os
from collections import Counter
from dataclasses import replace

import pytest
from support import CASES

from partdiff.config import Config
from partdiff.experiments.models import open_models
from partdiff.runner.pipeline import pipeline_for
from partdiff.worker.dpu.targets import RECORDED

TRUTH = json.loads((CASES / "pyxir-truth.json").read_text())["cases"]
SPREAD = """
    add_scalar.onnx avgpool_same.onnx concat_branches.onnx conv_kernel17.onnx deconv.pb
    depthwise_stride9.onnx gate_nobias.onnx islands_tie_3rd_vs_11th.onnx leaky_mul_max.pb
    mean_dense.pb pad_nonzero.onnx pad_on_input.pb prelu.onnx relu6_after_bias.onnx
    residual_two_cuts.pb scale_shift.pb transpose_roundtrip.pb two_outputs.pb
    unsupported_branch.onnx
""".split()  # noqa: SIM905


def outcome(snapshot):
    if snapshot.status == "crashed" and "SIGSEGV" in snapshot.failure.cause:
        return {"error": "segmentation fault"}
    if snapshot.failure:
        return {"error": snapshot.failure.cause.partition(":")[0]}
    graph = snapshot.partitioned
    calls = [node for node in graph.nodes if node.op != "input"]
    places = [None, *range(len(graph.regions))]
    host, *regions = (Counter(n.op for n in calls if n.region == place) for place in places)
    return {"regions": sorted(sorted(ops.items()) for ops in regions), "host_ops": dict(host)}


def expected(record):
    if "error" in record:
        return {"error": record["error"].partition(":")[0]}
    regions = sorted(sorted(region["ops"].items()) for region in record["regions"])
    return {"regions": regions, "host_ops": record["host_ops"]}


@pytest.mark.parametrize("file", TRUTH if os.environ.get("PARTDIFF_ALL_RECORDED") else SPREAD)
def test_the_model_agrees_with_real_pyxir(file):
    config = Config(backend="vitis_ai", cache=False)
    with open_models([CASES / file], config) as (subject,):
        for version, by_dpu in TRUTH[file].items():
            for dpu, record in by_dpu.items():
                chosen = replace(config, options={"dpu": dpu, "pyxir": version})
                snapshot = subject.content.session.snapshot(pipeline_for(chosen, "left", None))
                assert outcome(snapshot) == expected(record), (version, dpu)
                if snapshot.failure:
                    assert snapshot.failure.trigger, (version, dpu)
                else:
                    assert_host_is_explained(snapshot.partitioned, record["pyxir_layers"])


def assert_host_is_explained(graph, layers):
    host = [node for node in graph.nodes if node.region is None and node.op != "input"]
    assert [n.op for n in host if not n.attempts and n.op != "layout_transform"] == []
    dropped = [node for node in host if node.attempts and node.attempts[0].outcome == "accepted"]
    assert len(dropped) == layers.count(":dropped")


def test_exactly_the_recorded_pairs_are_called_checked():
    recorded = {(v, dpu) for case in TRUTH.values() for v, by_dpu in case.items() for dpu in by_dpu}
    assert recorded == {(version, dpu) for version, dpus in RECORDED.items() for dpu in dpus}
