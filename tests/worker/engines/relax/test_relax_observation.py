"""What the Relax engine records of passes, patterns and checks."""

import pytest
from onnx import TensorProto, helper
from worker.engines.relax.kit import Net, host, snapshot

import partdiff

PLUGIN = """
import tvm
from tvm import relax
from tvm.relax.backend.pattern_registry import get_patterns_with_prefix, register_patterns
from tvm.relax.dpl import is_op, wildcard

def check(context):
    return context.annotated_expr["conv"].attrs.strides[0] <= 2

conv = is_op("relax.nn.conv2d")(wildcard(), wildcard())
register_patterns([("npu.conv_relu", is_op("relax.nn.relu")(conv), {"conv": conv}, check)])

def fuse_only(mod):
    return relax.transform.FuseOpsByPattern(get_patterns_with_prefix("npu"))(mod)

def then_lower(mod):
    passes = [relax.transform.MergeCompositeFunctions(), relax.transform.RunCodegen()]
    with tvm.transform.PassContext(opt_level=1):
        mod = tvm.transform.Sequential(passes)(fuse_only(mod))
    return relax.transform.DecomposeOpsForInference()(mod)
"""


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "npu.py").write_text(PLUGIN)
    return tmp_path / "npu.py"


@pytest.fixture
def model(tmp_path):
    net = Net().conv("fits", bias=False).add("Relu", "relu1")
    net.conv("wide", bias=False, strides=[3, 3]).add("Relu", "relu2")
    return net.conv("bare", bias=False).norm("norm").save(tmp_path / "model.onnx")


def test_a_prefix_with_a_plugin_is_a_backend(model, plugin):
    taken = snapshot(model, "patterns", options={"prefix": "npu"}, plugins=[plugin])
    assert [region.compiler for region in taken.partitioned.regions] == ["npu"]
    said = {node.label: node.attempts[0] for node in host(taken)}
    assert {name: attempt.outcome for name, attempt in said.items()} == {
        "wide": "refused",
        "relu2": "refused",
        "bare": "no-rule",
        "norm": "no-rule",
    }
    assert said["wide"].reason == "the first entry of strides is 3, needs at most 2"
    assert (said["wide"].location, said["wide"].evidence) == ("npu.py:8", "observed")
    assert said["bare"].reason == "the backend has no rule for relax.nn.conv2d on its own"


def test_a_prefix_that_tvm_ships_needs_no_plugin(model):
    taken = snapshot(model, "patterns", options={"prefix": "example_npu"})
    assert {region.compiler for region in taken.partitioned.regions} == {"example_npu"}


def test_an_unknown_prefix_is_refused(model, plugin):
    with pytest.raises(partdiff.PartdiffError, match=r"prefix 'npuu'\. Did you mean 'npu'"):
        snapshot(model, "patterns", options={"prefix": "npuu"}, plugins=[plugin])


def test_a_composite_without_codegen_is_not_offloaded(model, plugin):
    taken = snapshot(model, f"{plugin}:fuse_only")
    assert not taken.partitioned.regions
    assert "Codegen" in host(taken)[0].attempts[0].reason


def test_verdicts_outlive_passes_that_change_the_graph_afterwards(model, plugin):
    taken = snapshot(model, f"{plugin}:then_lower")
    assert len(taken.partitioned.regions) == 1
    assert any("RunCodegen" in cure for cure in taken.applied)
    assert taken.passes[-1].removed == {"relax.nn.batch_norm": 1}
    assert host(taken)[0].attempts[0].observed == "3"
    assert host(taken, "relax.divide")[0].after_partition


def test_a_refusal_is_found_behind_operators_that_were_fused_before_it(tmp_path):
    net = Net().conv("first").add("Relu", "relu").conv("second")
    model = net.add("Relu", "last").save(tmp_path / "leak.onnx", outputs=["second", "last"])
    (relu,) = host(snapshot(model, "cudnn"), "relax.nn.relu")
    assert relu.names == ["last"]
    assert (relu.attempts[0].outcome, relu.attempts[0].subject) == ("refused", "shared")


def test_passes_inside_a_pass_are_recorded_even_when_skipped(mobile):
    passes = snapshot(mobile[0], "clml", opt_level=0).passes
    assert [record.name for record in passes][:2] == ["ConvertLayout", "Normalize"]
    assert passes[0].relaid == {"NCHW": 3}
    assert passes[0].converts["relax.nn.conv2d"] == ["NCHW", "OIHW"]
    assert (passes[1].skipped, passes[1].needs_level, passes[1].skipped_at) == (True, 1, 0)


def test_options_reach_the_pipeline(tmp_path):
    model = Net().add("Exp", "exp").save(tmp_path / "exp.onnx")
    assert not host(snapshot(model, "nnapi"))
    assert host(snapshot(model, "nnapi", options={"feature_level": 1}), "relax.exp")


def test_a_branch_takes_the_whole_model_out_of_dataflow(tmp_path):
    def branch(op):
        result = helper.make_tensor_value_info(op, TensorProto.FLOAT, None)
        return helper.make_graph([helper.make_node(op, ["conv"], [op])], op, [], [result])

    net = Net().conv("conv").add("ReduceSum", "sum", keepdims=0)
    net.add("Greater", "test", net.constant(0))
    net.add("If", "if", then_branch=branch("Relu"), else_branch=branch("Neg"))
    model = net.save(tmp_path / "if.onnx")
    taken = snapshot(model, "cudnn")
    assert not taken.partitioned.regions
    assert {"control_flow", "relax.nn.relu", "relax.negative"} <= {n.op for n in host(taken)}
    assert host(taken)[0].attempts[0].remedies == ["step:ConvertToDataflow"]
    assert snapshot(model, "cudnn", before=["ConvertToDataflow"]).partitioned.regions
    failure = partdiff.take_snapshot(model, engine="relax", backend="tensorrt").failure
    assert failure.pass_name == "MergeCompositeFunctions"
    assert "control flow" in failure.trigger
