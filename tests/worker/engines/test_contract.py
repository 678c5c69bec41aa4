"""What analysis may rely on, whichever engine made the Snapshot."""

import pytest
from support import CASES, MNIST_ONNX
from worker.engines.relax.kit import Net

import partdiff
from partdiff import catalog
from partdiff.snapshot import ops, storage

OWN_PIPELINE = {
    "relay": """
from tvm import relay
from tvm.relay.dataflow_pattern import is_op, wildcard

def check(call):
    return bool(call.attrs.strides[0] <= 2)

def partition(mod, params):
    mod["main"] = relay.build_module.bind_params_by_name(mod["main"], params)
    table = [("npu.conv", is_op("nn.conv2d")(wildcard(), wildcard()), check)]
    t = relay.transform
    for step in (t.InferType(), t.MergeComposite(table), t.AnnotateTarget("npu"),
                 t.MergeCompilerRegions(), t.PartitionGraph()):
        mod = t.InferType()(step(mod))
    return mod
""",
    "relax": """
from tvm import relax
from tvm.relax.dpl import is_op, wildcard

def check(context):
    return context.matched_expr.attrs.strides[0] <= 2

def partition(mod, params):
    table = [("npu.conv", is_op("relax.nn.conv2d")(wildcard(), wildcard()), {}, check)]
    return relax.transform.MergeCompositeFunctions()(relax.transform.FuseOpsByPattern(table)(mod))
""",
}


TVM_ENGINES = [each.name for each in catalog.engines() if each.imports_models]


@pytest.fixture(params=TVM_ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def take(engine):
    def run(model, backend="tensorrt", **keywords):
        return partdiff.take_snapshot(model, engine=engine, backend=backend, **keywords)

    return run


@pytest.mark.parametrize("case", ["residual", "two_inputs", "concat_branches", "two_outputs"])
def test_graphs_are_ordered_typed_named_and_linked(take, case):
    taken = take(CASES / f"{case}.onnx")
    assert taken.status == "ok"
    for graph in (taken.imported, taken.partitioned):
        assert [node.id for node in graph.nodes] == list(range(len(graph.nodes)))
        for node in graph.nodes:
            assert node.type.dtype
            for operand in (each for each in node.inputs if each.node is not None):
                assert operand.node < node.id
                assert operand.type == graph.nodes[operand.node].outputs[operand.index]
    final = taken.partitioned
    assert {n.region for n in final.nodes} - {None} == set(range(len(final.regions))) != set()
    for layer in filter(ops.is_layer, final.nodes):
        original = taken.imported.nodes[layer.origin]
        assert layer.names == original.names != []
        assert (original.source_op, bool(original.fingerprint)) == ("Conv", True)
    assert [o.type for o in final.outputs] == [o.type for o in taken.imported.outputs]


def test_a_snapshot_is_deterministic_plain_data(take, engine, tmp_path):
    first, second = (take(MNIST_ONNX, cache=False) for _ in range(2))
    assert storage.dumps(first) == storage.dumps(second)
    assert first.settings.engine == engine
    assert {"tvm", "onnx", "partdiff"} <= set(first.versions)
    assert first.passes and first.merges_regions
    assert first.partitioned.regions[0].name in first.text
    partdiff.save_snapshot(first, tmp_path / "saved.json")
    assert partdiff.diff(tmp_path / "saved.json", second).same_placement


def test_a_users_check_is_observed(take, engine, tmp_path):
    (tmp_path / "own.py").write_text(OWN_PIPELINE[engine])
    net = Net().conv("a", bias=False).conv("b", bias=False, strides=[3, 3]).add("Tanh", "c")
    taken = take(net.save(tmp_path / "net.onnx"), f"{tmp_path}/own.py:partition")
    _, a, b, c = taken.partitioned.nodes
    assert (a.names, a.region, a.composite, a.attempts) == (["a"], 0, "npu.conv", [])
    (refusal,) = b.attempts
    assert (refusal.outcome, refusal.evidence, refusal.rule) == ("refused", "observed", "npu.conv")
    assert (refusal.subject, refusal.observed, refusal.location) == ("strides", "3", "own.py:6")
    assert [attempt.outcome for attempt in c.attempts] == ["no-rule"]


def test_a_model_can_be_cut_and_resized(take, tmp_path):
    model = Net().conv("a").add("Relu", "b").conv("c").add("Tanh", "d").save(tmp_path / "net.onnx")
    graph = take(model, shapes={"b": [1, 4, 5, 5]}, outputs=["c"]).imported
    assert {node.label for node in graph.nodes} == {"b", "c"}
    assert graph.outputs[0].type.shape == (1, 4, 5, 5)


def test_an_operator_that_the_importer_lacks_is_named(take, tmp_path):
    model = Net().add("Teleport", "odd").save(tmp_path / "net.onnx")
    with pytest.raises(partdiff.PartdiffError, match=r"(?s)net\.onnx.*Teleport"):
        take(model)


@pytest.mark.parametrize(
    ("body", "status"), [("raise ValueError('no')", "failed"), ("os.abort()", "crashed")]
)
def test_a_failed_pipeline_keeps_what_was_known(take, body, status, tmp_path):
    (tmp_path / "bad.py").write_text(f"import os\ndef partition(mod):\n    {body}\n")
    taken = take(MNIST_ONNX, f"{tmp_path}/bad.py:partition")
    assert (taken.status, taken.failure.stage, taken.partitioned) == (status, "partition", None)
    assert sum(map(ops.is_layer, taken.imported.nodes)) == 4


def test_a_step_is_recorded_with_its_source(take):
    taken = take(CASES / "relu6_after_bn.onnx", before=["fold-batch-norm"])
    assert taken.passes[0].by_user
    assert "batch_norm" in map(ops.bare, taken.passes[0].removed)
    assert "def prepare(mod, params)" in taken.prepare
    assert "partdiff" not in taken.prepare


def test_a_fix_is_confirmed_by_running_it(engine, tmp_path):
    (tmp_path / "own.py").write_text(OWN_PIPELINE[engine])
    net = Net().conv("a", bias=False).pad("pad").conv("b", bias=False)
    model, backend = net.save(tmp_path / "net.onnx"), f"{tmp_path}/own.py:partition"
    report = partdiff.show(model, engine=engine, backend=backend)
    assert len(report.sides[0].figures.regions) == 2
    assert [finding.nodes for finding in report.root_causes] == [["pad"]]
    fix = report.fixes[0]
    assert (fix.status, fix.flags) == ("confirmed", ["--before=fold-pads"])
    assert (len(fix.after.regions), fix.numerics.status) == (1, "equal")


@pytest.mark.parametrize("case", ["dense_head", "depthwise", "deconv", "relu6_after_bn"])
def test_the_engines_align_on_every_layer(case):
    relay, relax = (
        partdiff.take_snapshot(CASES / f"{case}.onnx", engine=engine, backend="tensorrt")
        for engine in TVM_ENGINES
    )
    report = partdiff.diff(relay, relax)
    alignment, layers = report.alignment, report.left.figures.layers.total
    assert alignment.matched_layers == alignment.matched_by_weights == layers > 0
    assert alignment.unmatched_right == 0
    assert report.left.figures.macs.total == report.right.figures.macs.total
    if case == "relu6_after_bn":  # what a migration would lose
        assert ("op-spelling", "right") in {(f.code, f.side) for f in report.root_causes}
