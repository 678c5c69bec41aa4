"""What a report says once the trials have ended. The graphs are built here, and really run."""

import copy
import json
from dataclasses import replace

import numpy as np
import pytest
from nets import build, codes, only
from support import FIXTURES, toy
from tvm import relay
from worker.engines.relax.kit import Net

import partdiff
from benchmarks.invariants import violations
from partdiff.analysis.figures import Figures, RegionFigures, Share
from partdiff.analysis.fixes.outcomes import gain_in_figures
from partdiff.analysis.results import FailedExperiment, Fix, Gain
from partdiff.analysis.review import reviewed
from partdiff.analysis.review.help import NO_CURE
from partdiff.report import terminal
from partdiff.report.console import to_text

NPU = """\
name = "npu"
[ops."nn.dense"]
constants = [1]
[ops."nn.batch_matmul"]
constants = [1]
[ops.add]
[ops.multiply]
[regions]
size = "layers"
min_size = 1
"""


class Transformer(Net):
    """Four tokens of eight channels. With `gemm`, a bias comes before the reshape back."""

    def __init__(self, gemm=False):
        super().__init__((1, 4, 8), opset=17)
        self.gemm = gemm

    def weights_of(self, *shape):
        return self.constant(self.random.normal(0, 0.3, shape))

    def reshape(self, name, *shape, data=None):
        return self.add("Reshape", name, self.constant(shape, "int64"), data=data)

    def linear(self, name, data=None):
        weights, bias = self.weights_of(8, 8), self.weights_of(8)
        if not self.gemm:
            return self.add("MatMul", name, weights, data=data).add("Add", f"{name}/bias", bias)
        self.reshape(f"{name}/flat", 4, 8, data=data).add("Gemm", name, weights, bias)
        return self.reshape(f"{name}/back", 1, 4, 8)

    def heads(self, name, data, order):
        self.linear(name, data).reshape(f"{name}/heads", 1, 4, 2, 4)
        return self.add("Transpose", f"{name}/transpose", perm=order).last

    def attention(self):
        x = self.last
        query, value = (self.heads(name, x, [0, 2, 1, 3]) for name in ("query", "value"))
        key = self.heads("key", x, [0, 2, 3, 1])
        self.add("MatMul", "scores", key, data=query).add("Softmax", "softmax")
        self.add("MatMul", "context", value).add("Transpose", "merge", perm=[0, 2, 1, 3])
        return self.reshape("merged", 1, 4, 8).linear("out")

    def layer_norm(self):
        return self.add("LayerNormalization", "norm", self.weights_of(8), self.weights_of(8))


def checked(report):
    data = json.loads(partdiff.render(report, "json"))
    assert violations(data) == []
    assert len(partdiff.render(report).splitlines()) <= 60
    return data


def said(report, format="text"):
    return " ".join(partdiff.render(report, format).split())


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    model = Transformer().attention().layer_norm().linear("head")
    return partdiff.show(model.save(tmp_path_factory.mktemp("m") / "m.onnx"), backend="tensorrt")


def test_the_report_opens_with_the_plan_and_says_each_change_once(encoder):
    checked(encoder)
    regions = len(encoder.sides[0].figures.regions)
    assert partdiff.render(encoder).splitlines()[2] == f"Do this: {regions} regions become 1."
    for format in ("text", "markdown", "html"):
        text = said(encoder, format)
        assert text.index("Do this") < text.index("rejected-by-check") and "retraining" not in text
        assert "cured by" in text and text.count("turn implicit batch mode off") == 1
    assert only(encoder, "trivial-region").help == "the fix leaves no such region"
    first = encoder.root_causes[0]
    assert "TVM's importer made" in first.message and "MatMul" in first.message
    assert first.help == "turn implicit batch mode off (step 1 of the fix)"
    assert any(root.message.startswith("LayerNorm") for root in encoder.root_causes[1:])


