"""Valid files that TVM or an earlier workaround got wrong, and a slice of the generated models."""

import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from support import ROOT
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils
from worker.frontends import tflite_cases as lite
from worker.frontends.import_runs import store as store_tflite
from worker.frontends.onnx_models import weights
from worker.frontends.opset_cases import case, f32
from worker.frontends.test_opsets import reference

from benchmarks.differential.drawing import Generated
from benchmarks.differential.generate import store
from benchmarks.differential.sweep import judged

pytestmark = pytest.mark.filterwarnings("ignore:.*tf.lite.Interpreter is deprecated")

RIGHT, REFUSES, MISREADS = "right", "refuses", "misreads"
MS = {"domain": "com.microsoft"}
BYTES = (weights(2, 3, 4) * 40 + 128).astype("uint8")
MASK = np.int32([[1, 1, 1, 0], [0, 1, 1, 1]])
SCALE, ZERO = f32(0.05), np.uint8(128)


def attention(**attrs):
    operands = weights(8, 24) / 3, weights(24) / 3, MASK
    return case("Attention", 18, *operands, data=weights(2, 4, 8), num_heads=2, **MS, **attrs)


def transposed(opset, **attrs):
    return case("ConvTranspose", opset, weights(4, 2, 3, 3), strides=[2, 2], **attrs)


def lstm(opset):
    state = weights(1, 1, 2)
    operands = weights(1, 8, 4), weights(1, 8, 2), weights(1, 16), None, state, state
    return case("LSTM", opset, *operands, data=weights(3, 1, 4), hidden_size=2)


# Each with what stock Relay and stock Relax do.
ONNX = {
    "quantised softmax of opset 11": (
        case(
            "QLinearSoftmax",
            18,
            SCALE,
            ZERO,
            f32(1 / 256),
            np.uint8(0),
            data=BYTES,
            axis=1,
            extra={"opset": 11},
            **MS,
        ),
        MISREADS,
        REFUSES,
    ),
    "slice of opset 9": (
        case("Slice", 9, starts=[1, -3], ends=[3, 99], axes=[1, 3]),
        RIGHT,
        REFUSES,
    ),
    "lstm of opset 9": (lstm(9), RIGHT, REFUSES),
    "negative index on a negative axis": (case("Gather", 18, -1, axis=-1), MISREADS, RIGHT),
    "positive index on a negative axis": (case("Gather", 18, 2, axis=-1), RIGHT, RIGHT),
    "negative elements": (
        case("GatherElements", 18, [[-1, 0], [-2, 1]], data=weights(2, 5), axis=-1),
        MISREADS,
        RIGHT,
    ),
    "negative index as an input": (
        case("GatherND", 13, weights(3, 4), data=np.int64([[-1, 2], [0, -3]]), fed_at=1),
        MISREADS,
        RIGHT,
    ),
    "scatter into a part": (
        case(
            "ScatterElements",
            13,
            [[[1]], [[0]]],
            f32([[[7]], [[8]]]),
            data=weights(3, 3, 2),
            axis=2,
        ),
        MISREADS,
        MISREADS,
    ),
    "upsample of opset 7": (case("Upsample", 7, scales=[1.0, 1.0, 2.0, 2.0]), RIGHT, MISREADS),
    "mask filter": (attention(unidirectional=0, mask_filter_value=-2.0), MISREADS, REFUSES),
    "causal with left padding": (attention(unidirectional=1), MISREADS, REFUSES),
    "axis before opset 13": (
        case(
            "DequantizeLinear",
            12,
            f32([0.1, 0.2, 0.4]),
            np.uint8([1, 2, 3]),
            data=BYTES[0, :, :3].copy(),
            axis=1,
            **MS,
        ),
        MISREADS,
        RIGHT,
    ),
    "default slope": (
        case("QLinearLeakyRelu", 13, SCALE, ZERO, SCALE, ZERO, data=BYTES, **MS),
        MISREADS,
        REFUSES,
    ),
    "odd padding": (transposed(18, auto_pad="NOTSET", output_shape=[10, 12]), MISREADS, MISREADS),
    "odd padding of opset 9": (
        transposed(9, auto_pad="SAME_UPPER", output_shape=[10, 12]),
        MISREADS,
        RIGHT,
    ),
    "eye below the diagonal": (case("EyeLike", 18, data=weights(4, 4), k=-1), MISREADS, RIGHT),
    "axis in a vector": (case("CumSum", 18, [1]), REFUSES, RIGHT),
    "default axes": (case("ReverseSequence", 18, [1, 2, 4], data=weights(4, 3)), REFUSES, REFUSES),
    "mean that broadcasts": (case("Mean", 18, weights(6)), REFUSES, RIGHT),
    "empty part": (case("Split", 18, [1, 0, 3], results=3, axis=1), REFUSES, RIGHT),
    "wide log softmax": (case("LogSoftmax", 13, data=weights(2, 5) * 200), MISREADS, RIGHT),
    "large softplus": (case("Softplus", 13, data=f32([-200, 0.5, 200])), MISREADS, RIGHT),
    "argmax of zeros": (
        case("ArgMax", 13, data=np.uint8([[0, 0], [0, 1]]), axis=1),
        MISREADS,
        MISREADS,
    ),
}


