"""Small models for the Relax tests."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import partdiff
from partdiff.runner.interpreter import find_interpreter


def snapshot(model, backend="tensorrt", **keywords):
    taken = partdiff.take_snapshot(model, engine="relax", backend=backend, **keywords)
    assert taken.status == "ok", taken.failure
    return taken


def host(taken, op=None):
    nodes = [n for n in taken.partitioned.nodes if n.region is None and n.op != "input"]
    return [node for node in nodes if op in (None, node.op)]


def run_stock(*arguments):
    """What stock_relax.py prints."""
    interpreter = find_interpreter("relax", None)
    script = Path(__file__).with_name("stock_relax.py")
    done = subprocess.run(
        [interpreter.python, "-P", script, *map(str, arguments)],
        env=interpreter.environment(),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


class Net:
    """An ONNX model, built one node at a time. Each node reads the one before by default."""

    def __init__(self, shape=(1, 4, 8, 8), opset=13):
        self.shape, self.opset, self.last = shape, opset, "x"
        self.nodes, self.weights = [], []
        self.random = np.random.default_rng(0)

    def constant(self, value, dtype="float32"):
        name = f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def add(self, op, name, *operands, data=None, **attributes):
        inputs = [data or self.last, *operands]
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        self.last = name
        return self

    def conv(self, name, bias=True, dtype="float32", **attributes):
        operands = [self.constant(self.random.normal(size=(4, 4, 3, 3)), dtype)]
        operands += [self.constant(self.random.normal(size=4), dtype)] if bias else []
        if "auto_pad" not in attributes:
            attributes.setdefault("pads", [1] * 4)
        return self.add("Conv", name, *operands, **attributes)

    def clip(self, name, low=0, high=6):
        bounds = ["" if bound is None else self.constant(bound) for bound in (low, high)]
        return self.add("Clip", name, *bounds)

    def pad(self, name, widths=(0, 0, 0, 1, 0, 0, 2, 0), value=0, **attributes):
        operands = self.constant(widths, "int64"), self.constant(value)
        return self.add("Pad", name, *operands, **attributes)

    def norm(self, name):
        statistics = [self.constant(self.random.uniform(0.5, 2, 4)) for _ in range(4)]
        return self.add("BatchNormalization", name, *statistics)

    def save(self, path, outputs=(), kind=onnx.TensorProto.FLOAT):
        graph = helper.make_graph(
            self.nodes,
            "net",
            [helper.make_tensor_value_info("x", kind, self.shape)],
            [helper.make_tensor_value_info(name, kind, None) for name in outputs or [self.last]],
            self.weights,
        )
        opsets = [helper.make_opsetid("", self.opset)]
        onnx.save(helper.make_model(graph, opset_imports=opsets), path)
        return path


def mobile_net(folder):
    """One network in both formats. As in MobileNetV2, only the ONNX file has a Pad."""
    import tensorflow as tf

    net = Net().conv("conv1").clip("clip1").pad("pad", (0, 0, 0, 0, 0, 0, 1, 1))
    net.conv("conv2", strides=[2, 2], pads=[0] * 4).clip("clip2").conv("conv3")
    net.add("Flatten", "flat").add("MatMul", "dense", net.constant(net.random.normal(size=(64, 8))))
    arrays = [numpy_helper.to_array(weight) for weight in net.weights]
    kernels = [a.transpose(2, 3, 1, 0) for a in arrays if a.ndim == 4]
    biases = [a for a in arrays if a.shape == (4,)]

    @tf.function(input_signature=[tf.TensorSpec((1, 8, 8, 4), name="x")], autograph=False)
    def forward(x):
        for index, stride in enumerate((1, 2, 1)):
            x = tf.nn.bias_add(tf.nn.conv2d(x, kernels[index], stride, "SAME"), biases[index])
            x = tf.nn.relu6(x) if index < 2 else x
        dense = arrays[-1].reshape(4, 4, 4, 8).transpose(1, 2, 0, 3).reshape(64, 8)
        return tf.reshape(x, (1, 64)) @ dense

    converter = tf.lite.TFLiteConverter.from_concrete_functions([forward.get_concrete_function()])
    (folder / "mobile.tflite").write_bytes(converter.convert())
    return folder / "mobile.tflite", net.save(folder / "mobile.onnx")
