"""`verify`, and the numeric check of rewrites."""

import json

import numpy as np
import pytest
from provider_models import model as text_model
from support import CASES, FIXTURES, MNIST_ONNX, MNIST_TF, pair
from worker.numerics.graphs import ints, noise, save

import partdiff
from partdiff import cli
from partdiff.config import Config
from partdiff.experiments.models import open_models
from partdiff.experiments.numerics import check_steps
from partdiff.report.view import verification

KERNEL = noise(4, 4, 3, 3)


def net(path, kernel=KERNEL, activation="Relu", bounds=(), name="act"):
    def body(g, x):
        y = g.Conv(g.Div(x, 255.0), kernel, name="layer")
        return g.conv(getattr(g, activation)(y, *bounds, name=name), 1)

    return str(save(path, body))


def places(result):
    return [(place.left, place.right) for place in result.differences]


def step(tmp_path, pattern, replacement):
    file = tmp_path / "step.py"
    file.write_text(
        "from tvm import relay\n"
        "class Edit(relay.ExprMutator):\n"
        "    def visit_call(self, old):\n"
        "        new = super().visit_call(old)\n"
        f"        return {replacement} if {pattern} else new\n"
        "def step(mod):\n"
        "    mod['main'] = Edit().visit(mod['main'])\n"
        "    return mod\n"
    )
    return f"{file}:step"


def checked(model, *steps, **settings):
    with open_models([model], Config(**settings), needs_backend=False) as (opened,):
        return check_steps(opened.content, [], list(steps))


