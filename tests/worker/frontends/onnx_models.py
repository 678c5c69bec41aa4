"""Small ONNX models for the tests."""

import copy

import numpy as np
import onnx
import onnx_ir as ir
from onnx import helper, numpy_helper

from partdiff.worker.frontends.onnx.workarounds.rewriting import apply_workarounds
from partdiff.worker.frontends.onnx.workarounds.structure import straighten

node = helper.make_node


def worked_around(proto, engine="relay", **keywords):
    """A copy with the workarounds for the engine's importer, and the faults that they avoid."""
    changed = copy.deepcopy(proto)
    faults = straighten(changed, engine, "the model")
    graph = ir.from_proto(changed)
    faults += apply_workarounds(graph, engine, **keywords)
    unchanged = ir.to_proto(ir.from_proto(copy.deepcopy(changed)))
    return (changed if ir.to_proto(graph) == unchanged else ir.to_proto(graph)), faults


def weights(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def value(name, shape=None, dtype="float32"):
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)


def graph(nodes, inputs, outputs, **constants):
    """`inputs` and `outputs` hold ValueInfoProtos; an output may also be just a name."""
    outputs = [onnx.ValueInfoProto(name=o) if isinstance(o, str) else o for o in outputs]
    tensors = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    return helper.make_graph(nodes, "graph", inputs, outputs, tensors)


def model(nodes, inputs, outputs, opset=13, **constants):
    opsets = [helper.make_opsetid("", opset)]
    opsets += [helper.make_opsetid(domain, 1) for domain in {n.domain for n in nodes} - {""}]
    body = graph(nodes, inputs, outputs, **constants)
    return helper.make_model(body, opset_imports=opsets, ir_version=10)


def conv_net(shape=(1, 3, 8, 8), opset=13):
    nodes = [
        node("Conv", ["x", "w1"], ["c1"], "conv1", pads=[1] * 4),
        node("Relu", ["c1"], ["r1"], "relu1"),
        node("Conv", ["r1", "w2"], ["c2"], "conv2", pads=[1] * 4),
        node("Sigmoid", ["c2"], ["y"], "gate"),
    ]
    kernels = {"w1": weights(4, 3, 3, 3), "w2": weights(64, 4, 3, 3, seed=1)}
    return model(nodes, [value("x", shape)], ["y"], opset, **kernels)


def save(proto, folder, name="model.onnx"):
    (folder / name).write_bytes(proto.SerializeToString())
    return folder / name
