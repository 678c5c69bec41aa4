"""A cause is a hypothesis until a run bears it out."""

import json

import pytest
from nets import build, codes, confirmed, only, two_convs
from support import FIXTURES, toy
from tvm import relay
from worker.engines.relax.kit import Net

import partdiff

relu = relay.nn.relu
CAUSES = FIXTURES / "causes"
DPU = {"backend": "vitis_ai", "options": {"pyxir": "0.3.5"}}


def between(*middles):
    def body(net, x):
        for middle in middles:
            x = middle(net.conv(x))
        return net.conv(x)

    return build(body)


def long_sigmoid(x):
    return relay.const(1.0) / (relay.const(1.0) + relay.exp(relay.negative(x)))


def there_and_back(x):
    return relay.cast(relay.cast(x, "float64"), "float32")


def test_the_demos_cause_has_its_gain_and_its_consequences():
    report = partdiff.demo()
    data = json.loads(partdiff.render(report, "json"))
    root, *rest = data["findings"]
    assert (root["id"], root["status"], root["caused_by"]) == ("f1", "confirmed", [])
    assert root["gain"] == {"layers": 3, "macs": 932352, "regions": 0, "boundary_bytes": 12504}
    assert [(f["role"], f["status"], f["caused_by"]) for f in rest] == [
        ("consequence", "confirmed", ["f1"])
    ] * 2
    assert data["fixes"][0]["resolves"] == ["f1", "f2", "f3"]
    text = partdiff.render(report)
    assert "3 layers and 92.2% of the MACs" in " ".join(text.split())
    assert len(text.splitlines()) <= 45


def test_without_runs_all_is_untested_and_nothing_is_called_equal():
    report = partdiff.diff(between(relay.sigmoid), between(relay.erf), backend=toy(), fixes=False)
    assert {(f.status, f.gain) for f in report.findings} <= {("untested", None)}
    other = partdiff.diff(between(relu), between(relay.erf), backend=toy(), fixes=False)
    assert codes(other, "root") == ["unsupported-op"]
    assert all(f.caused_by for f in partdiff.demo(fixes=False).findings if f.role == "consequence")


def test_an_equal_fragment_is_one_spelling_and_is_replaced():
    report = partdiff.diff(between(relay.sigmoid), between(long_sigmoid), backend="tensorrt")
    (root,) = report.root_causes
    assert (root.code, root.status, root.gain.regions) == ("op-spelling", "confirmed", 1)
    assert "1 / (1 + exp(-x))" in root.message
    assert [len(side) for side in root.fragments] == [4, 1]
    assert confirmed(report)[0].closes_gap


def test_another_function_is_never_a_spelling(tmp_path):
    def model(activation):
        net = Net(opset=14).conv("first").add(activation, "act").conv("last")
        return net.save(tmp_path / f"{activation}.onnx")

    report = partdiff.diff(model("Relu"), model("HardSwish"), **DPU)
    (root,) = report.root_causes
    assert (root.code, root.status) == ("different-computation", "confirmed")
    assert "HardSwish" in root.message
    assert not any(fix.closes_gap for fix in confirmed(report))


def test_another_function_is_named_where_the_placement_is_the_same():
    report = partdiff.diff(CAUSES / "same_a.onnx", CAUSES / "same_b.onnx", backend="tensorrt")
    (advice,) = report.findings
    assert (report.exit_code, advice.code, advice.role) == (0, "different-computation", "advice")
    assert "tanh" in advice.message and "relu" in advice.message


def test_an_identity_is_dropped_without_another_side():
    report = partdiff.show(between(there_and_back), backend="tensorrt")
    (root,) = report.root_causes
    assert (root.code, root.status, root.gain.regions) == ("redundant-op", "confirmed", 1)
    assert (len(confirmed(report)[0].after.regions), report.fixes[0].resolves) == (1, [root.id])


def test_what_a_pass_puts_around_an_identity_follows_from_it():
    def body(net, x):
        same = relay.reshape(net.conv(relu(net.conv(x))), [1, 4, 8, 8])
        return relay.nn.softmax(relay.reshape(net.conv(same), [1, -1]))

    report = partdiff.show(build(body), backend="vitis_ai")
    (root,) = report.root_causes
    assert (root.code, root.gain.layers) == ("redundant-op", 1)
    assert "layout-transform" in codes(report, "consequence")


