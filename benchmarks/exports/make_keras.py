"""Export Keras networks in every way: python -m benchmarks.exports.make_keras FOLDER"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

keras = tf.keras
layers = keras.layers


def chain(x: Any, *steps: Any) -> Any:
    for step in steps:
        x = step(x)
    return x


def classifier(x: Any) -> Any:
    x = chain(x, layers.Rescaling(0.5, -1), layers.Conv2D(16, 3, activation="relu"))
    x = chain(x, layers.MaxPooling2D(), layers.Conv2D(16, 3, activation="relu"), layers.Flatten())
    return chain(x, layers.Dropout(0.5), layers.Dense(10, "softmax"))


def efficientnet(x: Any) -> Any:
    stem = layers.ZeroPadding2D(((0, 1), (0, 1))), layers.Conv2D(16, 3, 2, use_bias=False)
    x = chain(x, *stem, layers.BatchNormalization(), layers.ReLU(6))
    y = chain(x, layers.DepthwiseConv2D(3, padding="same"), layers.Activation("swish"))
    pooled = layers.GlobalAveragePooling2D(keepdims=True)(y)
    y = y * layers.Conv2D(16, 1, activation="hard_sigmoid")(pooled)
    x = x + chain(y, layers.Conv2D(16, 3, padding="same"), layers.BatchNormalization())
    return chain(x, layers.GlobalAveragePooling2D(), layers.Dense(10))


def segmenter(x: Any) -> Any:
    x = layers.SeparableConv2D(8, 3, 2, "same", activation="relu")(x)
    down = layers.AveragePooling2D(2), layers.Conv2D(16, 3, padding="same", dilation_rate=2)
    y = chain(x, *down, layers.Conv2DTranspose(8, 3, 2, "same", activation="relu"))
    up = layers.UpSampling2D(interpolation="bilinear")
    return chain([x, y], layers.Concatenate(), up, layers.Conv2D(3, 1, activation="softmax"))


def retinanet(x: Any) -> Any:
    fine = chain(x, layers.Conv2D(16, 3, 2, "same"), layers.GroupNormalization(4), layers.ReLU())
    coarse = chain(fine, layers.Conv2D(16, 3, 2, "same"), layers.LeakyReLU())
    shared = layers.Conv2D(7, 3, padding="same")
    levels = fine + layers.UpSampling2D()(coarse), coarse
    x = layers.Concatenate(1)([layers.Reshape((-1, 7))(shared(level)) for level in levels])
    return [x[..., :4], keras.ops.sigmoid(x[..., 4:])]


def transformer(ids: Any) -> Any:
    x = layers.Embedding(50, 32)(ids)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 16)(x, x))
    x = x + chain(x, layers.Dense(64, "gelu"), layers.Dense(32))
    return chain(x, layers.GlobalAveragePooling1D(), layers.Dense(4))


def bilstm(ids: Any) -> Any:
    both_ways = layers.Bidirectional(layers.LSTM(16))
    return chain(ids, layers.Embedding(50, 16), both_ways, layers.Dense(1, "sigmoid"))


def forecaster(x: Any) -> Any:
    causal = layers.Conv1D(8, 3, padding="causal", activation="relu")
    return chain(x, causal, layers.MaxPooling1D(), layers.GRU(8), layers.Dense(2))


IMAGE = {"shape": (16, 16, 3)}
# Each network's input, and its quantised forms. The TFLite converter refuses a recurrent layer
# whose batch is unknown.
NETWORKS: dict[Any, tuple[dict[str, Any], list[str]]] = {
    classifier: (IMAGE, ["dynamic", "int8"]),
    efficientnet: (IMAGE, ["int8"]),
    segmenter: (IMAGE, ["int8"]),
    retinanet: (IMAGE, ["int8"]),
    transformer: ({"shape": (6,), "dtype": "int32"}, ["dynamic", "int8"]),
    bilstm: ({"batch_shape": (1, 4), "dtype": "int32"}, ["dynamic"]),
    forecaster: ({"batch_shape": (1, 8, 4)}, []),
}


def export(make: Any, folder: Path) -> None:
    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    declared, quantised = NETWORKS[make]
    x = keras.Input(**declared)
    model = keras.Model(x, make(x))
    # A new norm or bias changes nothing, and exporters would drop it.
    for weight in model.weights:
        if len(weight.shape) == 1:
            weight.assign(weight + random.uniform(-0.2, 0.2, weight.shape))
    low, high = (0, 50) if x.dtype == "int32" else (-2, 2)
    samples = random.uniform(low, high, (8, 1, *x.shape[1:])).astype(x.dtype)
    model(samples[0])
    stem = folder / make.__name__
    model.export(f"{stem}.savedmodel", verbose=False)
    model.export(f"{stem}.keras.onnx", format="onnx", verbose=False)
    for form in "float", *quantised:
        converter = tf.lite.TFLiteConverter.from_keras_model(model)
        if form != "float":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if form == "int8":
            converter.representative_dataset = lambda: ([sample] for sample in samples)
        Path(f"{stem}.{form}.tflite").write_bytes(converter.convert())


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for network in NETWORKS:
        export(network, Path(sys.argv[1]))
