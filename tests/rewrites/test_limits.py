"""The rewrites that take their parameters from a refusal."""

import itertools

import numpy as np
import onnx
import pytest
from nets import build
from rewrites.limit_draws import CASES, trial
from tvm import relay

import partdiff
from benchmarks import limits as drawn
from partdiff.analysis.compare.judge import effect
from partdiff.analysis.placed import PlacedGraph
from partdiff.engines.relay.rewrites import limits
from partdiff.rewrites.sizes import Sizes
from partdiff.snapshot import Step


@pytest.mark.parametrize("name", [rewrite.name for rewrite in limits.IN_ORDER])
def test_a_rewrite_keeps_the_numbers_of_drawn_layers(name):
    assert name in CASES
    errors = (error for seed in range(30) if (error := trial(name, seed)) is not None)
    acted = list(itertools.islice(errors, 3))
    assert len(acted) == 3 and max(acted) < 1e-5


@pytest.mark.parametrize("seed", [1, 3])
def test_a_drawn_layer_past_drawn_limits_is_repaired_exactly(seed, tmp_path):
    drawn.write_case(seed, tmp_path)
    assert drawn.outcome(tmp_path) == "repaired"


def test_sizes_are_lists_ranges_and_multiples():
    sizes = Sizes("1+3..4+16../8")
    assert [n for n in range(34) if n in sizes] == [1, 3, 4, 16, 24, 32]
    assert [sizes.rounded_up(n) for n in (2, 4, 5, 17)] == [3, 4, 16, 24]
    assert Sizes("1..5").rounded_up(6) == 0


def steps_for(model, **keywords):
    """The steps for limits that are suggested, and what is on the host once they have run."""
    names = [rewrite.name for rewrite in limits.IN_ORDER]
    nodes = partdiff.take_snapshot(model, **keywords).partitioned.nodes
    found = {r for node in nodes for verdict in node.attempts for r in verdict.remedies}
    steps = [r for r in found if isinstance(r, Step) and r.name in names]
    before = [step.written for step in sorted(steps, key=lambda step: names.index(step.name))]
    after = partdiff.load_graph(model, before=before, **keywords)
    return before, [node.op for node in after.nodes if node.region is None and node.inputs]


def rules(folder, conv, *others):
    tables = "".join(f'[ops."{op}"]\n' for op in others)
    (folder / "npu.toml").write_text(f'[ops."nn.conv2d"]\n{conv}\n{tables}')
    return folder / "npu.toml"


@pytest.mark.parametrize(
    ("operators", "steps", "on_host"),
    [
        (["add", "strided_slice"], ["split-inputs=conv,2,slice"], []),
        (["add", "split"], ["split-inputs=conv,2,split"], []),
        (["split", "strided_slice"], [], ["nn.conv2d"]),
    ],
)
def test_a_step_is_suggested_only_with_operators_that_the_backend_takes(
    tmp_path, operators, steps, on_host
):
    backend = rules(tmp_path, "input.C = { max = 2 }", *operators)
    assert steps_for(build(lambda net, x: net.conv(x)), backend=backend) == (steps, on_host)


def test_a_limit_that_only_the_first_rewrite_breaks_is_met_too(tmp_path):
    conv = "attrs.kernel_size = { max = 4 }\ninput.C = { max = 8 }"
    backend = rules(tmp_path, conv, "add", "split", "nn.space_to_depth")
    model = build(lambda net, x: net.conv(x, 7, strides=(2, 2)), "NHWC")
    steps = ["space-to-depth=1..4,1..,operator", "split-inputs=conv,8,split"]
    assert steps_for(model, backend=backend) == (steps, [])


def test_a_split_that_leaves_a_part_on_the_host_is_no_gain(tmp_path):
    model = build(lambda net, x: net.conv(x))
    backend = rules(tmp_path, "input.C = 3", "add", "strided_slice")
    whole, split = (
        PlacedGraph("left", partdiff.take_snapshot(model, backend=backend, before=steps))
        for steps in ([], ["split-inputs=conv,3,slice"])
    )
    assert split.figures.macs.offloaded > 0 and effect(split, whole) == -1


def test_zero_channels_go_into_the_neighbours_weights(tmp_path):
    def narrow_in_the_middle(net, x):
        x = relay.nn.relu(relay.nn.conv2d(x, net.weight(np.ones((6, 4, 1, 1)))))
        return relay.nn.conv2d(x, net.weight(np.ones((4, 6, 1, 1))))

    conv = "input.C = { multiple_of = 4 }\noutput.C = { multiple_of = 4 }"
    found = steps_for(build(narrow_in_the_middle), backend=rules(tmp_path, conv, "nn.relu"))
    assert found == (["pad-channels=conv,4../4,4../4"], [])


