"""Small ONNX files for the real execution providers, in ONNX's own text form."""

import re

import numpy as np
import onnx
import onnx.parser

QNN = {"engine": "onnxruntime", "backend": "qnn"}
OPENVINO = {"engine": "onnxruntime", "backend": "openvino"}
_WEIGHTS = {"w": (8, 8, 1, 1), "k": (8, 8, 3, 3), "v": (8,), "m": (8, 8)}


def model(path, body, x="float[1,8,6,6] x", y="float[?,?,?,?] y", constants="", opset=17):
    """A tensor called w1, k1, v1 or m1 is a random 1x1 kernel, 3x3 kernel, vector or matrix."""
    head = f'<ir_version: 8, opset_import: ["": {opset}, "com.microsoft": 1]>'
    stored = f"<{constants}>" if constants else ""
    made = onnx.parser.parse_model(f"{head} net ({x}) => ({y}) {stored} {{ {body} }}")
    for name in sorted(set(re.findall(r"\b[wkvm]\d\b", body))):
        values = np.random.default_rng(list(name.encode())).uniform(-0.4, 0.6, _WEIGHTS[name[0]])
        values = np.abs(values) + 0.5 if name[0] == "v" else values
        made.graph.initializer.append(onnx.numpy_helper.from_array(values.astype("float32"), name))
    onnx.save(made, path)
    return path


def between_layers(path, middle, **keywords):
    """`middle` computes b from a."""
    body = f"[first] a = Conv(x, w1)  {middle}  [last] y = Conv(b, w2)"
    return model(path, body, **keywords)


def mobilenet(path, batch=1):
    """A block of MobileNetV3: batch norm, hard swish, and squeeze and excite."""
    body = """
        [stem] a = Conv <pads = [1, 1, 1, 1]> (x, k1)
        [norm] b = BatchNormalization(a, v1, v2, v3, v4)
        [swish] c = HardSwish(b)
        [pool] d = GlobalAveragePool(c)
        [squeeze] e = Conv(d, w1)
        [gate] f = HardSigmoid <alpha = 0.16666667> (e)
        [excite] g = Mul(c, f)
        [project] h = Conv(g, w2)
        [mean] i = GlobalAveragePool(h)
        [flat] j = Flatten(i)
        [dense] k = MatMul(j, m1)
        [bias] y = Add(k, v5)
    """
    return model(path, body, f"float[{batch},8,6,6] x", f"float[{batch},8] y")


def masked(path, indices="int64[1,1] rows = {0}"):
    """As the default export of BERT does, it picks from a mask of booleans, by these indices."""
    body = """
        [first] a = Conv(x, w1)
        [test] mask = Greater(a, zero)
        [pick] picked = GatherND(mask, rows)
        [hide] b = Where(picked, a, zero)
        [last] y = Conv(b, w2)
    """
    return model(path, body, constants=f"float zero = {{0}}, {indices}")


def run(path, batch=1):
    import onnxruntime

    x = np.random.default_rng(5).standard_normal((batch, 8, 6, 6), np.float32)
    return onnxruntime.InferenceSession(path).run(None, {"x": x})[0]
