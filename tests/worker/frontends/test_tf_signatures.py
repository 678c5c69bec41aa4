"""Which graph of a file is imported, and what happens at a node that cannot be."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from worker.engines.relax import kit
from worker.frontends import tflite_cases as lite
from worker.frontends.import_runs import imported
from worker.frontends.importing import ops, snapshot
from worker.frontends.test_tensorflow import without_the_prelude  # noqa: F401
from worker.frontends.tf_models import FIRST, SHAPE, back, built, front, net, save, v1

from partdiff.errors import PartdiffError


def saved(folder, *graphs, feeds="x:0", shape=SHAPE):
    """Each graph is its tags and a function of the input."""
    model = saved_model_pb2.SavedModel()
    for tags, build in graphs:
        graph = built(lambda x, build=build: tf.identity(build(x), "y"), None)
        meta = model.meta_graphs.add(graph_def=graph)
        meta.meta_info_def.tags.extend(tags)
        signature = meta.signature_def["serving_default"]
        signature.inputs["image"].name, signature.outputs["scores"].name = feeds, "y:0"
        signature.inputs["image"].tensor_shape.CopyFrom(tf.TensorShape(shape).as_proto())
    save(model, folder, "saved_model.pb")
    return folder


def layers(path, **request):
    found, told = imported(path, **request)
    return str(found.module).count("nn.conv2d("), told


@pytest.mark.parametrize(
    ("other", "chosen", "caveat"),
    [
        (["train"], ["serve", "gpu"], "'serve,gpu' was imported"),
        (["serve", "tpu"], ["gpu", "serve"], "'gpu,serve' was imported"),
        (["train"], ["eval"], "No graph of this SavedModel is tagged 'serve'"),
        (["serve", "gpu"], ["serve"], None),
    ],
)
def test_tags(tmp_path, other, chosen, caveat):
    count, told = layers(saved(tmp_path, (other, net), (chosen, front)))
    assert count == 1
    assert [caveat in each for each in told.caveats] == ([True] if caveat else [])


def test_a_signature_that_feeds_an_inner_tensor(tmp_path):
    path = saved(tmp_path, (["serve"], net), feeds="relu1:0", shape=(1, 8, 8, 4))
    assert layers(path)[0] == 1
    assert layers(path, shapes={"image": [1, 5, 5, 4]})[0] == 1
    assert layers(path, shapes={"x": list(SHAPE)})[0] == 2


def test_a_signature_with_a_sparse_result(tmp_path):
    path = saved(tmp_path, (["serve"], net)) / "saved_model.pb"
    model = saved_model_pb2.SavedModel.FromString(path.read_bytes())
    parts = model.meta_graphs[0].signature_def["serving_default"].outputs["scores"].coo_sparse
    parts.values_tensor_name, parts.indices_tensor_name = "y:0", "relu1:0"
    parts.dense_shape_tensor_name = "conv1:0"
    save(model, tmp_path, path.name)
    assert len(imported(tmp_path)[0].module["main"].ret_type.fields) == 3


def test_a_signature_that_changes_a_variable(tmp_path):
    module = tf.Module()
    module.kernel = tf.Variable(FIRST)
    module.serve = tf.function(lambda x: front(x, module.kernel.assign_add(FIRST)))
    tf.saved_model.save(
        module, str(tmp_path), module.serve.get_concrete_function(tf.TensorSpec(SHAPE))
    )
    assert "changes its variables" in layers(tmp_path)[1].caveats[0]


def test_of_several_tflite_signatures_the_default_is_imported(tmp_path):
    module = tf.Module()
    traced = (tf.function(f).get_concrete_function(tf.TensorSpec(SHAPE)) for f in (net, front))
    tf.saved_model.save(
        module, str(tmp_path), dict(zip(("a", "serving_default"), traced, strict=True))
    )
    content = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path)).convert()
    count, told = layers(save(content, tmp_path, "model.tflite"))
    assert (count, [fault.operator for fault in told.faults]) == (1, ["SignatureDef"])
    assert "'serving_default' was imported" in told.caveats[0]


def lite_with(name, **options):
    first, second = lite.fed(2, 4), lite.fed(2, 4)
    second.name = "odd"
    return lite.file(
        lite.op("FULLY_CONNECTED", [lite.fed(2, 3), lite.weights(4, 3)], first, **lite.DENSE),
        lite.op(name, [first], second, **options),
        lite.op("FULLY_CONNECTED", [second, lite.weights(3, 4)], lite.fed(2, 3), **lite.DENSE),
    )


ODD = {
    "lacking.pb": built(lambda x: back(tf.math.lgamma(front(x), "odd"))),
    "failing.pb": built(
        lambda x: back(tf.cumsum(front(x), tf.argmax(x[0, 0, 0], output_type="int32"), name="odd"))
    ),
    "lacking.tflite": lite_with("MyOwnOperator"),
    "failing.tflite": lite_with("WHERE"),
}


@pytest.mark.parametrize("name", ODD)
def test_a_refusal_names_the_node_and_a_stand_in_goes_past_it(tmp_path, name):
    path = save(ODD[name], tmp_path, name)
    with pytest.raises(PartdiffError, match=r"at 'odd'.*--stand-in"):
        imported(path)
    found, told = imported(path, stand_in=True)
    assert sum(map(str(found.module).count, ("nn.conv2d(", "nn.dense("))) == 2
    assert (told.stand_ins, told.faults) == (["odd"], [])
    assert "TVM cannot compile this model" in told.caveats[0]


@pytest.mark.parametrize("take", [snapshot, kit.snapshot])
def test_a_stand_in_stays_on_the_host(tmp_path, take):
    taken = take(save(ODD["lacking.tflite"], tmp_path), stand_in=True, opt_level=3)
    assert taken.stand_ins == ["odd"]
    assert [n.region for n in taken.partitioned.nodes if "odd" in n.names][:1] == [None]
    assert len(taken.partitioned.regions) == 2, ops(taken.partitioned)


def test_text_is_bytes_to_a_stand_in(tmp_path):
    def decoding(_):
        image = tf.io.decode_png(v1.placeholder(tf.string, [], "file"), 3, name="png")
        net(tf.reshape(tf.cast(image, "float32"), SHAPE) + np.zeros(SHAPE, "f4"))

    count, told = layers(save(built(decoding), tmp_path), stand_in=True, shapes={"file": []})
    assert (count, told.stand_ins) == (2, ["png"])


@pytest.mark.parametrize(
    ("operator", "inputs", "result", "is_told"),
    [
        ("NEG", [lite.int8(2, 3)], lite.int8(2, 3), True),
        ("REDUCE_PROD", [lite.int8(2, 1), [1]], lite.int8(2, scale=0.04), True),
        ("REDUCE_PROD", [lite.int8(2, 3), [1]], lite.int8(2, scale=0.04), False),
    ],
)
def test_a_kernel_that_ignores_its_quantisation_is_told(
    operator, inputs, result, is_told, tmp_path
):
    _, told = imported(save(lite.one(operator, inputs, result), tmp_path, "model.tflite"))
    assert any("stored integers" in each for each in told.caveats) == is_told
