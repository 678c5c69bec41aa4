"""The benchmark's answers are the true ones, and its scoring can fail."""

import functools

import numpy as np
import pytest

from benchmarks.planted import frozen, score
from benchmarks.planted.cases import BACKENDS, Case, all_cases
from benchmarks.planted.kinds import KINDS
from benchmarks.planted.networks import NETWORKS, healthy
from benchmarks.planted.outputs import TOLERANCE, check_fixes, error, evaluate, nhwc
from benchmarks.planted.planting import places, plant


@functools.cache
def original(network):
    return evaluate(healthy(network).SerializeToString())


def test_each_kind_keeps_or_changes_the_function_wherever_it_fits():
    for kind in KINDS.values():
        errors = []
        for network in NETWORKS:
            for position in places(healthy(network), kind):
                model, (names,) = plant(healthy(network), {position: kind})
                assert names
                errors.append(error(original(network)[1], evaluate(model.SerializeToString())[1]))
        if kind.changes == "nothing":
            assert np.max(errors) < TOLERANCE / 10, kind.name
        else:
            assert np.min(errors) > TOLERANCE * 2, kind.name


@pytest.mark.parametrize("network", frozen.NETWORKS)
def test_a_frozen_graph_equals_its_onnx_twin(network):
    import tensorflow as tf

    inputs, outputs = original(network)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        graph = tf.compat.v1.GraphDef.FromString(frozen.frozen_graph(healthy(network)))
        tf.import_graph_def(graph, name="")
        got = [session.run("output:0", {"input:0": each}) for each in nhwc(inputs)]
    assert error(nhwc(outputs), np.stack(got)) < TOLERANCE / 10


def test_every_kind_meets_every_backend_and_a_third_is_held_back():
    cases = all_cases()
    singles = {(case.backend, *case.kinds) for case in cases if len(case.kinds) == 1}
    assert singles == {(backend, name) for backend in BACKENDS for name in KINDS}
    keeping = [kind for kind in KINDS.values() if kind.changes == "nothing"]
    assert 3 * sum(kind.held_back for kind in keeping) == len(keeping)
    assert not any(KINDS[name].held_back for c in cases if c.kinds[1:] for name in c.kinds)


def root(*nodes, side="right", code="op-spelling"):
    return {"role": "root", "side": side, "nodes": nodes, "code": code}


def record(*findings, planted=(["a"],), fixes=(), **more):
    return {
        "backend": "dnnl",
        "files": ["healthy.onnx", "planted.onnx"],
        "kinds": ["kind"] * len(planted),
        "planted": planted,
        "changes": "nothing",
        "worse": True,
        "worse_alone": [True, True],
        "report": {"same_placement": False, "findings": findings, "fixes": fixes},
        **more,
    }


CLOSES = {"side": "right", "status": "confirmed", "closes_gap": True}
PAIR = ["a"], ["b"]


@pytest.mark.parametrize(
    ("case", "missed"),
    [
        (record(root("a"), fixes=[CLOSES]), []),
        (record(root("a"), fixes=[CLOSES | {"closes_gap": False}]), [score.REPAIRED]),
        (record(root("a"), root("z"), fixes=[CLOSES]), [score.ONLY]),
        (record(root("a", side="left"), fixes=[CLOSES]), [score.FIRST, score.ONLY]),
        (record(root("a"), fixes=[CLOSES], fixes_checked=["differs by 1"]), [score.FIX_KEEPS]),
        (record(root("b"), root("a"), planted=PAIR), []),
        (record(root("a", "b"), planted=PAIR), [score.TWO]),
        (record(root("a"), changes="structure"), [score.NO_SPELLING, score.DIFFERENT]),
        (
            record(changes="weights", worse=False, verify={"same_outputs": False, "nodes": ["z"]}),
            [score.LOCATED],
        ),
        (record(error="Traceback\nKeyError"), [score.RAN]),
    ],
)
def test_scoring(case, missed):
    assert [measure for measure, met in score.marks(case) if not met] == missed
    assert score.summary([case])[1] == (not missed)


def test_only_the_causes_that_a_frozen_graph_has_in_its_control_are_set_aside():
    layout = root("Conv2D", side="left", code="pass-skipped")
    case = record(layout, root("a"))
    assert dict(score.marks(case, record(layout)))[score.ONLY]
    assert not dict(score.marks(case, record()))[score.ONLY]


def test_a_fix_that_changes_the_function_is_caught(tmp_path):
    case = Case("dnnl", "mlp", ())
    case.write(tmp_path)
    bodies = "return mod", "return mod, params['absent']"
    doubled = "from tvm import relay, IRModule; f = mod['main']; "
    doubled += "return IRModule.from_expr(relay.Function(f.params, f.body + f.body))"
    fixes = [CLOSES | {"python": f"def prepare(mod, params): {b}"} for b in (*bodies, doubled)]
    checked = record(fixes=fixes, files=case.files)
    checked["report"]["right"] = {"settings": {"engine": "relay"}}
    check_fixes([checked], tmp_path)
    assert checked["fixes_checked"] == ["equal", "did not run: KeyError('absent')", "differs by 1"]
