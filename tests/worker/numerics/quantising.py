"""Small networks, quantised by the tools that users have, and ways to damage them."""

import logging

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime import quantization
from worker.numerics.graphs import noise, save

LAYERS = ["stem", "main", "twin", "shortcut", "last", "dense"]
SAMPLES = np.random.default_rng(0).normal(0, 1, (6, 1, 4, 8, 8)).astype("float32")


def network(path, equalised=False):
    """`main`, `twin` and `shortcut` read one tensor, and have results of one shape."""
    scales = np.float32([4, 0.25, 2, 1] if equalised else [1] * 4).reshape(4, 1, 1, 1)

    def body(g, x):
        x = g.Relu(g.Conv(x, noise(4, 4, 3, 3), noise(4), pads=[1] * 4, name="stem"))
        x = g.MaxPool(x, kernel_shape=[2, 2], name="pool")
        main = g.Relu(g.Conv(x, noise(4, 4, 3, 3, seed=1) * scales, pads=[1] * 4, name="main"))
        kernel = noise(4, 4, 3, 3, seed=2) / scales.reshape(1, 4, 1, 1)
        main = g.Conv(main, kernel, pads=[1] * 4, name="last")
        side = g.Mul(g.Sigmoid(g.conv(x, 3, name="twin")), g.conv(x, 4, name="shortcut"))
        x = g.Flatten(g.GlobalAveragePool(g.Relu(g.Add(main, side, name="sum"))))
        return {"scores": g.Gemm(x, noise(4, 10), noise(10), name="dense")}

    return str(save(path, body))


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self._samples = iter(SAMPLES)

    def get_next(self):
        return next(({"x": sample} for sample in self._samples), None)


def quantise(model, path, form="QDQ", **options):
    """`form` is QDQ, QOperator or dynamic."""
    logging.disable(logging.WARNING)  # it advises to pre-process the model
    try:
        if form == "dynamic":
            quantization.quantize_dynamic(model, path, weight_type=quantization.QuantType.QUInt8)
        else:
            kind = quantization.QuantType.QUInt8
            options = {"activation_type": kind, "weight_type": kind, **options}
            form = quantization.QuantFormat[form]
            quantization.quantize_static(model, path, _Calibration(), form, **options)
    finally:
        logging.disable(logging.NOTSET)
    return str(path)


def two_bits(steps):
    """Of eight."""
    return (steps & ~np.array(63).astype(steps.dtype)) + np.array(32, steps.dtype)


def damage(model, path, layer, how):
    """In a QDQ file. `how` is "two bits", "shuffled", or "clipped" for a quarter of the range."""
    proto = onnx.load(model)
    writers = {name: node for node in proto.graph.node for name in node.output}
    node = next(node for node in proto.graph.node if node.name == layer)
    if how == "clipped":
        name = next(each for each in proto.graph.node if node.output[0] in each.input).input[1]
    else:
        name = writers[node.input[1]].input[0]
    tensor = next(each for each in proto.graph.initializer if each.name == name)
    array = numpy_helper.to_array(tensor)
    if how == "shuffled":
        array = np.random.default_rng(0).permutation(array.ravel()).reshape(array.shape)
    else:
        array = array / np.float32(4) if how == "clipped" else two_bits(array)
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(array), name))
    onnx.save(proto, path)
    return str(path)


def save_samples(folder, samples=SAMPLES, name="{}.npy"):
    folder.mkdir()
    for number, sample in enumerate(samples):
        np.save(folder / name.format(number), sample)
    return folder
