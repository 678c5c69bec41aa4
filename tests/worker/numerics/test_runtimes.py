"""What only the untouched files in their own runtimes can show."""

import numpy as np
import tensorflow as tf
from worker.frontends import tf_models
from worker.numerics.graphs import ints, noise, save

import partdiff

WRONG_SOFTSIGN = (
    "from tvm import relay\n"
    "from tvm.relay.frontend import onnx\n"
    "onnx.Softsign._impl_v1 = classmethod(lambda _, inputs, *rest: relay.tanh(inputs[0]))\n"
)


def pair(tmp_path, make, *variants, **keywords):
    return [
        save(tmp_path / f"{at}.onnx", lambda g, x, each=each: make(g, x, each), **keywords)
        for at, each in enumerate(variants)
    ]


def test_a_fault_of_the_importer_neither_hides_a_difference_nor_makes_one(tmp_path):
    def body(g, x, op):
        y = g.conv(x)
        y = g.Div(y, g.Add(g.Abs(y), 1.0)) if op == "spelled" else getattr(g, op)(y, name="act")
        return g.conv(y, 1)

    softsign, tanh, spelled = pair(tmp_path, body, "Softsign", "Tanh", "spelled")
    plugin = tmp_path / "plugin.py"
    plugin.write_text(WRONG_SOFTSIGN)
    hidden = partdiff.verify(softsign, tanh, plugins=[plugin])
    assert (hidden.same_outputs, hidden.first_difference.left) == (False, ["act"])
    made = partdiff.verify(softsign, spelled, plugins=[plugin])
    assert made.same_outputs
    assert all("import of one of the files is wrong" in each.notes[0] for each in (hidden, made))


def test_the_last_token_against_the_first(tmp_path):
    def body(g, x, index):
        token = g.Gather(g.MatMul(x, noise(4, 5)), np.array(index), axis=-2, name="token")
        return g.MatMul(token, noise(5, 3))

    result = partdiff.verify(*pair(tmp_path, body, -1, 0, shape=(1, 6, 4)))
    assert (result.same_outputs, result.first_difference.left) == (False, ["token"])


def test_a_tensor_that_is_computed_twice_is_no_difference(tmp_path):
    def body(g, x, last):
        twice = [g.Tanh(g.Relu(x)) for _ in range(2)]
        return g.Concat(*twice, g.Sub(*twice), getattr(g, last)(g.Relu(x)), axis=1)

    model, other = pair(tmp_path, body, "Tanh", "Sigmoid")
    assert partdiff.verify(model, model).same_outputs is True
    (difference,) = partdiff.verify(model, other).differences
    assert "Sigmoid" in difference.right_ops


def test_a_folded_batch_norm_whose_channels_are_mostly_dead(tmp_path):
    """A dead channel has a mean of 0, so its folded bias is the batch norm's own offset."""
    kernel, offset, ones = noise(4, 4, 1, 1), noise(4, seed=1), np.ones(4, "float32")
    mean = np.float32([0, 0, 0, 0.5])

    def body(g, x, bias):
        if bias is None:
            return g.BatchNormalization(g.Conv(x, kernel), ones, offset, mean, ones, epsilon=0.0)
        return g.Conv(x, kernel, bias)

    kept, folded, wrong = pair(tmp_path, body, None, offset - mean, offset - mean * 1.01)
    assert partdiff.verify(kept, folded).same_outputs is True
    assert partdiff.verify(kept, wrong).same_outputs is False


def test_ties(tmp_path):
    def body(g, x, last):
        return g.ArgMax(g.Relu(g.conv(x), name="r"), axis=1, select_last_index=last)

    result = partdiff.verify(*pair(tmp_path, body, 0, 1))
    assert (result.same_outputs, result.first_difference.input) == (False, "`r` is 0 throughout")


def test_other_sizes_of_an_open_axis(tmp_path):
    def centred(g, x, axes):
        return g.Sub(y := g.conv(x), g.ReduceMean(y, axes=axes, name="mean"))

    files = pair(tmp_path, centred, [2, 3], [0, 2, 3], [-1, -2], shape=("N", 4, 8, 8))
    result = partdiff.verify(*files[:2])
    assert (result.same_outputs, result.first_difference.left) == (False, ["mean"])
    assert result.first_difference.input == "`x` has the shape [2, 4, 8, 8]"
    equal = partdiff.verify(files[0], files[2])
    assert equal.same_outputs
    assert "onnxruntime" in equal.basis
    assert "other sizes" in equal.basis


def test_padding_that_is_right_only_for_even_sizes(tmp_path):
    def body(g, x, padding):
        return g.Conv(x, noise(4, 4, 3, 3), strides=[2, 2], **padding)

    paddings = {"auto_pad": "SAME_UPPER"}, {"pads": [0, 0, 1, 1]}
    files = pair(tmp_path, body, *paddings, shape=(1, 4, "H", "W"))
    assert partdiff.verify(*files, shapes={"x": [1, 4, 16, 16]}).same_outputs is False


