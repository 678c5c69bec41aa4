"""TensorFlow graphs as users bring them."""

import random
import shutil

import numpy as np
import pytest
import tensorflow as tf
from support import CASES
from worker.frontends.importing import dataflow, load, ops, refusal, run, same_module, snapshot
from worker.frontends.onnx_models import weights
from worker.frontends.tf_models import (
    FIRST,
    SECOND,
    SHAPE,
    back,
    built,
    front,
    frozen,
    net,
    save,
    traced,
    v1,
)

from partdiff.errors import PartdiffError
from partdiff.snapshot import work


@pytest.fixture(scope="module", autouse=True)
def without_the_prelude():
    """Most of a small import's time goes on 240 functions that these graphs never call."""
    from tvm.relay.frontend import tensorflow as frontend

    from partdiff.worker.engines.relay.speedups import prelude

    stock = frontend.Prelude, frontend.GraphProto._get_relay_func
    prelude.install()
    yield
    frontend.Prelude, frontend.GraphProto._get_relay_func = stock


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return save(built(), tmp_path_factory.mktemp("clean"))


def with_checks(x):
    with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(x < 9), [x])]):
        hidden = tf.stop_gradient(tf.debugging.check_numerics(front(x), "bad"))
    with tf.device("/device:GPU:0"):
        v1.summary.histogram("result", back(tf.ensure_shape(hidden, [1, 8, 8, 4])))


def with_a_loss(x):
    result = tf.identity(net(x))
    labels = v1.placeholder(tf.float32)
    logits = result.op.inputs[0].op.inputs[0]
    loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels, logits))
    tf.gradients(loss, x)
    step = v1.Variable(0, use_resource=False)
    v1.train.Saver([step])


def with_dropout(x):
    training, hidden = v1.placeholder_with_default(False, []), front(x)
    back(tf.cond(training, lambda: tf.nn.dropout(hidden, 0.5), lambda: hidden))


def in_tensorflow_1(build):
    def wrapped(x):
        v1.disable_control_flow_v2()
        try:
            return build(x)
        finally:
            v1.enable_control_flow_v2()

    return wrapped


def with_calls(x):
    first = tf.function(lambda x: (x, front(x)), autograph=False)
    return tf.function(lambda x: back(first(x)[1]), autograph=False)(x)


def shuffled(graph, names=None):
    nodes = list(graph.node)
    random.Random(0).shuffle(nodes)
    new = dict(zip((n.name for n in nodes), names or (n.name for n in nodes), strict=False))
    for node in nodes:
        node.name, node.input[:] = new[node.name], [new[tensor] for tensor in node.input]
    return v1.GraphDef(node=nodes)


def stripped():
    graph = built()
    for node in graph.node:
        for key in ("dilations", "data_format", "explicit_paddings"):
            node.attr.pop(key, None)
    return graph


