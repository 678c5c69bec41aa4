"""Each import computes what TensorFlow or TFLite does, and says truly what stock TVM would do."""

import json
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from support import ROOT
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from worker.frontends import graph_cases, import_runs, keras_models, tflite_cases
from worker.frontends.import_runs import Told, error, holds, imported, results, store, verdict
from worker.frontends.test_tensorflow import without_the_prelude  # noqa: F401
from worker.frontends.tf_models import save

from partdiff.protocol.requests import ModelRequest
from partdiff.runner.interpreter import find_interpreter

pytestmark = pytest.mark.filterwarnings("ignore:.*tf.lite.Interpreter is deprecated")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("options")
    for name, content in tflite_cases.CASES.items():
        store(content, folder / f"{name}.tflite", 0.02 if "dynamic range" in name else None)
    return folder


@pytest.mark.parametrize("name", tflite_cases.CASES)
def test_tflite_options_on_relay(folder, name):
    found = verdict(folder / f"{name}.tflite")
    assert holds(found), found


def test_tflite_options_on_relax(folder):
    interpreter = find_interpreter("relax", None)
    done = subprocess.run(
        [interpreter.python, "-P", import_runs.__file__, folder],
        env={**interpreter.environment(), "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    assert found.keys() == tflite_cases.CASES.keys()
    assert {name: each for name, each in found.items() if not holds(each)} == {}


GRAPHS = {
    **graph_cases.CASES,
    **{f"stripped {name}": (*case, True) for name, case in graph_cases.STRIPPED.items()},
}


@pytest.mark.parametrize("name", GRAPHS)
def test_graph_operators(tmp_path, name):
    graph = graph_cases.graph_of(*GRAPHS[name])
    data = np.random.default_rng(0).normal(size=GRAPHS[name][1]).astype("float32")
    np.savez(tmp_path / "model.npz", graph_cases.in_tensorflow(graph, data), x=data, tolerance=2e-5)
    found = verdict(save(graph, tmp_path))
    assert holds(found), found


def test_weights_after_the_flatbuffer(tmp_path):
    model = schema.ModelT.InitFromPackedBuf(tflite_cases.CASES["deconv"])
    kernel = max(model.buffers, key=lambda buffer: np.size(buffer.data))
    data, kernel.data = kernel.data.tobytes(), None
    kernel.offset, kernel.size = 4096, len(data)
    content = bytes(flatbuffer_utils.convert_object_to_bytearray(model)).ljust(4096, b"\0") + data
    found = verdict(store(content, tmp_path / "model.tflite"))
    assert holds(found), found
    assert found["said"] == "refuses"


def test_keras_int8_classifier(tmp_path):
    model = keras_models.export(keras_models.classifier, (8, 8, 3), tmp_path)
    path = save(keras_models.convert(model, tmp_path, int8=True), tmp_path, "model.tflite")
    found, told = imported(path)
    assert str(found.module).count("qnn.dense(") == 3
    faults = [(f.operator, len(f.names), f.is_kept) for f in told.faults]
    assert faults == [("MEAN", 1, True), ("FULLY_CONNECTED", 3, False)]


def test_keras_lstm_is_unrolled_in_both_forms_of_loop(tmp_path):
    model = keras_models.export(keras_models.lstm, (2, 3), tmp_path)
    data = keras_models.example(model)
    traced = tf.function(model).get_concrete_function(tf.TensorSpec((None, 2, 3), name="x"))
    lowered = save(convert_variables_to_constants_v2(traced).graph.as_graph_def(), tmp_path)
    for path, feed in ((tmp_path, "serving_default_x"), (lowered, "x")):
        found, told = imported(path)
        assert error(results(found, {feed: data}), [model(data).numpy()]) < 1e-5
        assert told.faults[0].workaround == "unroll the loop"
        assert ["taken as 1" in caveat for caveat in told.caveats] == [True]


def test_keras_gru_in_tflite_is_unrolled(tmp_path):
    model = keras_models.export(keras_models.gru, (2, 3), tmp_path, batch=1)
    found = verdict(store(keras_models.convert(model, tmp_path), tmp_path / "model.tflite"))
    assert holds(found), found


def test_stock_tvm_makes_the_same_of_what_is_handed_over(tmp_path, monkeypatch):
    import tflite
    import tvm
    from tvm import relay

    from partdiff.worker.engines.relay.importers import frozen_graph, tf_patches, tflite_model

    def same(path, module):
        mine = imported(path)[0].module["main"]
        main = tvm.IRModule.from_expr(relay.Function(module["main"].params, module["main"].body))
        return tvm.ir.structural_equal(relay.transform.InferType()(main)["main"], mine)

    lite = save(tflite_cases.CASES["dense, per channel"], tmp_path, "model.tflite")
    handed = tflite_model.handover(ModelRequest(str(lite), "tflite"), Told())
    assert handed.buffer.endswith(lite.read_bytes())

    def converter(*parts):
        made = relay.frontend.tflite.OperatorConverter(*parts)
        for patch in handed.patches:
            patch(made)
        return made

    model = tflite.Model.GetRootAs(handed.buffer)
    assert same(lite, relay.frontend.from_tflite(model, handed.shapes, op_converter=converter)[0])

    build, shape = graph_cases.CASES["grouped"]
    frozen = save(graph_cases.graph_of(lambda x: tf.math.erfc(build(x)), shape), tmp_path)
    graph, shapes, outputs, patches = frozen_graph.handover(
        ModelRequest(str(frozen), "graphdef"), Told()
    )
    assert patches == {"Conv2D": [tf_patches.grouped_convolution]}
    with monkeypatch.context() as patching:
        table = relay.frontend.tensorflow._convert_map
        patching.setitem(table, "Conv2D", tf_patches.patched(table["Conv2D"], *patches["Conv2D"]))
        module, _ = relay.frontend.from_tensorflow(graph, shape=shapes, outputs=outputs)
    assert same(frozen, module)