def fake_quantised(x):
    return tf.quantization.fake_quant_with_min_max_vars_per_channel(x, [0.0, -1], [0.0, 1])


def explicit_transposed(x):
    return tf.raw_ops.Conv2DBackpropInput(
        input_sizes=[1, 8, 8, 2],
        filter=weights(3, 3, 2, 2),
        out_backprop=x,
        strides=[1, 2, 2, 1],
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 1, 1, 1, 1, 0, 0],
    )


def volume_norm(x):
    statistics = dict(zip(("scale", "offset", "mean", "variance"), abs(weights(4, 3)), strict=True))
    return tf.raw_ops.FusedBatchNormV3(x=x, **statistics, data_format="NDHWC", is_training=False)[0]


def computed_range(x):
    return x + tf.range(tf.constant(0.25) * 2, tf.constant(1.0) * 2, 0.5)


GRAPHS = {
    "explicit padding": (explicit_transposed, weights(1, 4, 4, 2)),
    "empty range of fake quantisation": (fake_quantised, weights(3, 2)),
    "atan2 at -0": (
        lambda x: tf.atan2(x[0], x[1]),
        f32([[1, -1, 0, -0.0], [-0.0, -0.0, -0.0, -1]]),
    ),
    "computed range": (computed_range, weights(3)),
    "norm of a volume": (volume_norm, weights(1, 2, 3, 3, 3)),
    "ties": (tf.round, f32([-2.5, -0.5, 0.5, 1.5, 2.5, 0.7])),
    "bias of a sequence": (lambda x: tf.nn.bias_add(x, weights(3), "NCW"), weights(3, 3, 3)),
}


def frozen(build, data):
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        result = tf.identity(build(tf.compat.v1.placeholder("float32", data.shape, "x")), "out0")
        expected = session.run(result, {"x:0": data})
    return Generated(graph.as_graph_def().SerializeToString(), {"x": data}, [expected], "")