HOSTILE = ["</script>", "a b\t\n", "\x1b[31mred", "名前 é", "http://a:b", "^up", "nul\0"]
SPELLINGS = {
    "text": lambda: ("# a comment\n" + str(built())).encode(),
    "text from Windows": lambda: str(built()).replace("\n", "\r\n").encode("utf-16"),
    "shuffled": lambda: shuffled(built()),
    "hostile names": lambda: shuffled(built(), HOSTILE),
    "no default attributes": stripped,
    "unknown batch and shapes": lambda: built(shape=(None, 8, 8, 3), add_shapes=True),
    "checks and summaries": lambda: built(with_checks),
    "loss and saver": lambda: built(with_a_loss),
    "dropout, TensorFlow 1": lambda: built(in_tensorflow_1(with_dropout)),
    "dropout, TensorFlow 2": lambda: built(with_dropout),
    "function calls": lambda: traced(with_calls).graph.as_graph_def(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_imports_as_the_clean_graph(tmp_path, clean, spelling):
    imported = load(save(SPELLINGS[spelling](), tmp_path, "GRAPH.DAT"))
    assert same_module(imported, load(clean))
    assert not [caveat for caveat in imported.notes.caveats if "own shapes" in caveat]


@pytest.mark.parametrize("spelling", ["text", "hostile names", "dropout, TensorFlow 1"])
def test_and_is_placed_like_it(tmp_path, clean, spelling):
    placed = snapshot(save(SPELLINGS[spelling](), tmp_path), opt_level=3).partitioned
    assert dataflow(placed) == dataflow(snapshot(clean, opt_level=3).partitioned)


def test_nodes_keep_the_users_names(tmp_path):
    graph = shuffled(built(), HOSTILE)
    own = {(n.name.replace("\0", "\\x00"), n.op) for n in graph.node}
    nodes = load(save(graph, tmp_path)).graph.nodes[1:]
    assert {(n.label, n.source_op) for n in nodes} < own
    inlined = load(save(SPELLINGS["function calls"](), tmp_path)).graph.nodes[1:]
    assert [n.label for n in inlined] == ["conv1", "relu1", "conv2", "gate"]


@pytest.fixture(scope="module")
def saved_model(tmp_path_factory):
    folder, module = tmp_path_factory.mktemp("saved"), tf.Module()
    module.kernels = [tf.Variable(FIRST), tf.Variable(SECOND)]
    module.serve = tf.function(
        lambda image: back(front(image, module.kernels[0]), module.kernels[1])
    )
    signature = module.serve.get_concrete_function(tf.TensorSpec([None, 8, 8, 3]))
    tf.saved_model.save(module, str(folder), signature)
    return folder


def test_saved_model(saved_model, clean):
    assert dataflow(snapshot(saved_model).partitioned) == dataflow(snapshot(clean).partitioned)
    inner = load(saved_model / "saved_model.pb", shapes={"image": list(SHAPE)})
    assert same_module(inner, load(clean))
    assert inner.notes.files == [str(saved_model / "variables")]
    assert not inner.notes.caveats


def test_saved_model_without_its_weights(saved_model, tmp_path):
    shutil.copy(saved_model / "saved_model.pb", tmp_path)
    with pytest.raises(PartdiffError, match="variables folder"):
        load(tmp_path)


def test_a_saved_model_from_tensorflow_1_is_read_and_never_run(tmp_path, clean):
    witness = tmp_path / "written"
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, SHAPE)
        y = back(front(x, v1.Variable(FIRST, use_resource=False)), v1.Variable(SECOND))
        session.run(v1.global_variables_initializer())
        on_load = tf.io.write_file(str(witness), "")
        v1.saved_model.simple_save(session, str(tmp_path / "saved"), {"x": x}, {"y": y}, on_load)
    assert same_module(load(tmp_path / "saved"), load(clean))
    assert not witness.exists()


def test_keras_export_computes_what_keras_does(tmp_path):
    import keras

    keras.utils.set_random_seed(0)
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((7, 7), dtype="int32"),
            layers.Embedding(5, 3),
            layers.Conv2DTranspose(4, 3, strides=2, padding="same"),
            layers.BatchNormalization(),
            layers.Dropout(0.5),
            layers.Flatten(),
            layers.Dense(2),
        ]
    )
    data = np.random.default_rng(0).integers(0, 5, (1, 7, 7), "int32")
    expected = model(data).numpy()
    model.export(str(tmp_path), verbose=False)
    np.testing.assert_allclose(run(load(tmp_path).bound, data)[0], expected, atol=1e-5)


def test_graphs_that_were_never_frozen(tmp_path):
    variable = tf.Variable(FIRST)
    old = built(lambda x: front(x, v1.Variable(FIRST, use_resource=False)))
    assert "never frozen" in refusal(save(old, tmp_path))
    new = traced(lambda x: front(x, variable)).graph.as_graph_def()
    assert "never frozen" in refusal(save(new, tmp_path))


def test_outputs_are_ordered_by_structure_or_by_the_user(tmp_path):
    def twins(x):
        return [front(x, weights(3, 3, 3, 4, seed=seed)) for seed in range(3)], net(x)

    graph = built(twins)
    mixed = shuffled(built(twins), [f"n{k}" for k in range(len(graph.node))])
    assert same_module(load(save(graph, tmp_path)), load(save(mixed, tmp_path, "mixed.pb")))
    for outputs, expected in (([], "Relu_1"), (["Sigmoid:0", "Relu_1"], "Sigmoid")):
        both = load(CASES / "two_outputs.pb", outputs=outputs).graph
        assert len(both.outputs) == 2
        assert both.nodes[both.outputs[0].node].label == expected


def test_preprocessing_is_named_never_run_and_can_be_cut_off(tmp_path, clean):
    def pipeline(_):
        image = tf.io.decode_png(tf.io.read_file(v1.placeholder(tf.string), "read"), name="png")
        net(v1.py_func(pytest.fail, [image], tf.float32, name="prepare") + np.zeros(SHAPE, "f4"))

    path = save(built(pipeline), tmp_path)
    message = refusal(path)
    assert "DecodePng (at 'png'); PyFunc (at 'prepare'); ReadFile (at 'read')" in message
    assert "--shape prepare=" in message
    assert same_module(load(path, shapes={"add:0": list(SHAPE)}), load(clean))
    assert "Did you mean 'prepare'?" in refusal(path, shapes={"prepar": [1]})


