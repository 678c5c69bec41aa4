"""TFLite files from TensorFlow's converter."""

import numpy as np
import pytest
import tensorflow as tf
from worker.frontends.importing import load, ops, refusal, run, snapshot
from worker.frontends.onnx_models import weights
from worker.frontends.tf_models import SHAPE, back, converter, front, net, samples, save
from worker.frontends.tflite_cases import fed, file, op

import partdiff
from partdiff.errors import PartdiffError
from partdiff.formats.detect import detect

LAYERS = ["input", "nn.conv2d", "nn.bias_add", "nn.relu", "nn.conv2d", "nn.bias_add", "sigmoid"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    content = converter(net, (None, 8, 8, 3)).convert()
    return save(content, tmp_path_factory.mktemp("lite"), "NET.LITE")


def test_float(path):
    taken = snapshot(path, opt_level=3)
    assert ops(taken.imported) == LAYERS
    assert {n.source_op for n in taken.imported.nodes[1:]} == {"CONV_2D", "LOGISTIC"}
    assert all(n.region == 0 for n in taken.partitioned.nodes if n.op == "nn.conv2d")
    assert not taken.importer_faults
    assert ["taken as 1" in caveat for caveat in taken.caveats] == [True]
    assert load(path, symbolic_batch=True).graph.outputs[0].type.shape == (None, 8, 8, 4)


def test_int8(tmp_path):
    lite = converter(net)
    lite.optimizations, lite.representative_dataset = [tf.lite.Optimize.DEFAULT], samples
    taken = snapshot(save(lite.convert(), tmp_path), "arm_compute_lib")
    assert ops(taken.imported).count("qnn.conv2d") == 2
    assert not taken.caveats


def test_dynamic_range_weights_are_imported_as_float(tmp_path):
    lite = converter(lambda x: front(x, weights(3, 3, 3, 64)))
    lite.optimizations = [tf.lite.Optimize.DEFAULT]
    taken = snapshot(save(lite.convert(), tmp_path))
    assert ops(taken.imported) == LAYERS[:4]
    assert [(f.operator, f.effect) for f in taken.importer_faults] == [("CONV_2D", "refuses")]
    assert "imported as float" in taken.caveats[0]


def test_cutting(path):
    first, second = (n.label for n in load(path).graph.nodes if n.op == "nn.conv2d")
    cut = load(path, shapes={first: [1, 5, 5, 4]}, outputs=[second]).graph
    assert ops(cut) == LAYERS[:3]
    assert cut.outputs[0].type.shape == (1, 5, 5, 4)
    assert "Did you mean 'x'?" in refusal(path, shapes={"X": [1]})


def test_a_joined_name_can_be_given_as_reports_shorten_it(tmp_path):
    result = fed(1, 4)
    result.name = "net/act/Relu;net/sum/Add"
    model = save(file(op("RELU", [fed(1, 4)], result), op("TANH", [result], fed(1, 4))), tmp_path)
    assert ops(load(model, outputs=["net/act/Relu"]).graph) == ["input", "nn.relu"]


def test_another_input_size_changes_the_padding_as_in_tensorflow(tmp_path):
    def strided(x):
        return tf.nn.max_pool2d(front(x), 3, 2, "SAME")

    data = weights(1, 9, 9, 3)
    imported = load(save(converter(strided).convert(), tmp_path), shapes={"x": [1, 9, 9, 3]})
    np.testing.assert_allclose(run(imported.bound, data)[0], strided(data), atol=1e-5)


def test_lacking_operators_and_unknown_sizes(tmp_path):
    lite = converter(lambda x: tf.cumsum(net(x), 1), (1, None, 8, 3))
    path = save(lite.convert(), tmp_path)
    message = refusal(path)
    assert "CUMSUM (at 'PartitionedCall:0')" in message
    end = message.rstrip(".").split("--output-node ")[1].strip("'")
    assert "--shape serving_default_x:0=1,D1,8,3" in refusal(path, outputs=[end])
    assert ops(load(path, outputs=[end], shapes={"x": list(SHAPE)}).graph) == LAYERS


def test_a_node_with_several_results_has_the_first_ones_name(tmp_path):
    lite = converter(lambda x: tf.subtract(*tf.split(x, 2, 1)))
    split = load(save(lite.convert(), tmp_path)).graph.nodes[1]
    assert (split.names, split.source_op) == (["split"], "SPLIT")


def test_control_flow_is_opaque(tmp_path):
    def looping(x):
        turns = tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, tf.tanh(h)), (0, front(x)))
        return back(turns[1])

    taken = snapshot(save(converter(looping).convert(), tmp_path), opt_level=3)
    assert ops(taken.imported) == [*LAYERS[:4], "control_flow", *LAYERS[4:]]
    assert len(taken.partitioned.regions) == 2
    assert "stand-in" in taken.caveats[0]
    assert partdiff.show(taken).sides[0].figures.macs.complete


def test_a_layer_inside_control_flow_is_heavy_work(tmp_path):
    def choosing(x):
        hidden = front(x)
        return tf.cond(tf.reduce_max(hidden) > 1, lambda: back(hidden), lambda: tf.exp(hidden))

    taken = snapshot(save(converter(choosing).convert(), tmp_path))
    (branch,) = [n for n in taken.imported.nodes if n.op == "control_flow"]
    assert branch.attrs["heavy_on_host"] == ["CONV_2D"]


def test_truncation_is_noticed_before_a_worker_starts(path, tmp_path):
    content = path.read_bytes()
    for size in range(8, len(content) - 8, 37):
        with pytest.raises(PartdiffError, match="truncated"):
            detect(save(content[:size], tmp_path))
