"""Models that need a fix, and a way to run written scripts on stock TVM."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from partdiff.config import Config
from partdiff.experiments.models import open_models
from partdiff.protocol.requests import ModelRequest
from partdiff.protocol.writing import TraceSteps, WriteOnnx
from partdiff.worker.emit.onnx import repairing

HOSTILE = '"""\'\'\'\nopen("escaped", "w")\n# coding: rot13 \\ \x1b[31m{0}'


def save(path, nodes, weights, shape=(1, 4, 8, 8), opset=13, x="x", y="y", **keywords):
    random = np.random.default_rng(0)
    arrays = {
        name: random.normal(0, 0.2, each).astype("f") if isinstance(each, tuple) else each
        for name, each in weights.items()
    }
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(y, onnx.TensorProto.FLOAT, None, "the result")],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    helper.set_model_props(model, {"author": "a test"})
    onnx.save(model, path, **keywords)
    return path


def padded(path, names=("x", "pad", "y"), **keywords):
    """Conv, ReLU, Pad and Conv, with a pad that can be folded into the last."""
    x, pad, y = names
    nodes = [
        helper.make_node("Conv", [x, "w1", "b"], ["c"], "first", pads=[1] * 4),
        helper.make_node("Relu", ["c"], ["r"], "relu", "an activation"),
        helper.make_node("Pad", ["r", "widths"], [pad], pad),
        helper.make_node("Conv", [pad, "w2"], [y], "second"),
    ]
    widths = np.array([0, 0, 1, 1] * 2)
    weights = {"w1": (16, 4, 3, 3), "b": (16,), "w2": (4, 16, 3, 3), "widths": widths}
    return save(path, nodes, weights, x=x, y=y, **keywords)


def assert_same_outputs(original, written, shape):
    data = np.random.default_rng(7).normal(0, 3, shape).astype("f")
    sessions = [onnxruntime.InferenceSession(str(path)) for path in (original, written)]
    expected, actual = (s.run(None, {s.get_inputs()[0].name: data}) for s in sessions)
    np.testing.assert_allclose(actual[0], expected[0], rtol=1e-4, atol=1e-4)


def step_giving(body, folder):
    """A Relay step that replaces the whole model by an expression of its input `x`."""
    (folder / "step.py").write_text(
        "from tvm import IRModule, relay\n"
        "def step(mod):\n"
        "    x = mod['main'].params[0]\n"
        f"    return IRModule.from_expr({body})\n"
    )
    return f"{folder / 'step.py'}:step"


def write_steps(model, out, steps, **keywords):
    """Write the steps into a file whatever they do to the placement, in this process."""
    trace, config = f"{out}.json", Config(**keywords)
    with open_models([model], config, needs_backend=False) as (opened,):
        assert opened.content.session.ask(TraceSteps(trace, steps)) == ""
    request = ModelRequest(str(model), "onnx", shapes=config.shapes)
    return repairing.write(request, WriteOnnx(str(out), str(model), trace))


def run_scripts(jobs, folder):
    """The placement that each gives. A job is a script, or a model and the code to paste below."""
    driver = Path(__file__).with_name("script_driver.py")
    done = subprocess.run(
        [sys.executable, "-P", driver],
        input=json.dumps(jobs),
        capture_output=True,
        text=True,
        cwd=folder,
    )
    results = [json.loads(line[7:]) for line in done.stdout.splitlines() if line[:7] == "RESULT "]
    assert len(results) == len(jobs), done.stderr
    return results, done.stdout
