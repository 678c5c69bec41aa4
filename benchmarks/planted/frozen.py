"""A healthy network as TensorFlow users have it: a frozen graph in NHWC."""

from __future__ import annotations

from typing import Any

import onnx

from benchmarks.planted.builder import attributes, shapes, weights

NETWORKS = ("residual", "inverted_residual", "squeeze_excite")


def frozen_graph(model: onnx.ModelProto) -> bytes:
    import tensorflow as tf

    def conv(x: Any, kernel: Any, bias: Any, group: int, **_: Any) -> Any:
        if group == 1:
            x = tf.nn.conv2d(x, kernel.transpose(2, 3, 1, 0), 1, "SAME")
        else:
            x = tf.nn.depthwise_conv2d(x, kernel.transpose(2, 3, 0, 1), [1] * 4, "SAME")
        return tf.nn.bias_add(x, bias)

    operators: dict[str, Any] = {
        "Conv": conv,
        "Gemm": lambda x, kernel, bias, **_: tf.nn.bias_add(tf.matmul(x, kernel.T), bias),
        "BatchNormalization": lambda *operands, epsilon: tf.compat.v1.nn.fused_batch_norm(
            *operands, epsilon=epsilon, is_training=False
        )[0],
        "Relu": tf.nn.relu,
        "Clip": lambda x, *_: tf.nn.relu6(x),
        "Sigmoid": tf.sigmoid,
        "Softmax": lambda x, axis: tf.nn.softmax(x),
        "Add": tf.add,
        "Mul": tf.multiply,
        "GlobalAveragePool": lambda x: tf.nn.avg_pool2d(x, x.shape[1], 1, "VALID"),
        "Flatten": lambda x: tf.reshape(x, [1, -1]),
    }
    batch, channels, height, width = shapes(model)["input"]
    with tf.Graph().as_default() as graph:
        values = weights(model)
        values["input"] = tf.compat.v1.placeholder(
            "float32", [batch, height, width, channels], "input"
        )
        for node in model.graph.node:
            operands = [values[name] for name in node.input]
            with graph.name_scope(node.name):  # the score goes by names
                values[node.output[0]] = operators[node.op_type](*operands, **attributes(node))
        tf.identity(values["output"], "output")
    return graph.as_graph_def().SerializeToString(deterministic=True)