def test_attention_is_neither_a_layout_problem_nor_a_weight_to_freeze(tmp_path):
    (tmp_path / "npu.toml").write_text(NPU)
    model = Transformer().attention().save(tmp_path / "m.onnx")
    report = partdiff.show(model, backend=tmp_path / "npu.toml")
    checked(report)
    assert "layout-transform" not in codes(report)
    products = only(report, "rejected-by-check")
    assert "both operands" in products.message and "part of attention" in products.message
    assert "freeze" not in said(report)
    assert all(root.gain is not None for root in report.root_causes)


def test_a_recurrent_cell_is_called_that(tmp_path):
    net = Transformer()
    weights = net.weights_of(1, 12, 8), net.weights_of(1, 12, 3)
    model = net.add("LSTM", "cell", *weights, hidden_size=3).save(tmp_path / "m.onnx")
    report = partdiff.show(model, backend="cublas", fixes=False)
    assert "part of a recurrent cell" in report.root_causes[0].message
    assert "layout-transform" not in codes(report, "root")


def test_a_diff_blames_only_what_differs(tmp_path):
    def model(gemm):
        net = Transformer(gemm).linear("first").add("Relu", "relu").linear("second")
        return net.add("Add", "residual", "x").layer_norm().save(tmp_path / f"{gemm}.onnx")

    report = partdiff.diff(model(False), model(True), backend="tensorrt", fixes=False)
    checked(report)
    (root,) = report.root_causes
    assert "reshape" in root.message and "cut by the same rule" in root.notes[-1]
    assert all("norm" not in each.nodes for each in report.findings if each.role != "advice")


def test_operators_on_constants_are_accounted_for(tmp_path):
    model = Net().conv("conv").add("Relu", "relu").save(tmp_path / "m.onnx")
    report = partdiff.show(model, engine="relax", backend="cudnn", fixes=False)
    assert checked(report)["host_ops"] == {"relax.reshape": 1}
    assert "1 relax.reshape works on constants alone" in said(report)


def test_a_build_without_a_backend_says_so_first(tmp_path):
    built = json.loads((FIXTURES / "dumps" / "mixed.graph.json").read_text())
    for node in built["nodes"]:
        if node["op"] == "tvm_op":
            node["name"] = "tvmgen_default_fused_nn_relu"
            node["attrs"] = {**node["attrs"], "func_name": node["name"]}
            node["attrs"].pop("Compiler", None)
    (tmp_path / "graph.json").write_text(json.dumps(built))
    report = partdiff.show(tmp_path / "graph.json")
    assert said(report).startswith("No backend was used: graph.json holds only fused CPU kernels.")
    assert checked(report)["unexplained"] == []


def test_quantised_layers_that_run_in_float_are_said_to():
    def body(net, x):
        scale, zero = relay.const(0.1), relay.const(0)
        return net.conv(relay.qnn.dequantize(relay.qnn.quantize(x, scale, zero), scale, zero))

    report = partdiff.show(build(body), backend=toy(), fixes=False)
    (other,) = checked(report)["other_precision"]
    assert other == {"in_file": "int8", "runs_in": "float32", "layers": 1, "macs": 9216}
    for format in ("text", "markdown", "html"):
        assert "of them in float32, not int8" in said(report, format)
    plain = partdiff.show(build(lambda net, x: net.conv(x)), backend=toy(), fixes=False)
    assert checked(plain)["other_precision"] == []


def test_a_cause_that_gains_nothing_is_advice():
    report = partdiff.show(build(lambda net, x: relay.erf(net.conv(x))), backend=toy())
    checked(report)
    assert (
        codes(report, "root") == [] and "gained nothing" in only(report, "unsupported-op").message
    )


def figures(on_host, regions):
    share = Share(10 - on_host, 10)
    return Figures("ok", [RegionFigures("r")] * regions, layers=share, macs=share)


