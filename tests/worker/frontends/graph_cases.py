"""One-operator frozen graphs: a function of the input, and that input's shape."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import meta_graph
from worker.frontends.onnx_models import weights
from worker.frontends.tf_models import SECOND, built

raw, IMAGE = tf.raw_ops, (1, 5, 7, 4)


def deconv(size, padding, kernel=SECOND):
    return lambda x: tf.nn.conv2d_transpose(x, kernel, [1, *size, 4], 2, padding)


def resize(method, size=(7, 10), **options):
    return lambda x: getattr(raw, f"Resize{method}")(images=x, size=size, **options)


def batch_norm(training):
    def build(x):
        scale, offset, mean = map(tf.constant, np.abs(weights(3, 4)))
        return raw.FusedBatchNormV3(
            x=x,
            scale=scale,
            offset=offset,
            mean=mean,
            variance=tf.constant([1e-4] * 4),
            is_training=training,
        )[0]

    return build


def matmul(left, right):
    return lambda x: raw.BatchMatMulV2(x=x, y=weights(*right)), left


def with_zeros(op):
    return lambda x: op(tf.nn.relu(x), tf.nn.relu(x[:, ::-1]))


def one(x):
    return tf.shape(x)[0]


_BUILDS = {
    "grouped": lambda x: tf.nn.conv2d(x, weights(3, 3, 2, 6), 1, "SAME"),
    "plain convolution": lambda x: tf.nn.conv2d(x, SECOND, 2, "SAME"),
    "deconv, right": deconv((9, 13), "SAME"),
    "deconv, odd operand": deconv((10, 14), "SAME"),
    "deconv, unreached": deconv((12, 15), "VALID"),
    "bilinear": resize("Bilinear", align_corners=True),
    "bilinear, half pixel": resize("Bilinear", half_pixel_centers=True),
    "nearest, doubled": resize("NearestNeighbor", (10, 14), half_pixel_centers=True),
    "nearest, half pixel": resize("NearestNeighbor", half_pixel_centers=True),
    "nearest, corners": resize("NearestNeighbor", (9, 5), align_corners=True),
    "bicubic": resize("Bicubic", (10, 14)),
    "bicubic, half pixel": resize("Bicubic", (10, 14), half_pixel_centers=True),
    "batch norm": batch_norm(False),
    "batch norm, training": batch_norm(True),
    "erfc": tf.math.erfc,
    "div no nan": with_zeros(tf.math.divide_no_nan),
    "mul no nan": with_zeros(tf.math.multiply_no_nan),
    "xdivy": lambda x: tf.math.xdivy(tf.nn.relu(x), tf.nn.relu(x + 1)),
    "xlogy": lambda x: tf.math.xlogy(tf.nn.relu(x), x),
    "reciprocal": lambda x: tf.math.reciprocal(x) + raw.OnesLike(x=x),
    "div": lambda x: raw.Div(x=tf.cast(x * 9, "int32"), y=2),
    "atan2": lambda x: tf.atan2(tf.nn.relu(x) - tf.nn.relu(-1 - x), x[:, ::-1]),
    "fake quant": lambda x: tf.quantization.fake_quant_with_min_max_args(x, -1.1, 2, 4, True),
    "fake quant, channels": lambda x: raw.FakeQuantWithMinMaxVarsPerChannel(
        inputs=x, min=[-1.0, -2, 0, -0.3], max=[1.1, 0.5, 2, 3]
    ),
    "gather nd": lambda x: tf.gather_nd(x, [[0, 2], [0, 1]]),
    "cumsum": lambda x: tf.cumsum(x, -2, exclusive=True, reverse=True),
    "band": lambda x: tf.linalg.band_part(x, 2, 0),
    "top k, unsorted": lambda x: tf.reduce_sum(tf.math.top_k(x, 2, sorted=False)[0], -1),
    "product of two axes": lambda x: tf.reduce_prod(x, [1, -1]),
    "reverse of two axes": lambda x: tf.reverse(x, [1, -1]),
    "max of no axes": lambda x: raw.Max(input=x, axis=tf.constant([], "int32")),
    "sum of no axes": lambda x: raw.Sum(input=x, axis=tf.constant([], "int32")),
    "computed axis": lambda x: raw.Mean(input=x, axis=one(x) + 1),
    "split, rest first": lambda x: tf.split(x, [-1, 1], 3)[0],
    "fractional range": lambda x: x + tf.range(0.5, 2.5, 0.5),
    "ensure shape": lambda x: tf.ensure_shape(-x, IMAGE),
}
CASES = {name: (build, IMAGE) for name, build in _BUILDS.items()}
CASES.update(
    {
        "matmul": (lambda x: x @ weights(4, 3), (2, 4)),
        "batch matmul": matmul((2, 3, 4), (1, 4, 5)),
        "batch matmul, plain": matmul((3, 4), (4, 5)),
        "batch matmul, spread": matmul((2, 1, 3, 4), (3, 4, 5)),
        "deconv, volume": (
            lambda x: tf.nn.conv3d_transpose(x, weights(3, 3, 3, 2, 2), [1, 4, 6, 6, 2], 2),
            (1, 2, 3, 3, 2),
        ),
    }
)
STRIPPED = {
    "convolution": CASES["plain convolution"],
    "unpadded": (
        lambda x: tf.nn.max_pool2d(tf.nn.conv2d(x, SECOND, 1, "VALID"), 2, 1, "VALID"),
        IMAGE,
    ),
    "batch norm": CASES["batch norm"],
    "leaky": (lambda x: tf.nn.leaky_relu(x, 0.2), IMAGE),
    "crop": (lambda x: tf.image.crop_and_resize(x, [[0.1, 0.2, 0.8, 1.2]], [0], [3, 3]), IMAGE),
    "one hot": (lambda x: tf.one_hot(tf.argmax(x, 3), 4), IMAGE),
    "tolerated": (lambda x: tf.reduce_mean(tf.nn.bias_add(x, weights(4)), 1), IMAGE),
}


def graph_of(build, shape, strip=False):
    graph = built(lambda x: tf.identity(build(x), "y"), shape)
    meta = tf.compat.v1.MetaGraphDef(graph_def=graph)
    if strip:
        meta_graph.strip_graph_default_valued_attrs(meta)
    return meta.graph_def


def in_tensorflow(graph, data):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph, name="")
        return session.run("y:0", {"x:0": data})
