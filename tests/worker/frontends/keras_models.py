"""Small Keras 3 models, and the files that Keras and the TFLite converter write for them."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers


def classifier(x):
    x = layers.Conv2D(16, 3, 2, "same")(layers.Rescaling(0.5, 0.1)(x))
    x = layers.ReLU(6)(layers.BatchNormalization()(x))
    x = x + layers.SeparableConv2D(16, 3, padding="same", activation="hard_swish")(x)
    gate = layers.Dense(16, "sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(x))
    x = layers.MaxPooling2D()(layers.Conv2D(16, 3, padding="same", activation="swish")(x * gate))
    return layers.Dense(10, "softmax")(layers.Dense(32, "relu")(layers.Flatten()(x)))


def lstm(x):
    return layers.Dense(4)(layers.LSTM(32)(x))


def gru(x):
    return layers.GRU(4, return_sequences=True, go_backwards=True)(x)


def example(model, seed=0):
    return np.random.default_rng(seed).normal(size=(1, *model.input_shape[1:])).astype("float32")


def export(build, shape, folder, batch=None):
    keras.utils.set_random_seed(0)
    x = keras.Input(shape, batch)
    model = keras.Model(x, build(x))
    model.export(str(folder), verbose=False, input_signature=[tf.TensorSpec(x.shape, name="x")])
    return model


def convert(model, folder, int8=False):
    lite = tf.lite.TFLiteConverter.from_saved_model(str(folder))
    if int8:
        lite.optimizations = [tf.lite.Optimize.DEFAULT]
        lite.representative_dataset = lambda: ([example(model, seed)] for seed in range(4))
    return lite.convert()
