"""Each cause fires on the smallest network that has it, and stays silent on its twin."""

import pytest
from nets import build, codes, only, two_convs
from support import FIXTURES, MNIST_ONNX, MNIST_TF, pair, toy
from tvm import relay

import partdiff

relu = relay.nn.relu


def diff(left, right, backend, **keywords):
    return partdiff.diff(left, right, backend=backend, fixes=False, **keywords)


def show(model, backend, **keywords):
    return partdiff.show(model, backend=backend, fixes=False, **keywords)


def test_layout_mismatch_is_one_finding_with_the_users_names():
    report = diff(MNIST_TF, MNIST_ONNX, "arm_compute_lib")
    finding = only(report, "layout-mismatch")
    assert (finding.role, finding.side, finding.introduced_by) == ("root", "right", "exporter")
    assert finding.nodes[:4] == ["conv_1", "conv_3", "conv_5", "conv_7"]
    assert finding.check.reason == "data_layout is NCHW, needs NHWC"
    assert finding.check.location.startswith("arm_compute_lib.py:")
    assert not report.unexplained


def test_a_skipped_conversion_is_the_root_and_the_layout_its_consequence():
    report = diff(MNIST_TF, MNIST_ONNX, "tensorrt")
    assert codes(report, "root") == ["pass-skipped"]
    assert codes(report, "consequence") == ["layout-mismatch"]
    assert "ConvertLayout" in only(report, "pass-skipped").message
    assert diff(MNIST_TF, MNIST_ONNX, "tensorrt", opt_level=3).same_placement


def test_a_skipped_pass_that_would_not_help_is_not_blamed():
    assert codes(diff(*pair("conv_bias_relu"), "bnns"), "root") == ["layout-mismatch"]


def test_a_layout_that_the_user_asked_for_is_blamed_on_the_configuration():
    report = diff(MNIST_ONNX, MNIST_ONNX, "bnns", before=["right:convert-layout=NHWC"])
    assert only(report, "layout-mismatch").introduced_by == "configuration"


def test_a_batch_norm_that_interrupts_a_pattern():
    kept = build(lambda n, x: relu(n.batch_norm(n.conv(x))))
    folded = build(lambda n, x: relu(n.bias_add(n.conv(x))))
    report = diff(kept, folded, "bnns")
    assert codes(report, "root") == ["batch-norm-folded"]
    assert report.root_causes[0].side == "left"
    harmless = diff(kept, folded, "tensorrt")
    assert harmless.same_placement
    assert not harmless.findings
    assert any("nn.batch_norm" in note for note in harmless.notes)


def test_add_against_bias_add():
    added = build(lambda n, x: relu(n.add(n.conv(x))), "NHWC")
    biased = build(lambda n, x: relu(n.bias_add(n.conv(x))), "NHWC")
    report = diff(added, biased, "arm_compute_lib")
    assert codes(report, "root") == ["op-spelling"]
    assert "nn.bias_add" in report.root_causes[0].message
    assert codes(show(added, "arm_compute_lib"), "root") == ["op-spelling"]
    assert not show(biased, "arm_compute_lib").findings
    assert not diff(added, biased, "tensorrt", opt_level=3).findings


def test_the_importer_is_blamed_for_its_own_spelling():
    finding = only(diff(*pair("conv_bias_relu"), "cudnn"), "op-spelling")
    assert (finding.side, finding.introduced_by) == ("left", "importer")


def test_an_explicit_pad():
    explicit = build(lambda n, x: n.conv(n.pad(n.conv(x)), padding=(0, 0)), "NHWC")
    implicit = build(lambda n, x: n.conv(n.conv(x)), "NHWC")
    report = diff(explicit, implicit, "tensorrt", opt_level=3)
    assert codes(report, "root") == ["op-spelling"]
    assert "nn.pad" in report.root_causes[0].message
    assert diff(explicit, implicit, "arm_compute_lib").same_placement


def test_stop_fusion_between_layers():
    cut = build(lambda n, x: n.conv(relay.annotation.stop_fusion(relu(n.conv(x)))))
    report = diff(cut, build(two_convs), "tensorrt")
    assert codes(report) == ["unsupported-op"]
    assert "stop_fusion" in report.findings[0].message
    last = build(lambda n, x: relay.annotation.stop_fusion(two_convs(n, x)))
    assert not diff(last, build(two_convs), "tensorrt").findings


def test_a_transpose_between_layers():
    def there_and_back(net, x):
        return net.conv(relay.transpose(relay.transpose(net.conv(x), [0, 2, 3, 1]), [0, 3, 1, 2]))

    plain = build(lambda n, x: n.conv(n.conv(x)))
    assert codes(diff(build(there_and_back), plain, toy())) == ["layout-transform"]
    assert not diff(build(there_and_back), plain, "tensorrt").findings


def test_unbound_weights():
    loose, bound = build(two_convs, bound=False), build(two_convs)
    report = diff(loose, bound, "tensorrt", options={"bind_params": False})
    assert codes(report, "root") == ["unbound-params"]
    assert report.root_causes[0].introduced_by == "configuration"
    assert not diff(loose, bound, "tensorrt").findings