def sparse_half_weights():
    """Blocks of 1 by 2, of which each row stores one or two, as in released face detectors."""
    stored = lite.constant(np.arange(1, 7).reshape(3, 2), "float16")
    dense, wide = lite.fed(2, 4, dtype="float16"), lite.fed(2, 4)
    model = schema.ModelT.InitFromPackedBuf(
        lite.file(
            lite.op("DENSIFY", [stored], dense),
            lite.op("DEQUANTIZE", [dense], wide),
            lite.op(
                "FULLY_CONNECTED", [lite.fed(1, 4), wide, None], lite.fed(1, 2), keep_num_dims=False
            ),
        )
    )
    (tensor,) = (t for t in model.subgraphs[0].tensors if t.name.decode() == stored.name)
    levels = [schema.DimensionMetadataT() for _ in range(3)]
    levels[0].denseSize = levels[2].denseSize = 2
    levels[1].format = schema.DimensionType.SPARSE_CSR
    levels[1].arraySegmentsType = levels[1].arrayIndicesType = schema.SparseIndexVector.Uint8Vector
    levels[1].arraySegments, levels[1].arrayIndices = schema.Uint8VectorT(), schema.Uint8VectorT()
    levels[1].arraySegments.values, levels[1].arrayIndices.values = [0, 1, 3], [1, 0, 1]
    tensor.shape, tensor.sparsity = [2, 4], schema.SparsityParametersT()
    tensor.sparsity.traversalOrder, tensor.sparsity.blockMap = [0, 1, 2], [1]
    tensor.sparsity.dimMetadata = levels
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def tflite_files():
    coarse, fine = lite.int8(64, scale=0.3), lite.int8(64, scale=1 / 127, zero=0)
    return {
        "clip in coarse steps": (lite.one("RELU_N1_TO_1", [coarse], fine), MISREADS, MISREADS),
        "sparse weights": (sparse_half_weights(), REFUSES, REFUSES),
        "no axes": (
            lite.one("SUM", [lite.fed(2, 3), []], lite.fed(2, 3), keep_dims=False),
            MISREADS,
            MISREADS,
        ),
        "gather of points": (
            lite.one("GATHER_ND", [lite.fed(3, 3, 2), [[0, 1], [2, 2]]], lite.fed(2, 2)),
            RIGHT,
            MISREADS,
        ),
    }


def in_tflite(content, path):
    stored = dict(np.load(store_tflite(content, path).with_suffix(".npz")))
    feeds = {name: array for name, array in stored.items() if name not in ("arr_0", "tolerance")}
    return Generated(content, feeds, [stored["arr_0"]], "", steps=1)


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """Each file with what stock TVM does, by engine."""
    folder, relay, relax = tmp_path_factory.mktemp("rows"), {}, {}
    for name, (chosen, *effects) in ONNX.items():
        path, expected = folder / f"{name}.onnx", reference(chosen.model, chosen.data)
        steps = int(expected[0].dtype == "uint8")
        content = chosen.model.SerializeToString()
        store(Generated(content, {"x": chosen.data}, expected, "", steps, 1e-3), path)
        relay[path], relax[path] = effects
    for name, (content, *effects) in tflite_files().items():
        path = folder / f"{name}.tflite"
        store(in_tflite(content, path), path)
        relay[path], relax[path] = effects
    for name, (build, data) in GRAPHS.items():
        store(frozen(build, data), folder / f"{name}.pb")
        relay[folder / f"{name}.pb"] = (
            REFUSES if build in (fake_quantised, computed_range) else MISREADS
        )
    return {"relay": relay, "relax": relax}


@pytest.mark.parametrize("engine", ["relay", "relax"])
def test_each_import_is_right_and_says_what_stock_tvm_does(rows, engine, tmp_path):
    """The verdict is "fault" only if the values are right, and a misreading shows in stock TVM."""
    records = judged(list(rows[engine]), engine, tmp_path / "results.jsonl", compile_every=0)
    wrong = {}
    for path, effect in rows[engine].items():
        record = records[path.stem]
        said = {fault.partition(":")[0] for fault in record.get("faults", ())} or {RIGHT}
        if record["verdict"] not in ("right", "fault") or said != {effect}:
            wrong[path.stem] = record
    assert wrong == {}


def test_a_slice_of_the_generated_models(tmp_path):
    command = [sys.executable, "-m", "benchmarks.differential", tmp_path, "--count", "30"]
    done = subprocess.run([*command, "--seed", "7"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    table = [line.split("|") for line in done.stdout.splitlines()[2:]]
    assert sum(int(row[4]) + int(row[5]) for row in table) > 45  # right, with a fault or without
