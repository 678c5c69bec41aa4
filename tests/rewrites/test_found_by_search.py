"""Each kind of fault gets its fix, and each rewrite leaves alone what it cannot do exactly."""

import numpy as np
import onnx
import pytest
import tvm
from nets import build, confirmed
from rewrites.rewriting import after, checked, names, opened, rewritten
from support import FIXTURES
from tvm import relay
from worker.engines.relax.kit import Net

import partdiff

FILES = FIXTURES / "fixes"
c = relay.const


def best(*files, backend="tensorrt", **keywords):
    models = [FILES / each if isinstance(each, str) else each for each in files]
    look = partdiff.show if len(models) == 1 else partdiff.diff
    return confirmed(look(*models, backend=backend, **keywords))[0]


def outcome(fix):
    return str(fix.after.layers), len(fix.after.regions)


def module(output):
    return tvm.IRModule.from_expr(output), {}


def test_a_transposed_convolution_gets_the_kernel_layout_that_was_asked_for():
    fix = best("convt.onnx")
    assert (fix.before, outcome(fix)) == (["convert-layout=NCHW,OIHW"], ("1 of 1", 1))


def test_a_chunk_by_slices_becomes_one_region():
    assert outcome(best("chunk_old.onnx", "chunk_new.onnx")) == ("3 of 3", 1)


def test_a_region_without_compute_is_given_up():
    fix = best("postprocess.onnx")
    assert (fix.options["remove_no_mac_subgraphs"], outcome(fix)) == (True, ("2 of 2", 1))


def test_a_change_that_gains_nothing_is_not_confirmed():
    report = partdiff.show(FILES / "dilated.onnx", backend="vitis_ai")
    found = [(fix.flags, outcome(fix)) for fix in confirmed(report)]
    assert found == [(["--option=pyxir=0.3.5"], ("9 of 9", 1))]


def test_a_variance_is_spelled_out():
    fix = best("ln_old.onnx", "ln_new.onnx")
    assert (outcome(fix), fix.after.host_ops) == (("2 of 2", 1), {})
    assert not fix.options["implicit_batch"]


def test_quantised_weights_are_folded_for_a_backend_of_floats():
    fix = best("conv.onnx", "conv_qdq.onnx")
    assert (fix.before, outcome(fix)) == (["lower-qdq=float"], ("1 of 1", 1))


def test_qdq_becomes_integer_operators_for_a_backend_of_integers(tmp_path):
    rules = tmp_path / "npu.toml"
    rules.write_text('[ops."qnn.conv2d"]\n[ops."nn.bias_add"]\n[ops."qnn.requantize"]\n')
    fix = best("conv_qdq.onnx", backend=str(rules))
    assert (fix.before, outcome(fix)) == (["lower-qdq=integer"], ("1 of 1", 1))


def test_the_bias_after_a_quantised_layer_is_restored():
    fix = best("quantised_nchw.onnx", backend="arm_compute_lib")
    assert (fix.before, outcome(fix)) == (["convert-layout=NHWC", "add-as-bias-add"], ("2 of 2", 2))


def test_transposes_cancel_across_clips_and_pads():
    fix = best("transposed.pb", backend=str(FILES / "npu.toml"))
    assert (fix.before, outcome(fix)) == (["cancel-transposes"], ("3 of 3", 1))


def test_a_bias_that_the_importer_left_unfolded_is_folded():
    fix = best("poolconv.pb", backend="arm_compute_lib")
    assert (fix.before, fix.after.host_ops) == (["fold-constants", "add-as-bias-add"], {})


def test_arithmetic_on_shapes_is_folded(tmp_path):
    def body(net, x):
        x = net.conv(x)
        sizes = relay.take(relay.shape_of(x, "int64"), c(np.int64([0, 1, 3, 2])))
        return net.conv(relay.reshape(relay.sum(relay.reshape(x, sizes), 2), (1, 4, 2, 4)))

    rules = tmp_path / "npu.toml"
    rules.write_text('[ops."nn.conv2d"]\n[ops.reshape]\n[ops.sum]\n')
    fix = best(build(body), backend=str(rules))
    assert (fix.before, fix.after.host_ops) == (["fold-shapes"], {})