def test_a_symbolic_batch():
    def conv(net, x):
        return net.conv(x)

    symbolic, fixed = build(conv, "NHWC", batch=relay.Any()), build(conv, "NHWC")
    assert codes(diff(symbolic, fixed, "arm_compute_lib"), "root") == ["dynamic-shape"]
    assert not diff(symbolic, fixed, toy()).findings


def test_quantisation_on_one_side():
    def through_int8(net, x):
        scale, zero = relay.const(0.1), relay.const(0)
        small = relay.qnn.quantize(relu(net.conv(x)), scale, zero)
        return net.conv(relay.qnn.dequantize(small, scale, zero))

    assert codes(diff(build(through_int8), build(two_convs), toy()), "root") == ["quantization"]
    assert not diff(build(through_int8), build(through_int8), toy()).findings


def test_a_path_that_leaves_the_region():
    def around(between):
        def body(net, x):
            a = net.conv(x)
            return relay.add(a, between(a))

        return build(body)

    report = show(around(relay.erf), toy())
    assert codes(report, "root") == ["unsupported-op"]
    assert "erf" in only(report, "region-cycle").message
    assert not show(around(relu), toy()).findings
    assert "region-cycle" not in codes(show(build(lambda n, x: relu(relay.erf(n.conv(x)))), toy()))


def test_a_region_that_only_concatenates_a_tuple():
    lone = build(lambda n, x: relay.concatenate([relay.erf(x), relay.exp(x)], 1))
    report = show(lone, toy(), options={"tuples": False})
    assert codes(report, "advice") == ["tuple-boundary", "trivial-region"]
    assert "Flatten the tuple in the codegen" in only(report, "tuple-boundary").message
    fed = build(lambda n, x: relay.concatenate([n.conv(x), n.conv(x)], 1))
    assert not show(fed, toy()).findings


@pytest.mark.parametrize(("step", "fires"), [("add_fusable", True), ("add_opaque", False)])
def test_an_external_operator_that_is_not_opaque(step, fires):
    plugin = FIXTURES / "plugins" / "custom_op.py"
    report = show(MNIST_ONNX, "tensorrt", plugins=[plugin], before=[f"{plugin}:{step}"])
    assert report.sides[0].figures.status == "ok"
    assert ("fusable-external-op" in codes(report)) == fires


def test_two_different_models_get_no_other_explanation():
    report = diff(MNIST_TF, pair("residual")[1], "tensorrt")
    assert set(codes(report)) == {"different-models"}
    assert report.same_placement is False


def test_other_weights_do_not_make_another_model():
    report = diff(build(two_convs), build(two_convs, seed=1), "tensorrt")
    assert (report.same_placement, report.findings) == (True, [])
    assert any("weights differ in 2 layers" in note for note in report.notes)


def test_a_pattern_that_can_never_match():
    squeezed = build(lambda n, x: relu(relay.squeeze(n.conv(x, 8, padding=(0, 0)), [2, 3])))
    reshaped = build(lambda n, x: relu(relay.reshape(n.conv(x, 8, padding=(0, 0)), [1, 4])))
    report = diff(squeezed, reshaped, "tensorrt")
    finding = only(report, "pattern-miss")
    assert (finding.introduced_by, finding.evidence) == ("backend", "inferred")
    assert finding.check.rule == "tensorrt.squeeze"


def test_a_spelling_is_not_blamed_for_a_pattern_that_would_miss_anyway():
    model = build(lambda n, x: relay.clip(n.bias_add(n.conv(x)), 0, 6))
    assert "op-spelling" not in codes(show(model, "cutlass"))


def test_a_pruned_region():
    cut = build(lambda n, x: relu(relay.nn.lrn(n.conv(x))))
    report = show(cut, "tensorrt", options={"remove_no_mac_subgraphs": True})
    assert "no heavy compute" in only(report, "region-dropped").message
    assert only(report, "region-dropped").remedies == ["option:remove_no_mac_subgraphs=false"]
    assert "region-dropped" not in codes(show(cut, "tensorrt"))


def test_a_backend_that_shows_no_rules_leaves_things_unexplained(tmp_path):
    source = tmp_path / "idle.py"
    source.write_text("def partition(mod):\n    return mod\n")
    report = show(build(two_convs), f"{source}:partition")
    assert not report.findings
    assert "2 nn.conv2d and 1 nn.relu" in report.unexplained[0].message


def test_a_region_that_only_moves_data_is_a_difference():
    def moved(x):
        return relay.transpose(x, [0, 1, 3, 2])

    within = build(lambda n, x: n.conv(moved(relay.nn.lrn(relay.nn.lrn(n.conv(x))))))
    alone = build(lambda n, x: n.conv(relay.nn.lrn(moved(relay.nn.lrn(n.conv(x))))))
    report = diff(within, alone, "tensorrt")
    assert [len(side.figures.regions) for side in report.sides] == [2, 3]
    assert [loss.kind for loss in report.differences.losses] != []
    assert report.root_causes