@pytest.mark.parametrize("tensor", ["split", "split:1"])
def test_cutting_at_one_result_of_several(tmp_path, tensor):
    path = save(built(lambda x: tf.subtract(*tf.split(tf.cast(x, tf.int32), 2, 1))), tmp_path)
    cut = load(path, shapes={tensor: [1, 4, 8, 3]}).graph
    assert sorted(ops(cut)) == ["cast", "input", "input", "split", "subtract"]
    assert {n.type.dtype for n in cut.nodes if n.op == "input"} == {"float32", "int32"}
    assert next(n.label for n in cut.nodes if n.op == "split") == "split"


def test_text_that_is_cut_short_or_nested_without_end(tmp_path):
    assert "does not parse" in refusal(save(str(built()).encode()[:500], tmp_path))
    nested = 'node { name: "}" ' + "attr { value { func { " * 5000
    assert "levels of nesting" in refusal(save(nested.encode(), tmp_path))


def test_unknown_sizes(tmp_path):
    assert "--shape x=1,D1,D2,3" in refusal(save(built(shape=[None] * 3 + [3]), tmp_path))
    rankless = save(built(shape=None), tmp_path)
    message = refusal(rankless)
    assert "unknown rank" in message and "--shape x=" in message
    assert load(rankless, shapes={"x": [1, 6, 6, 3]}).graph.outputs[0].type.shape == (1, 6, 6, 4)
    kept = snapshot(save(built(shape=(None, 8, 8, 3)), tmp_path), symbolic_batch=True)
    assert kept.imported.outputs[0].type.shape == (None, 8, 8, 4)


def test_shapes_are_checked_against_those_in_the_file(tmp_path):
    graph = built(add_shapes=True)
    next(n for n in graph.node if n.name == "conv2").attr["_output_shapes"].list.shape[0].dim.pop()
    (caveat,) = snapshot(save(graph, tmp_path)).caveats
    assert "'conv2' is [1,8,8,4] in TVM but [1,8,8] in the model" in caveat


def test_a_transposed_convolution_of_odd_size(tmp_path):
    graph = built(lambda x: tf.nn.conv2d_transpose(x, SECOND, [1, 14, 14, 4], 2), (1, 7, 7, 4))
    assert load(save(graph, tmp_path)).graph.outputs[0].type.shape == (1, 14, 14, 4)


def branching(x):
    hidden = front(x)
    return back(tf.cond(tf.reduce_max(hidden) > 1, lambda: tf.tanh(hidden), lambda: tf.exp(hidden)))


def looping(x):
    return back(
        tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, tf.tanh(h)), (0, front(x)))[1]
    )


def mapping(x):
    return back(tf.map_fn(tf.tanh, front(x)))


FORMS = {
    "TensorFlow 1": lambda build: built(in_tensorflow_1(build)),
    "functional": lambda build: traced(build).graph.as_graph_def(),
    "lowered": frozen,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("build", "kind"), [(branching, "if"), (looping, "loop"), (mapping, "loop")]
)
def test_control_flow_is_opaque(tmp_path, form, build, kind):
    imported = load(save(FORMS[form](build), tmp_path))
    graph = imported.graph
    assert {n.attrs["kind"] for n in graph.nodes if n.op == "control_flow"} == {kind}
    assert not any(work.is_heavy(n) for n in graph.nodes if n.op == "control_flow")
    assert ops(graph).count("nn.conv2d") == 2
    assert "tanh" not in ops(graph)
    assert [output.type.shape[1:] for output in graph.outputs] == [(8, 8, 4)]
    assert "Control flow" in imported.notes.caveats[0]
    assert ("stand-in" in imported.notes.caveats[0]) == (form != "TensorFlow 1")
    assert len(imported.module.functions) < 20


@pytest.mark.parametrize("form", FORMS)
def test_a_layer_inside_control_flow_is_heavy_work(tmp_path, form):
    def choosing(x):
        hidden = front(x)
        return tf.cond(tf.reduce_max(hidden) > 1, lambda: back(hidden), lambda: tf.exp(hidden))

    graph = load(save(FORMS[form](choosing), tmp_path)).graph
    inside = [work.heavy_inside(n) for n in graph.nodes if n.op == "control_flow"]
    assert [[op.lower().rpartition(".")[2] for op in each] for each in inside] == [["conv2d"]]


@pytest.mark.parametrize(("form", "build"), [("TensorFlow 1", looping), ("lowered", branching)])
def test_layers_around_control_flow_are_offloaded(tmp_path, form, build):
    placed = snapshot(save(FORMS[form](build), tmp_path), "arm_compute_lib").partitioned
    assert [n.region is not None for n in placed.nodes if n.op == "nn.conv2d"] == [True, True]
    assert [n.region for n in placed.nodes if n.op == "control_flow"] == [None]