def test_transposes_cancel_across_whatever_has_no_layout():
    def body(net, x):
        x = relay.transpose(x, (0, 2, 3, 1))
        x = relay.nn.batch_norm(x, *[c(np.float32([1, 2, 3, 4]))] * 4, axis=3)[0]
        first, second = relay.split(x * c(np.float32([1, -2, 3, 4])), 2, -1)
        x = relay.concatenate([relay.nn.softmax(second, 2), relay.tanh(first)], 3)
        x = relay.strided_slice(x - relay.mean(x, [1], keepdims=True), [0, 1], [1, 7])
        x = relay.nn.pad(x, [(0, 0), (0, 1), (2, 0), (0, 0)])
        return relay.transpose(relay.sum(x, 1), (0, 2, 1))

    assert "transpose" not in rewritten(build(body), "cancel-transposes")


def test_a_transpose_is_not_multiplied():
    def body(net, x):
        x = relay.transpose(x, (0, 1, 3, 2))
        return net.conv(relay.tanh(x)) + net.conv(relay.erf(x))

    assert rewritten(build(body), "cancel-transposes").count("transpose") == 1


def test_on_relax_too(tmp_path):
    net = Net().add("Transpose", "a", perm=[0, 2, 3, 1]).add("Softmax", "b", axis=2)
    net.add("Mul", "c", net.constant([1, 2, 3, 4])).add("Concat", "d", "b", axis=3)
    net.add("Transpose", "e", perm=[0, 3, 1, 2]).add("MaxPool", "f", kernel_shape=[2, 3])
    with opened(net.save(tmp_path / "net.onnx"), engine="relax") as (model,):
        assert checked(model, "cancel-transposes") == "softmax multiply concat max_pool2d"
        assert checked(model, "transpose-around=NHWC").count("permute_dims") == 2
        assert after(model, "transpose-around=NHWC").nodes[-2].layout == "NHWC"


@pytest.mark.parametrize(
    ("op", "shape", "kernel", "layout"),
    [
        ("nn.conv1d", (1, 4, 8), (2, 4, 3), "NWC"),
        ("nn.conv3d", (1, 4, 3, 5, 6), (2, 4, 1, 3, 3), "NDHWC"),
        ("nn.upsampling", (1, 4, 3, 5), None, "NHWC"),
    ],
)
def test_every_operator_with_a_layout_is_converted(op, shape, kernel, layout, tmp_path):
    rules = tmp_path / "npu.toml"
    key = "data_layout" if kernel else "layout"
    rules.write_text(f'[ops."{op}"]\nattrs.{key} = "{layout}"\n')
    x = relay.var("x", shape=shape)
    if kernel:
        weight = c(np.random.default_rng(0).normal(size=kernel).astype("float32"))
        x = getattr(relay.nn, op[3:])(x, weight, channels=2, kernel_size=kernel[2:])
    else:
        x = relay.nn.upsampling(x, 2, 2)
    (root,) = partdiff.show(module(x), backend=str(rules), fixes=False).root_causes
    with opened(module(x)) as (model,):
        steps = [each.written for each in root.remedies]
        checked(model, *steps)
        assert [node.layout for node in after(model, *steps).nodes if node.op == op] == [layout]


RESIZES = [
    ("asymmetric", "floor", 16, True),
    ("half_pixel", "round_prefer_floor", 16, True),
    ("tf_half_pixel_for_nn", "floor", 24, True),
    ("half_pixel", "floor", 16, False),
    ("asymmetric", "round", 16, False),
    ("asymmetric", "ceil", 16, False),
    ("align_corners", "", 24, False),
    ("half_pixel", "round_prefer_ceil", 12, False),
]