def test_two_faults_are_two_roots_and_the_costlier_is_first():
    report = partdiff.show(between(relay.erf, relay.cos, relay.cos), backend=toy())
    assert len(report.root_causes) == 1  # one reason: no rule for either
    report = partdiff.show(between(there_and_back, relay.erf, relay.erf), backend=toy())
    assert [(f.code, f.gain.regions) for f in report.root_causes] == [
        ("unsupported-op", 2),
        ("redundant-op", 1),
    ]


def test_causes_that_gain_only_together_are_one():
    def both(x):
        return relay.erf(relay.cast(relay.cast(x, "float16"), "float32") + relay.const(3.0))

    report = partdiff.show(between(both), backend="tensorrt", options={"version": "6.0.1"})
    (root,) = report.root_causes
    assert (root.status, root.gain.regions) == ("confirmed", 1)


def test_a_cycle_follows_from_what_is_on_the_host_path():
    report = partdiff.show(between(lambda a: a + relay.erf(a)), backend=toy())
    cycle = only(report, "region-cycle")
    assert (cycle.caused_by, cycle.status) == ([only(report, "unsupported-op").id], "confirmed")


def test_a_skipped_pass_that_would_not_help_disappears(tmp_path):
    (tmp_path / "half.py").write_text(
        "import tvm\nfrom tvm import relay\n"
        "from tvm.relay.op.contrib.bnns import partition_for_bnns\n"
        "def partition(mod, params):\n"
        "    there = relay.transform.ConvertLayout({'nn.conv2d': ['NCHW', 'OIHW']})\n"
        "    back = relay.transform.ConvertLayout({'nn.conv2d': ['NHWC', 'HWIO']})\n"
        "    return partition_for_bnns(tvm.transform.Sequential([there, back])(mod), params)\n"
    )
    model, backend = build(two_convs, "NHWC"), f"{tmp_path / 'half.py'}:partition"
    assert codes(partdiff.show(model, backend=backend, fixes=False), "root") == ["pass-skipped"]
    assert codes(partdiff.show(model, backend=backend), "root") == ["layout-mismatch"]


@pytest.mark.parametrize(
    "settings", [{"backend": FIXTURES.parent / "examples" / "npu.toml"}, DPU], ids=["rules", "dpu"]
)
def test_support_is_assumed_under_a_rules_file_and_on_the_dpu(settings):
    model = build(lambda n, x: n.conv(relay.erf(n.conv(x))), "NHWC")
    (root,) = partdiff.show(model, **settings).root_causes
    assert (root.code, root.proof, root.gain.counts) == ("unsupported-op", "assumed-support", True)


def test_support_is_assumed_on_relax(tmp_path):
    model = Net().conv("first").add("IsNaN", "nan").add("Cast", "cast", to=1).conv("last")
    report = partdiff.show(model.save(tmp_path / "m.onnx"), backend="tensorrt", engine="relax")
    (root,) = report.root_causes
    assert (root.proof, root.gain.regions) == ("assumed-support", 1)


def test_a_well_known_composite_is_one_cause():
    report = partdiff.show(CAUSES / "silu_slices.onnx", fixes=False, **DPU)
    told = [finding.message for finding in report.root_causes]
    assert [sum(word in m for m in told) for word in ("SiLU", "slice", "resize")] == [1, 1, 1]
    assert len(told) == 3


def test_an_integer_model_on_the_dpu_has_one_cause():
    (root,) = partdiff.show(CAUSES / "int8.tflite", **DPU).root_causes
    assert root.code == "quantization"
    assert "float" in root.message


def test_per_channel_scales_are_named():
    pair = CAUSES / "per_tensor.tflite", CAUSES / "per_channel.tflite"
    (root,) = partdiff.diff(*pair, backend="arm_compute_lib", fixes=False).root_causes
    assert (root.code, root.check.rule) == ("quantization", "arm_compute_lib.qnn_conv2d")
    assert "per-channel" in root.message and "per-tensor" in root.message
    assert root.help


def test_a_users_step_that_changes_the_numbers_is_named(tmp_path):
    (tmp_path / "steps.py").write_text(
        "from tvm import relay\n"
        "def double(mod):\n"
        "    main = mod['main']\n"
        "    mod['main'] = relay.Function(main.params, main.body + main.body)\n"
        "    return mod\n"
    )
    model = build(two_convs)
    changed = partdiff.show(model, backend="tensorrt", before=[f"{tmp_path / 'steps.py'}:double"])
    assert any("changes the model's results" in note for note in changed.notes)
    assert not partdiff.show(model, backend="tensorrt", before=["FoldConstant"]).notes
