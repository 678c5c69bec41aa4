"""Rules files on TVM's real passes."""

import pytest
from support import CASES, MNIST_ONNX, MNIST_TF, ROOT
from tvm import relay
from worker.dpu.nets import biased, conv, image, module, normed

import partdiff
from partdiff.errors import PartdiffError

CONV = '[ops."nn.conv2d"]\n'
BLOCK = '[patterns.block]\nchain = ["nn.conv2d", "add?", "nn.batch_norm?", "nn.relu|clip?"]\n'


@pytest.fixture
def partition(tmp_path):
    def run(rules, model):
        path = tmp_path / "npu.toml"
        path.write_text(rules)
        source = module(model) if isinstance(model, relay.Expr) else model
        taken = partdiff.take_snapshot(source, backend=str(path))
        assert taken.failure is None
        return taken.partitioned

    return run


def regions(graph):
    return [[n.op for n in graph.nodes if n.region == r] for r in range(len(graph.regions))]


def host(graph):
    calls = [node for node in graph.nodes if node.region is None and node.op != "input"]
    return [(node.op, node.attempts[0]) for node in calls]


def facts(attempt):
    return attempt.outcome, attempt.rule, attempt.subject, attempt.observed, attempt.required


def test_the_example_places_both_exports_alike():
    report = partdiff.diff(
        MNIST_TF, MNIST_ONNX, backend=str(ROOT / "examples/npu.toml"), fixes=False
    )
    assert report.same_placement
    assert str(report.right.figures.layers) == "3 of 4"
    ran = [record.name for record in report.right.snapshot.passes]
    assert {"MergeComposite", "AnnotateTarget", "MergeCompilerRegions", "PartitionGraph"} < set(ran)


def test_each_refusal_cites_its_key_and_values(partition):
    limits = {
        "dtypes": ('"int8"', "dtype", "float32", "int8"),
        "attrs.strides": ("[1, 2]", "strides", "[3, 3]", "1 or 2"),
        "attrs.kernel_size": ("[[1, 1], [5, 5]]", "kernel_size", "[3, 3]", "[1, 1] or [5, 5]"),
        "attrs.channels": ("{ multiple_of = 8 }", "channels", "6", "a multiple of 8"),
        "attrs.data_layout": ('"NCHW"', "data_layout", "NHWC", "NCHW"),
        "input.C": ("{ min = 8 }", "shape", "4", "at least 8"),
        "input.shape": ('[1, "*", { max = 8 }, "*"]', "shape", "16", "at most 8"),
        "input.rank": ("3", "shape", "4", "3"),
        "output.elements": ("{ max = 100 }", "shape", "216", "at most 100"),
        "output.dtype": ('"int32"', "dtype", "float32", "int32"),
        "constants": ("[0]", "constant", "input", "a constant"),
        "producers": ('["add", "clip"]', "producer", "input", "add or clip"),
    }
    rules = CONV + "".join(f"{key} = {limit}\n" for key, (limit, *_) in limits.items())
    graph = partition(rules, conv(image(), 6, strides=3))
    assert [facts(attempt) for attempt in graph.nodes[1].attempts] == [
        ("refused", f'ops."nn.conv2d".{key}', *rest) for key, (_, *rest) in limits.items()
    ]


def test_limits_that_are_met_offload_and_other_operators_have_no_rule(partition):
    rules = 'dtypes = "float32"\n' + CONV + "attrs.strides = [1, 2]\ninput.C = 4\nconstants = 1\n"
    graph = partition(rules + 'producers = "input"', relay.sigmoid(conv(image())))
    assert regions(graph) == [["nn.conv2d"]]
    assert [(op, said.outcome) for op, said in host(graph)] == [("sigmoid", "no-rule")]