def test_a_size_that_is_baked_into_one_file(tmp_path):
    def body(g, x, batch):
        return g.Relu(g.Reshape(g.conv(x), ints(batch, 256)))

    result = partdiff.verify(*pair(tmp_path, body, -1, 1, shape=("N", 4, 8, 8)))
    assert (result.same_outputs, result.first_difference.reason) == (False, "only one of them runs")


def test_names_of_outputs(tmp_path):
    def body(g, x, names):
        return dict(zip(names, (g.conv(x, 1), g.conv(x, 2)), strict=True))

    first, swapped, other = pair(tmp_path, body, ["mean", "logvar"], ["logvar", "mean"], "ab")
    result = partdiff.verify(first, swapped)
    assert result.same_outputs is False
    assert "`mean` of the one is the output `logvar`" in result.first_difference.reason
    renamed = partdiff.verify(first, other)
    assert renamed.same_outputs
    assert "The output `mean` is called `a` in the other file." in renamed.notes


def test_a_sum_in_float16_is_computed_as_tvm_does(tmp_path):
    inputs = {"x": ("float16", (1, 2, 112, 112))}
    model = save(tmp_path / "m.onnx", lambda g, x: g.GlobalAveragePool(g.Relu(x)), inputs=inputs)
    result = partdiff.verify(model)
    assert result.same_outputs is False
    assert result.first_difference.error > 0.1


def with_constant_branches(*conditions):
    """For each condition, the ReLU of the input if it holds and otherwise the tanh."""

    def build(x):
        relu, tanh = (tf_models.traced(each, (1, 8)) for each in (tf.nn.relu, tf.tanh))
        relu.add_to_graph()
        tanh.add_to_graph()
        branches = {"Tout": [tf.float32], "then_branch": relu, "else_branch": tanh}
        results = [
            tf.raw_ops.StatelessIf(cond=tf.constant(each), input=[x], **branches)[0]
            for each in conditions
        ]
        tf.concat(results, axis=1)

    return tf_models.built(build, (1, 8))


def test_a_constant_condition_of_any_type(tmp_path):
    conditions = np.int64(1), 0.5, [0, 0], np.int64(0)
    graph = tf_models.save(with_constant_branches(*conditions), tmp_path)

    def taken(g, x):
        return g.Concat(g.Relu(x), g.Relu(x), g.Relu(x), g.Tanh(x), axis=1)

    result = partdiff.verify(graph, save(tmp_path / "taken.onnx", taken, (1, 8)))
    assert result.same_outputs is True
    assert "TensorFlow" in result.basis
    assert not any("flattened" in note for note in result.notes)


def test_a_fault_of_partdiffs_own_reader_does_not_cancel_out(tmp_path):
    graph = tf_models.save(with_constant_branches(True), tmp_path)
    plugin = tmp_path / "plugin.py"
    plugin.write_text(
        "from partdiff.worker.frontends.tensorflow import tf_functions\n"
        "tf_functions.truth = lambda *_: False\n"
    )
    tanh = save(tmp_path / "tanh.onnx", lambda g, x: g.Tanh(x), (1, 8))
    assert partdiff.verify(graph, tanh, plugins=[plugin]).same_outputs is False
    assert partdiff.verify(graph, plugins=[plugin]).same_outputs is False


def test_a_runtime_gets_no_operator_that_tvm_has_not_accepted(tmp_path):
    def build(x):
        with tf.control_dependencies([tf.io.write_file(str(tmp_path / "written"), "text")]):
            tf.identity(tf_models.net(x), name="y")

    graph = tf_models.save(tf_models.built(build), tmp_path)
    assert partdiff.verify(graph, outputs=["y"]).same_outputs
    assert not (tmp_path / "written").exists()


def test_a_saved_model_runs_with_its_variables(tmp_path):
    module = tf.Module()
    module.kernel = tf.Variable(tf_models.FIRST)
    signature = [tf.TensorSpec(tf_models.SHAPE, name="x")]
    module.serve = tf.function(lambda x: tf_models.front(x, module.kernel), signature)
    tf.saved_model.save(module, str(tmp_path / "saved"), module.serve)
    result = partdiff.verify(tmp_path / "saved")
    assert result.same_outputs
    assert result.basis.startswith("the untouched file")


def test_each_result_of_a_tflite_operator(tmp_path):
    def halves(x):
        first, second = tf.split(tf_models.front(x), 2, axis=3)
        return tf.tanh(second) - first

    model = tf_models.save(tf_models.converter(halves).convert(), tmp_path, "m.tflite")
    assert partdiff.verify(model).same_outputs
    graph = tf_models.save(tf_models.built(halves), tmp_path)
    result = partdiff.verify(graph, model)
    assert result.same_outputs
    assert "TFLite interpreter" in result.basis
    assert "part by part and whole" in result.basis