def test_a_resize_is_simplified_only_if_it_picks_the_same_pixels():
    def body(net, x):
        return relay.Tuple(
            [
                relay.image.resize2d(x, (size, size), None, "NCHW", "nearest_neighbor", *modes)
                for *modes, size, _ in RESIZES
            ]
        )

    expected = [same for *_, same in RESIZES]
    with opened(build(body)) as (model,):
        ops = checked(model, "resize-as-upsampling").split()
        checked(model, "simplify-resize")
        nodes = after(model, "simplify-resize").nodes[1:]
    assert [op == "upsampling" for op in ops] == expected
    assert [
        node.attrs["rounding_method"] == ""
        and node.attrs["coordinate_transformation_mode"] == "asymmetric"
        for node in nodes
    ] == expected


def test_a_resize_that_picks_other_pixels_gets_no_such_proposal():
    report = partdiff.show(FILES / "seg.onnx", backend="vitis_ai", fixes=False)
    assert "image.resize2d" in report.sides[0].figures.host_ops
    assert not [r for each in report.findings for r in each.remedies if "resize" in r]


def test_integers_and_widening_biases_are_left_alone():
    x = relay.var("x", shape=(1, 4, 3, 3), dtype="int32")
    narrow = relay.nn.conv2d(relay.cast(x, "float32"), c(np.ones((1, 4, 1, 1), "float32")))
    widened = narrow + c(np.ones((4, 1, 1), "float32"))
    parts = relay.mean(x, [2, 3], True), relay.nn.global_avg_pool2d(x), widened
    with opened(module(relay.Tuple(parts))) as (model,):
        before = names(after(model, "bind-params"))
        for step in ("mean-as-pool", "pool-as-mean", "add-as-bias-add"):
            assert names(after(model, step)) == before


PLUGIN = """\
import partdiff
from tvm import relay
from tvm.relay import dataflow_pattern as dfp


def expand_sinh(mod):
    class Rewriter(dfp.DFPatternCallback):
        def callback(self, old, new, _):
            x = new.args[0]
            return (relay.exp(x) - relay.exp(relay.negative(x))) * relay.const({scale})

    rewriter = Rewriter(rewrite_once=True)
    rewriter.pattern = dfp.is_op("sinh")(dfp.wildcard())
    mod["main"] = dfp.rewrite(rewriter, mod["main"])
    return mod


partdiff.register_rewrite(expand_sinh, summary="write sinh by exp", operators=["sinh"])
"""


@pytest.mark.parametrize(("scale", "status"), [(0.5, "confirmed"), (0.6, "worse")])
def test_a_plugins_rewrite_is_tried_and_checked(scale, status, tmp_path):
    plugin, rules = tmp_path / "plugin.py", tmp_path / "npu.toml"
    plugin.write_text(PLUGIN.format(scale=scale))
    operators = ("nn.conv2d", "exp", "negative", "subtract", "multiply")
    rules.write_text("".join(f'[ops."{op}"]\n' for op in operators))
    model = build(lambda net, x: net.conv(relay.sinh(net.conv(x))))
    (fix,) = partdiff.show(model, backend=str(rules), plugins=[str(plugin)]).fixes
    assert (fix.status, fix.summary, fix.before) == (status, "write sinh by exp", ["expand-sinh"])
    assert "def expand_sinh(mod)" in fix.python


@pytest.mark.parametrize("axes", [[2], [2, 3]])
def test_code_that_needs_a_workaround_for_the_importer_says_so(axes, tmp_path):
    text = f"""<ir_version: 8, opset_import: ["" : 13]>
    g (float[1,1,4,4] x) => (float[1,1,?,?] y) <float[1,1,1,1] w = {{2}}, int64[{len(axes)}] axes =
    {{{", ".join(map(str, axes))}}}, int64[8] pads = {{0, 0, 1, 1, 0, 0, 1, 1}}> {{
        a = Conv(x, w)
        b = Pad(a, pads)
        c = Conv(b, w)
        y = ReduceSum(c, axes)
    }}"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    report = partdiff.show(tmp_path / "m.onnx", backend="tensorrt")
    assert confirmed(report)[0].python
    # Stock TVM misreads a sum over several axes.
    assert ("this code assumes" in partdiff.render(report)) == (len(axes) > 1)