def test_the_dpus_limits_are_met_with_convolutions_and_pools_alone():
    def network(net, x):
        x = relay.nn.max_pool2d(net.conv(x), (9, 9), padding=(4, 4))
        x = net.conv(x, 8, strides=(8, 8), padding=(0, 0))
        return relay.nn.dense(relay.nn.batch_flatten(x), net.weight(np.ones((3, 4))))

    options = {"dpu": "DPUCZDX8G-zcu102"}
    steps, on_host = steps_for(build(network), backend="vitis_ai", options=options)
    assert steps == [
        "dense-as-conv2d=window",
        "space-to-depth=1..,1..4,conv",
        "chain-pools=max,1..8,1..",
    ]
    assert set(on_host) <= {"layout_transform", "reshape"}


def test_the_limit_is_read_from_tvms_own_check():
    def depthwise(net, x):
        settings = {"groups": 4, "channels": 4, "kernel_size": (7, 7), "data_layout": "NHWC"}
        kernel = net.weight(np.ones((7, 7, 4, 1)))
        return relay.nn.conv2d(x, kernel, padding=(3, 3), kernel_layout="HWOI", **settings)

    found = steps_for(build(depthwise, "NHWC"), backend="arm_compute_lib")
    assert found == (["split-kernels=depthwise,3+5,any,overlap"], [])


def test_a_pad_mode_is_named_behind_a_faulty_pattern_and_written_as_slices():
    widths = [(0, 0), (0, 0), (1, 2), (2, 1)]
    model = build(lambda net, x: net.conv(relay.nn.pad(net.conv(x), widths, pad_mode="reflect")))
    assert steps_for(model, backend="tensorrt") == (["pad-as-slices=slice"], [])
    (finding,) = partdiff.show(model, backend="tensorrt", fixes=False).root_causes
    assert "reflect" in " ".join(finding.notes)


def test_parts_count_as_one_layer_where_the_pipeline_drops_their_names():
    model = build(lambda net, x: net.batch_norm(net.conv(x)))
    steps = ["split-outputs=conv,2,slice"]
    report = partdiff.show(model, backend="clml", before=steps, fixes=False)
    assert str(report.sides[0].figures.layers) == "1 of 1"


def test_a_split_layer_is_the_one_source_layer_in_diff_verify_and_the_gate(tmp_path):
    model, fixed = tmp_path / "model.onnx", tmp_path / "fixed.onnx"
    model.write_bytes(two_layers().SerializeToString())
    backend = rules(tmp_path, "input.C = { max = 4 }", "add", "strided_slice", "nn.bias_add")
    repair = partdiff.fix(model, output=fixed, backend=backend)
    assert [node.op_type for node in onnx.load(fixed).graph.node].count("Conv") == 4
    assert (str(repair.fix.after.layers), str(repair.after.layers)) == ("2 of 2", "2 of 2")

    found = partdiff.diff(model, fixed, backend=backend, fixes=False)
    assert (found.alignment.matched_layers, found.alignment.unmatched_right) == (2, 0)
    assert not found.differences.losses and not found.differences.changes
    assert partdiff.verify(model, fixed).exit_code == 0

    def gate(file, **keywords):
        table = f'[[check]]\nname = "net"\nmodel = "{file.name}"\nbackend = "npu.toml"\n'
        (tmp_path / "partdiff.toml").write_text(table)
        return partdiff.check(tmp_path / "partdiff.toml", fixes=False, **keywords).checks[0]

    gate(fixed, update=True)
    assert gate(model).verdicts[0].losses[0] == "1 layer moved to the host"
    # One part alone on the host is a loss too.
    rules(tmp_path, "input.C = 4", "add", "strided_slice", "nn.bias_add")
    assert gate(fixed).verdicts[0].losses[0] == "1 layer moved to the host"


def two_layers():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        net (float[1,4,6,6] x) => (float[1,3,4,4] y) {
            [first] wide = Conv(x, w1)
            [second] y = Conv(wide, w2, bias)
        }""")
    numbers = np.random.default_rng(0)
    for name, shape in {"w1": (10, 4, 1, 1), "w2": (3, 10, 3, 3), "bias": (3,)}.items():
        array = numbers.normal(size=shape).astype("float32")
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model