@pytest.mark.parametrize(
    ("after", "beyond", "expected"),
    [
        ((0, 1), None, (4, 2)),
        ((0, 1), (0, 7), (0, 2)),  # the other run is worse than the model, and that is no gain
        ((0, 1), (9, 2), (4, 1)),
        ((0, 5), (0, 9), (0, 0)),
        ((1, 9), (1, 3), (0, -6)),
    ],
)
def test_a_gain_is_measured_against_the_model_as_it_is(after, beyond, expected):
    gain = gain_in_figures(figures(4, 3), figures(*after), beyond and figures(*beyond))
    assert (gain.layers, gain.regions) == expected


def test_splitting_an_offloaded_layer_wins_none():
    split = replace(figures(4, 3), layers=Share(9, 13))
    assert gain_in_figures(figures(4, 3), split) == Gain(0, 0, 0, 0)


def test_help_that_was_tried_in_vain_is_withdrawn_unless_the_search_was_cut_short():
    model = build(lambda net, x: net.conv(net.conv(x)), "NHWC")
    report = partdiff.show(model, backend="bnns", fixes=False)
    assert "convert the layout" in report.root_causes[0].help
    tried = Fix("left", "no-effect", "convert it", 2, {}, after=report.sides[0].figures)
    report.fixes = [tried]
    assert reviewed(report).root_causes[0].help == NO_CURE and "No fix was found" in said(report)
    report.failed_experiments = [FailedExperiment("left", "a trial", "timeout", "it was slow")]
    assert "convert the layout" in reviewed(report).root_causes[0].help


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda d: d["findings"][0]["gain"].update(layers=1), "there are 0 to win"),
        (lambda d: d["findings"][0]["gain"].update(regions=len(d["regions"])), "regions, and"),
        (lambda d: d["findings"][0]["gain"].update(regions=-1), "gains nothing"),
        (lambda d: d["findings"][0].update(help="this needs retraining"), "advises retraining"),
        (lambda d: d["findings"][0].update(help="freeze the weights"), "advises freezing"),
        (lambda d: d["fixes"][0]["steps"].clear(), "do not end in"),
        (lambda d: d["fixes"][0]["resolves"].append("f99"), "which the report lacks"),
    ],
)
def test_the_invariants_notice_a_wrong_report(encoder, change, complaint):
    data = checked(encoder)
    change(data)
    assert any(complaint in each for each in violations(data))


@pytest.mark.parametrize("is_diff", [False, True])
@pytest.mark.parametrize("length", [1, 12, 300])
def test_any_report_fits_in_60_lines_and_verbose_has_the_rest(encoder, is_diff, length):
    long = " ".join(["名前/" + "x" * 9] * length)
    report = copy.deepcopy(encoder)
    if is_diff:
        snapshot = report.sides[0].snapshot
        fixes = [*report.fixes, *(replace(fix, side="right") for fix in report.fixes)]
        report = replace(partdiff.diff(snapshot, snapshot), findings=report.findings, fixes=fixes)
    for side in report.sides:
        side.label, side.fix_arguments = side.name + long, [long]
        side.snapshot.backend_label = long
    for fix in report.fixes:
        fix.steps = [replace(step, summary=long, flags=[long]) for step in fix.steps] * 9
    first = replace(report.findings[0], message=long, nodes=[long] * 9, notes=[long], help=long)
    report.findings = [replace(first, id=f"x{number}") for number in range(20)]
    report.notes = [f"{number} {long}" for number in range(20)]
    text = partdiff.render(report)
    rows = sum(np.ceil(max(len(line) + 2 * line.count("名"), 1) / 80) for line in text.splitlines())
    assert rows <= 60 and "Do this" in text and "root cause" in text and "--verbose has" in text
    if length == 1:
        verbose = to_text(lambda console: terminal.draw(console, report, verbose=True))
        assert verbose.count("root cause") == 20 and "note: 19" in verbose