def test_two_formats_and_two_input_layouts_are_equal(capsys):
    assert cli.run(["verify", *map(str, pair("residual")), "--format", "json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["schema"], report["same_outputs"], report["first_difference"]) == (1, True, None)
    assert "transposed by [0, 3, 1, 2]" in report["notes"][0]
    assert partdiff.verify(MNIST_TF, MNIST_ONNX).same_outputs


def test_each_difference_is_named_in_each_file_and_every_format(tmp_path, capsys):
    left = net(tmp_path / "a.onnx")
    right = net(tmp_path / "b.onnx", KERNEL.swapaxes(2, 3), "Tanh", name="<b>\x1b::error::")
    result = partdiff.verify(left, right)
    assert places(result) == [(["layer"], ["layer"]), (["act"], ["<b>\x1b::error::"])]
    assert cli.run(["verify", left, right, "--format=json", f"--html={tmp_path}/page.html"]) == 1
    first = json.loads(capsys.readouterr().out)["first_difference"]
    assert first == {"left": ["layer"], "right": ["layer"], "error": pytest.approx(1, abs=0.9)}
    page = (tmp_path / "page.html").read_text()
    assert page.count("<rect") == len(result.layers) == 4
    assert page.count('class="differs"') == 2
    assert "&lt;b&gt;" in page
    for format in "text", "markdown", "html":
        shown = partdiff.render(result, format)
        assert "Tanh" in shown
        assert "\x1b" not in shown


def test_a_lost_upper_bound_that_no_whole_run_reaches(tmp_path):
    bounded = net(tmp_path / "a.onnx", activation="Clip", bounds=(0.0, 6.0))
    result = partdiff.verify(bounded, net(tmp_path / "b.onnx"))
    assert (result.same_outputs, places(result)) == (False, [(["act"], ["act"])])
    assert result.outputs[0].error == 0


def test_outputs_that_only_their_order_tells_apart(tmp_path):
    left = save(tmp_path / "a.onnx", lambda g, x: {"p": g.conv(x, 1), "q": g.conv(x, 2)})
    right = save(tmp_path / "b.onnx", lambda g, x: {"q": g.conv(x, 2), "p": g.conv(x, 1)})
    assert partdiff.verify(left, right).exit_code == 2
    fewer = save(tmp_path / "c.onnx", lambda g, x: g.conv(x, 1))
    assert partdiff.verify(left, fewer).first_difference.reason.endswith("are 2 and 1")


def test_swapped_inputs_and_a_transposed_output_differ(tmp_path):
    def two(name, body):
        return save(tmp_path / name, body, (1, 4, 4, 4), ("x", "y"))

    left = two("a.onnx", lambda g, x, y: g.Sub(x, y))
    for right in (
        two("b.onnx", lambda g, x, y: g.Sub(y, x)),
        two("c.onnx", lambda g, x, y: g.Transpose(g.Sub(x, y), perm=[0, 2, 3, 1])),
    ):
        assert partdiff.verify(left, right).same_outputs is False


def test_reordered_channels_are_not_called_different(tmp_path):
    def chain(order):
        def body(g, x):
            y = g.Relu(g.Conv(x, KERNEL[order], pads=[1] * 4))
            for seed in 1, 2:
                y = g.Relu(g.Conv(y, noise(4, 4, 3, 3, seed=seed)[order][:, order], pads=[1] * 4))
            return g.Conv(y, noise(4, 4, 3, 3, seed=3)[:, order])

        return save(tmp_path / f"{order[0]}.onnx", body)

    assert partdiff.verify(chain([0, 1, 2, 3]), chain([2, 0, 3, 1])).same_outputs is None


def staged(path, seed=0, stride=1, width=4):
    """Convolutions with biases, operators that follow the size, and a dense layer on it all."""

    def body(g, x):
        x = g.Relu(g.conv(x, seed, bias=[noise(4, seed=seed)], name="first"))
        x = g.Conv(x, noise(width, 4, 1, 1, seed=seed), strides=[stride] * 2, name="middle")
        x = g.Relu(x, name="act")
        x = g.Conv(x, noise(4, width, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER", name="last")
        x = g.Resize(g.Tanh(x), "", np.float32([1, 1, 2, 2]), name="up")
        features = 4 * (2 * -(-8 // (2 * stride))) ** 2
        return g.Gemm(g.Reshape(x, ints(1, features)), noise(features, 3), name="dense")

    return save(path, body)


def marked(result):
    return [row.name for row in verification.rows(result) if row.is_marked]


def test_other_weights_are_called_that_once_for_each_layer(tmp_path):
    result = partdiff.verify(staged(tmp_path / "a.onnx"), staged(tmp_path / "b.onnx", seed=1))
    said = " ".join(partdiff.render(result).split())
    assert "have other weights in 2 layers" in said
    assert "Conv `first` has other weights: 148 of 148 differ." in said
    assert marked(result) == ["first", "middle"]
    assert result.worst_layer.error == max(place.error for place in result.differences)


@pytest.mark.parametrize(
    ("change", "changed"),
    [({"stride": 3}, ["middle", "dense"]), ({"width": 6}, ["middle", "last"])],
)
def test_after_a_change_of_shape_only_the_changed_operators_are_marked(tmp_path, change, changed):
    result = partdiff.verify(staged(tmp_path / "a.onnx"), staged(tmp_path / "b.onnx", **change))
    assert [name for place in result.differences for name in place.left] == changed
    assert marked(result) == changed
    assert not any(place.other_weights for place in result.differences)
    layers = {row.left[0]: row for row in result.layers if row.is_layer}
    assert list(layers) == ["first", "middle", "last", "dense"]
    assert (layers["middle"].compared, layers["middle"].left_ops) == (False, ["Conv"])
    assert layers["middle"].reason
    assert "give another error" in verification.caption(result)


@pytest.mark.parametrize("size", [8, 5])
def test_unrelated_networks_are_called_that(tmp_path, size):
    def body(g, x):
        return g.MatMul(g.Tanh(g.MatMul(g.Flatten(x), noise(4 * size**2, 9))), noise(9, 3))

    other = save(tmp_path / "b.onnx", body, (1, 4, size, size))
    result = partdiff.verify(staged(tmp_path / "a.onnx"), other)
    assert (result.exit_code, result.unrelated, result.worst_layer) == (1, True, None)
    assert "are unrelated networks" in partdiff.render(result)
    assert "place" not in partdiff.render(result)


@pytest.mark.parametrize("engine", ["relay", "relax"])
def test_an_import_agrees_with_onnxruntime(engine):
    result = partdiff.verify(CASES / "residual.onnx", engine=engine)
    assert result.same_outputs
    assert result.right.startswith("onnxruntime")
    assert len(result.layers) > 3


def test_an_import_agrees_with_tensorflow():
    assert partdiff.verify(MNIST_TF).same_outputs


def test_a_wrong_converter_is_found_at_its_operator(tmp_path):
    (tmp_path / "plugin.py").write_text(
        "from tvm import relay\n"
        "from tvm.relay.frontend import onnx\n"
        "onnx.Softsign._impl_v1 = classmethod(lambda _, inputs, *rest: relay.tanh(inputs[0]))\n"
    )

    def body(g, x):
        return g.ArgMax(g.Softsign(g.conv(x), name="soft"), axis=1)

    result = partdiff.verify(save(tmp_path / "m.onnx", body), plugins=[tmp_path / "plugin.py"])
    assert (result.same_outputs, places(result)) == (False, [(["soft"], ["soft"])])


def test_real_data_is_used_and_checked(tmp_path):
    model, data = net(tmp_path / "m.onnx"), tmp_path / "x.npy"
    other = net(tmp_path / "n.onnx", activation="Abs")
    for fill, error in (0, 0), (255, pytest.approx(1, abs=0.9)):
        np.save(data, np.full((8, 8, 4), fill, "uint8"))
        result = partdiff.verify(model, other, inputs={"x": data})
        assert (result.real_input, result.outputs[0].error) == (True, error)
    with pytest.raises(partdiff.PartdiffError, match=r"no input 'y'.*'x'"):
        partdiff.verify(model, model, inputs={"y": data})
    np.save(data, np.zeros((3, 3)))
    with pytest.raises(partdiff.PartdiffError, match=r"x.npy: its shape is \[3, 3\]"):
        partdiff.verify(model, inputs={"x": data})
    data.write_text("1 2 3")
    with pytest.raises(partdiff.PartdiffError, match="no array of numbers"):
        checked(model, "fold-pads", inputs={"x": data})


def test_what_cannot_be_compared_is_refused(tmp_path, capsys):
    for stored in "formats/snapshot-1.json", "dumps/mixed.relay.txt":
        assert cli.run(["verify", str(MNIST_ONNX), str(FIXTURES / stored)]) == 2
        assert "has no weights" in capsys.readouterr().err
    model = net(tmp_path / "m.onnx")
    assert cli.run(["verify", model, "--html", model]) == 2
    with pytest.raises(partdiff.PartdiffError, match="one size with --shape"):
        partdiff.verify(model, model, shapes={"right:x": [1, 4, 9, 9]})


def test_a_rewrite_is_checked_before_an_argmax_can_hide_it(tmp_path):
    def body(g, x):
        y = g.Conv(g.Div(x, 255.0), KERNEL, np.float32([9, 0, 0, 0]))
        mode = {"coordinate_transformation_mode": "align_corners", "nearest_mode": "floor"}
        return g.ArgMax(g.Resize(y, "", "", ints(1, 4, 24, 24), name="up", **mode), axis=1)

    plain = "relay.image.resize2d(new.args[0], (24, 24), None, 'NCHW', 'nearest_neighbor')"
    rewrite = step(tmp_path, "old.op.name == 'image.resize2d'", plain)
    numerics = checked(save(tmp_path / "m.onnx", body), rewrite)
    assert numerics.status == "different"
    assert "`up`" in numerics.reason


def test_a_rewrite_must_keep_the_weights_of_every_instance(tmp_path):
    def body(g, x):
        for seed in range(3):
            x = g.Relu(g.conv(x, seed, bias=[noise(4, seed=seed)], name=f"c{seed}"))
        return x

    wrong = "relay.nn.bias_add(new.args[0], new.args[1] * relay.const(1.01))"
    last = "old.op.name == 'nn.bias_add' and old.span.source_name.name == 'c2'"
    model = save(tmp_path / "m.onnx", body)
    assert checked(model, step(tmp_path, last, wrong)).status == "different"
    assert checked(model, "convert-layout=NHWC", "bias-add-as-add").status == "equal"


def test_the_mean_of_centred_values_is_no_difference(tmp_path):
    def body(g, x):
        centred = g.Sub(x, g.GlobalAveragePool(x))
        return g.Add(centred, g.GlobalAveragePool(centred))

    assert partdiff.verify(save(tmp_path / "norm.onnx", body)).same_outputs is True


def test_stock_also_compares_the_models_as_tvm_builds_them(tmp_path):
    """The plugin spoils a pass that only a whole build runs, for one spelling of the ReLU."""
    plugin = tmp_path / "miscompile.py"
    plugin.write_text(
        "from tvm import relay\n"
        "@relay.op.register_legalize('maximum', level=99)\n"
        "def spoil(attrs, inputs, types):\n"
        "    return relay.minimum(*inputs)\n"
    )
    left, right = net(tmp_path / "a.onnx"), net(tmp_path / "b.onnx", KERNEL, "Max", [0.0])
    assert partdiff.verify(left, right, stock=True).same_outputs
    assert partdiff.verify(left, right, plugins=[plugin]).same_outputs
    doubted = partdiff.verify(left, right, plugins=[plugin], stock=True)
    assert doubted.same_outputs is None
    assert "builds of the whole models differ" in doubted.notes[-1]


def test_tvms_own_kernel_for_a_1d_convolution_keeps_its_groups(tmp_path):
    weights = "float[2,2,2] kernel = {1, -2, 3, 4, -5, 6, 7, 8}"
    body = "y = Conv <group = 2> (x, kernel)"
    path = text_model(tmp_path / "m.onnx", body, "float[1,4,6] x", "float[1,2,5] y", weights)
    assert partdiff.verify(path, stock=True).same_outputs


def test_a_processor_that_saturates_integer_products_is_not_blamed_on_tvm(tmp_path):
    weights = f"int8[16,2] kernel = {{{', '.join(['127', '-128'] * 16)}}}"
    body = "q, scale, zero = DynamicQuantizeLinear(x)  y = MatMulInteger(q, kernel, zero)"
    path = text_model(tmp_path / "m.onnx", body, "float[8,16] x", "int32[8,2] y", weights)
    assert partdiff.verify(path).same_outputs