def test_a_producer_rule_points_at_the_producer(partition):
    rules = CONV + '[ops.add]\n[ops."nn.relu"]\nproducers = ["nn.batch_norm"]'
    graph = partition(rules, relay.nn.relu(biased(conv(image()))))
    ((_, said),) = host(graph)
    assert graph.nodes[said.stopped_at].op == "add"
    assert said.remedies == ["step:restore-batch-norm"]


def test_a_pattern_takes_its_longest_form_that_passes(partition):
    first = relay.clip(normed(biased(conv(image()))), 0, 6)
    graph = partition(BLOCK + "ops.clip.attrs.a_max = 6", relay.clip(conv(first), 0, 1))
    assert regions(graph) == [["nn.conv2d", "add", "nn.batch_norm", "clip", "nn.conv2d"]]
    assert len({node.composite_id for node in graph.nodes if node.composite == "npu.block"}) == 2
    ((_, said),) = host(graph)
    assert facts(said) == ("refused", "patterns.block.ops.clip.attrs.a_max", "a_max", "1", "6")


def test_an_operators_limits_hold_inside_a_pattern(partition):
    graph = partition(CONV + "attrs.strides = 1\n" + BLOCK, relay.nn.relu(conv(image(), strides=2)))
    assert regions(graph) == []
    assert [said.rule for _, said in host(graph)] == ['ops."nn.conv2d".attrs.strides'] * 2


def test_an_operator_outside_its_pattern_says_where_the_match_stopped(partition):
    graph = partition(BLOCK, relay.nn.relu(relay.sigmoid(conv(image()))))
    said = dict(host(graph))["nn.relu"]
    assert facts(said)[:4] == ("unmatched", "patterns.block", "producer", "sigmoid")


@pytest.mark.parametrize(
    ("policy", "kept", "rule"),
    [
        ("", [1, 3, 2], None),
        ('keep = "largest"', [3], "regions.keep"),
        ('keep = "largest"\nsize = "macs"', [2], "regions.keep"),
        ("min_size = 2", [3, 2], "regions.min_size"),
    ],
)
def test_regions_are_kept_by_size(partition, policy, kept, rule):
    small = relay.nn.relu(biased(conv(relay.sigmoid(conv(image())))))
    graph = partition(f"{BLOCK}[regions]\n{policy}", biased(conv(relay.sigmoid(small), kernel=5)))
    assert sorted(map(len, regions(graph))) == sorted(kept)
    dropped = [(said.outcome, said.rule) for op, said in host(graph) if op != "sigmoid"]
    assert dropped == [("accepted", rule)] * (6 - sum(kept))
    assert not any(node.composite for node in graph.nodes if node.region is None)


def test_passes_and_the_layout_come_first(partition):
    rules = (
        'passes = ["SimplifyInference"]\nlayout = "NCHW"\n' + CONV + 'attrs.data_layout = "NCHW"'
    )
    graph = partition(rules, normed(conv(image())))
    assert regions(graph) == [["nn.conv2d"]]
    assert "nn.batch_norm" not in [node.op for node in graph.nodes]


def test_the_name_of_a_stock_backend_brings_none_of_its_rules(partition):
    graph = partition('name = "dnnl"\n[ops.sigmoid]', relay.sigmoid(conv(image())))
    assert regions(graph) == [["sigmoid"]]


def test_names_that_the_running_tvm_lacks_are_reported_together(partition):
    rules = """
        passes = ["SimplifyExp"]
        ops."nn.conv2d".attrs.stride = 1
        ops."nn.dense".attrs.unit = 1
        ops."nn.relu".input.C = 1
        ops."nn.relu6" = {}
    """
    with pytest.raises(PartdiffError) as raised:
        partition(rules, CASES / "conv_bias_relu.onnx")
    assert sorted(line.split(":")[0].strip() for line in str(raised.value).splitlines()[1:]) == [
        'ops."nn.conv2d".attrs.stride',
        'ops."nn.dense".attrs.unit',
        'ops."nn.relu".input.C',
        'ops."nn.relu6"',
        "passes[0]",
    ]
