"""Small TensorFlow models for the tests."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from worker.frontends.onnx_models import weights

v1 = tf.compat.v1
SHAPE = (1, 8, 8, 3)
FIRST, SECOND = weights(3, 3, 3, 4), weights(3, 3, 4, 4, seed=1)


def front(x, kernel=FIRST):
    return tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME", name="conv1"), name="relu1")


def back(x, kernel=SECOND):
    return tf.sigmoid(tf.nn.conv2d(x, kernel, 1, "SAME", name="conv2"), name="gate")


def net(x):
    return back(front(x))


def built(build=net, shape=SHAPE, **options):
    with tf.Graph().as_default() as graph:
        build(v1.placeholder(tf.float32, shape, "x"))
    return graph.as_graph_def(**options)


def traced(function, shape=SHAPE):
    return tf.function(function, autograph=False).get_concrete_function(
        tf.TensorSpec(shape, name="x")
    )


def frozen(function, **options):
    return convert_variables_to_constants_v2(traced(function), **options).graph.as_graph_def()


def converter(function, shape=SHAPE):
    return tf.lite.TFLiteConverter.from_concrete_functions([traced(function, shape)], tf.Module())


def samples():
    yield [np.random.default_rng(0).normal(size=SHAPE).astype("float32")]


def save(graph, folder, name="model.pb"):
    (folder / name).write_bytes(graph if isinstance(graph, bytes) else graph.SerializeToString())
    return folder / name
