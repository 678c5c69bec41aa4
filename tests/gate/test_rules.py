import copy

import pytest

from partdiff.snapshot import Region

FOLDED = {"code": "batch-norm-folded", "reason": "until the board is upgraded"}


def edited(snapshot, edit):
    result = copy.deepcopy(snapshot)
    edit(result.partitioned)
    return result


def split(graph):
    graph.regions.append(Region("second"))
    for node in [node for node in graph.nodes if node.region == 0][4:]:
        node.region = 1


def all_on_host(graph):
    graph.regions.clear()
    for node in graph.nodes:
        node.region = None


def last_on_host(graph):
    [node for node in graph.nodes if node.region == 0][-1].region = None


def test_more_regions_regress_and_fewer_improve(project, kept):
    result = project.change(kept, edited(kept, split))
    assert result.status == "regressed"
    assert "regions rose from 1 to 2; boundary bytes rose" in result.messages[0]
    assert project.change(edited(kept, split), kept).status == "improved"


def test_offloading_more_layers_may_cost_regions_and_bytes(project, kept):
    result = project.change(edited(kept, all_on_host), kept)
    assert result.status == "improved"
    assert "4 more layers offloaded" in result.messages[0]
    assert project.change(kept, edited(kept, all_on_host)).status == "regressed"


def test_an_operator_that_moves_to_the_host_regresses_at_equal_cost(project, kept):
    result = project.change(kept, edited(kept, last_on_host))
    assert result.messages[0] == "Against the baseline: 1 nn.batch_norm moved to the host."


def test_another_model_never_passes_for_the_baselines(project, kept, snapshot):
    result = project.change(kept, snapshot("two_outputs.onnx"))
    assert result.status == "regressed"
    assert result.report.root_causes[0].code == "different-models"


def test_the_model_may_beat_its_reference_but_not_lag(project, kept, folded):
    project.write({"reference": "ref"})
    for reference, model, code in ((kept, kept, 0), (folded, kept, 0), (kept, folded, 1)):
        project.put(reference, "ref")
        project.put(model)
        assert project.cli() == code
    assert "root cause [batch-norm-folded]" in project.said


@pytest.mark.parametrize(
    ("key", "holds", "breaks"),
    [("max_regions", 1, 0), ("max_boundary_bytes", 15680, 15679), ("min_offloaded_macs", 0.08, 1)],
)
def test_budgets(project, folded, key, holds, breaks):
    project.put(folded)
    project.write({key: holds})
    assert project.cli() == 0
    project.write({key: breaks})
    assert project.cli() == 1
    assert key in project.said and "[rejected-by-check]" in project.said
    assert project.cli("--update") == 1


def test_when_a_baseline_is_needed(project, kept, folded):
    project.put(kept)
    project.write({"max_regions": 1, "baseline": True})
    assert project.one().status == "error"
    project.write({"max_regions": 1, "baseline": False})
    assert not project.one(update=True).updated
    project.write({"max_regions": 1})
    assert project.one(update=True).updated
    project.put(folded)
    assert project.one().status == "regressed"
    project.write({"max_regions": 1, "baseline": False})
    assert project.one().status == "passed"


@pytest.mark.parametrize(
    ("waivers", "status"),
    [
        ([FOLDED], "passed"),
        ([FOLDED, {**FOLDED, "code": "region-dropped"}], "passed"),
        ([{**FOLDED, "nodes": ["relu_*"]}], "passed"),
        ([{**FOLDED, "nodes": ["relu_2"]}], "regressed"),
        ([{**FOLDED, "code": "region-dropped"}], "regressed"),
        ([{**FOLDED, "nodes": ["conv_*"]}], "error"),
        ([{**FOLDED, "against": "reference"}], "error"),
        ([FOLDED, {**FOLDED, "code": "unsupported-op"}], "error"),
    ],
)
def test_waivers(project, kept, folded, waivers, status):
    result = project.change(kept, folded, waiver=waivers)
    assert result.status == status
    assert ("matches nothing" in result.messages[0]) == (status == "error")


def test_a_waiver_is_shown_with_its_reason_and_goes_stale(project, kept, folded):
    project.change(kept, folded, waiver=[FOLDED])
    assert project.cli() == 0
    assert "Waived against the baseline" in project.said and FOLDED["reason"] in project.said
    project.put(kept)
    assert project.cli() == 2


def test_a_waiver_excuses_no_budget(project, kept, folded):
    result = project.change(kept, folded, waiver=[FOLDED], min_offloaded_macs=0.9)
    assert result.status == "regressed"


def test_a_waiver_excuses_nothing_unexplained(project, kept, folded):
    def forget_why(graph):
        next(n for n in graph.nodes if n.op == "nn.conv2d" and n.region is None).attempts = []

    result = project.change(kept, edited(folded, forget_why), waiver=[FOLDED])
    assert result.status == "regressed"
    assert result.report.unexplained
