"""Float against quantised and float16: each layer's own error, and agreement over samples."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import tflite
from onnxruntime.transformers.float16 import convert_float_to_float16
from worker.numerics import quantising
from worker.numerics.graphs import noise, save
from worker.numerics.quantising import LAYERS, SAMPLES, damage, quantise, save_samples

import partdiff
from partdiff import cli
from partdiff.protocol.requests import ModelRequest
from partdiff.worker.numerics.layer_errors import rows
from partdiff.worker.numerics.layer_errors.layer_pairs import RunningFile, TensorMatch
from partdiff.worker.numerics.layer_errors.matching import Matcher
from partdiff.worker.numerics.layer_errors.measuring import LayerMeasurement
from partdiff.worker.numerics.runtimes.child import Service
from partdiff.worker.numerics.samples import sample_files


def measured(precise, reduced, samples=SAMPLES[:2]):
    """The rows by their first names. The runtimes are in this process, which saves seconds."""
    paths = str(precise), str(reduced)
    files = [RunningFile(Service(ModelRequest(p, p.rpartition(".")[2]), ())) for p in paths]
    held = []
    for file in files:
        ((name, described),) = file.runtime.interface().inputs.items()
        held.append(
            (name, file.held(described.tensor, np.zeros(samples[0].shape, described.dtype)))
        )

    def start(sample):
        for file, (name, tensor) in zip(files, held, strict=True):
            file.runtime.start({name: tensor.format.to_stored(sample)})

    start(samples[0])
    outputs = [(files[0].network.outputs[0], files[1].network.outputs[0], ())]
    pairs = Matcher(*files).pairs([TensorMatch(held[0][1], held[1][1], ())], outputs)
    measurement = LayerMeasurement(*files, pairs)
    for sample in samples:
        start(sample)
        measurement.add_sample()
    found = rows.rows(measurement.pairs, *(file.network for file in files))
    return {(row.left or row.right)[0]: row for row in found}


def worst(found):
    return max(found, key=lambda name: found[name].own_error or 0)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quantised")
    model = quantising.network(folder / "float.onnx")
    return model, quantise(model, folder / "int8.onnx")


@pytest.fixture(scope="module")
def tflite_files(tmp_path_factory):
    """As TensorFlow's converter writes them, with fused activations and int8 inputs."""
    import tensorflow as tf

    def conv(x, seed):
        return tf.nn.conv2d(x, noise(3, 3, 8, 8, seed=seed), 1, "SAME") + noise(8, seed=seed)

    @tf.function(input_signature=[tf.TensorSpec((1, 4, 8, 8))], autograph=False)
    def network(x):
        x = tf.nn.relu(conv(x, 0))
        main = tf.nn.depthwise_conv2d(tf.nn.relu(conv(x, 1)), noise(3, 3, 8, 1), [1] * 4, "SAME")
        x = tf.reduce_mean(tf.nn.relu(main + conv(x, 2)), (1, 2))
        return tf.matmul(x, noise(8, 10)) + noise(10)

    folder, function = tmp_path_factory.mktemp("tflite"), network.get_concrete_function()
    for name in "float", "int8":
        converter = tf.lite.TFLiteConverter.from_concrete_functions([function], network)
        if name == "int8":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.representative_dataset = lambda: ([sample] for sample in SAMPLES)
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
            converter.inference_input_type = converter.inference_output_type = tf.int8
        (folder / f"{name}.tflite").write_bytes(converter.convert())
    return folder / "float.tflite", folder / "int8.tflite"


def damaged_tflite(model, path):
    """Writes the file with each layer's weights cut to two bits in turn, and yields its name."""
    kinds = tflite.BuiltinOperator
    for number in range(tflite.Model.GetRootAs(model.read_bytes()).Subgraphs(0).OperatorsLength()):
        content = bytearray(model.read_bytes())
        root = tflite.Model.GetRootAs(content)
        graph = root.Subgraphs(0)
        operator = graph.Operators(number)
        kind = root.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()
        if kind in (kinds.CONV_2D, kinds.DEPTHWISE_CONV_2D, kinds.FULLY_CONNECTED):
            weights = root.Buffers(graph.Tensors(operator.Inputs(1)).Buffer()).DataAsNumpy()
            weights[:] = quantising.two_bits(weights)
            path.write_bytes(content)
            yield graph.Tensors(operator.Outputs(0)).Name().decode()


@pytest.mark.parametrize("how", ["two bits", "shuffled", "clipped"])
def test_each_damaged_layer_of_a_qdq_file_is_the_worst(files, tmp_path, how):
    for layer in LAYERS:
        found = measured(files[0], damage(files[1], tmp_path / "damaged.onnx", layer, how))
        assert worst(found) == layer
        assert [found[name].right[0] for name in LAYERS] == LAYERS
        assert max(row.own_error for name, row in found.items() if name != layer) < 0.06
        if how == "clipped":
            assert 0.4 < found[layer].clipped_range <= 0.8
            assert 0 < found[layer].clipped_values < 1


def test_each_damaged_layer_of_a_tflite_file_is_the_worst(tflite_files, tmp_path):
    path, tried = tmp_path / "damaged.tflite", 0
    for name in damaged_tflite(tflite_files[1], path):
        found = measured(tflite_files[0], path)
        assert found[worst(found)].right[0] == name
        assert sum(row.is_layer and row.compared for row in found.values()) == 5
        tried += 1
    assert tried == 5
    result = partdiff.verify(path, tflite_files[0])
    assert (result.exit_code, result.worst_layer.left) == (1, [name])
    assert result.worst_layer.left_ops == ["FULLY_CONNECTED"]
    said = partdiff.render(result)
    assert "mean little" in said
    assert any(";" in row.left[0] for row in result.layers)
    assert "Relu;" not in said


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic", "float16", "float16 inside"])
def test_every_layer_has_a_row_whatever_its_name(files, tmp_path, form):
    path = tmp_path / "reduced.onnx"
    if form.startswith("float16"):
        proto = convert_float_to_float16(onnx.load(files[0]), keep_io_types="inside" in form)
    else:
        proto = onnx.load(quantise(files[0], path, form))
    names = {node.name: f"n{number}" for number, node in enumerate(proto.graph.node)}
    for node in proto.graph.node:
        node.name = names[node.name]
    onnx.save(proto, path)
    found, old_names = measured(files[0], path), {new: old for old, new in names.items()}
    for layer in LAYERS:
        assert old_names[found[layer].right[0]].startswith(layer)
        assert found[layer].left_ops[0] == ("Gemm" if layer == "dense" else "Conv")
        assert 0 < found[layer].own_error < (2e-3 if form.startswith("float16") else 0.03)
    assert all(row.compared for row in found.values())
    assert found["pool"].own_error == 0 < found["pool"].running_error


def test_an_own_error_is_what_arithmetic_gives(tmp_path):
    def body(g, x, scale):
        x = g.MatMul(x, np.eye(8, dtype="float32") * scale, name="first")
        x = g.MatMul(x, np.eye(8, dtype="float32") * 2, name="second")
        return g.DequantizeLinear(g.QuantizeLinear(x, *steps), *steps) if scale > 1 else x

    steps = 0.5, np.array(0, "uint8")
    precise, reduced = (
        save(tmp_path / f"{s}.onnx", lambda g, x, s=s: body(g, x, s)) for s in (1, 1.5)
    )
    sample = np.tile(np.float32([0, 10, 20, 100]), 64).reshape(1, 4, 8, 8)
    first, second = measured(precise, reduced, [sample]).values()
    assert (first.own_error, first.running_error, first.clipped_range) == (0.5, 0.5, None)
    size = np.linalg.norm([20, 40, 200])
    assert second.own_error == pytest.approx((200 - 127.5) / size)
    assert second.running_error == pytest.approx(np.linalg.norm([10, 20, 200 - 127.5]) / size)
    assert (second.clipped_range, second.clipped_values) == (pytest.approx(72.25 / 200), 0.25)


def test_channels_that_are_rescaled_between_two_layers_are_no_error(files, tmp_path):
    equalised = quantising.network(tmp_path / "equalised.onnx", equalised=True)
    found = measured(files[0], quantise(equalised, tmp_path / "int8.onnx", per_channel=True))
    assert not found["main"].compared
    assert "counts in the next row" in found["main"].reason
    assert "main" in found["last"].left
    assert found[worst(found)].own_error < 0.1


def test_float16_that_overflows_and_a_mask_that_it_cannot_hold(tmp_path):
    def body(g, x):
        mask = g.Mul(g.Cast(g.Less(x, -1.0), to=1), np.finfo("float32").min, name="mask")
        x = g.Softmax(g.Add(x, mask, name="masked"))
        return g.Tanh(g.Conv(g.Exp(g.Mul(x, 9.0)), noise(4, 4, 1, 1) * 1e4, name="loud"))

    model = save(tmp_path / "float.onnx", body)
    onnx.save(convert_float_to_float16(onnx.load(model)), tmp_path / "half.onnx")
    found = measured(model, tmp_path / "half.onnx")
    assert [name for name, row in found.items() if row.own_error is None] == ["loud"]
    assert found["loud"].clipped_range > 0.5
    assert max(row.own_error or 0 for row in found.values()) < 0.01


def test_a_folder_of_samples_in_every_format(files, tmp_path, capsys):
    samples = [*SAMPLES, *SAMPLES, *SAMPLES, SAMPLES[0] * 3]
    folder = save_samples(tmp_path / "samples", samples)
    (folder / "._0.npy").write_text("what macOS adds")
    reduced = damage(files[1], tmp_path / "damaged.onnx", "last", "two bits")
    assert cli.run(["verify", files[0], reduced, f"--input=x={folder}", "--format=json"]) == 1
    report = json.loads(capsys.readouterr().out)
    row = next(row for row in report["layers"] if row["left"] == ["last"])
    assert report["worst_layer"] == {"left": ["last"], "right": ["last"], "error": row["own_error"]}
    assert (report["samples"], report["layer_samples"]) == (19, 16)

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    sessions = [onnxruntime.InferenceSession(path, options) for path in (files[0], reduced)]
    ours, theirs = (np.float64([s.run(None, {"x": x})[0][0] for x in samples]) for s in sessions)
    norm = np.linalg.norm
    (agreement,) = report["agreement"]
    assert agreement["snr_db"] == pytest.approx(20 * np.log10(norm(ours) / norm(ours - theirs)))
    cosines = (ours * theirs).sum(1) / norm(ours, axis=1) / norm(theirs, axis=1)
    assert (agreement["cosine"], agreement["lowest_cosine"]) == pytest.approx(
        (cosines.mean(), cosines.min())
    )
    assert agreement["top1"] == np.mean(ours.argmax(1) == theirs.argmax(1))
    assert agreement["worst_sample"] == "18.npy"

    result = partdiff.verify(files[0], reduced, inputs={"x": folder})
    for format in "text", "markdown", "html":
        said = " ".join(partdiff.render(result, format).split())
        assert f"adds an error of {row['own_error']:.2g} by itself" in said
        assert "18.npy" in said
        assert "16 of the 19 samples" in said
        assert "mean little" not in said


def test_float16_is_equal_and_has_a_worst_layer(tmp_path):
    model = save(tmp_path / "float.onnx", lambda g, x: g.Relu(g.conv(x, name="layer")))
    onnx.save(convert_float_to_float16(onnx.load(model)), tmp_path / "half.onnx")
    result = partdiff.verify(model, tmp_path / "half.onnx")
    assert (result.same_outputs, result.quantised) == (True, False)
    assert result.worst_layer.left[0] == "layer"
    assert 1e-4 < result.worst_layer.error < 1e-3


def test_a_float16_table_is_equal_unless_a_row_is_changed_or_overflows(tmp_path):
    def lookup(name, table):
        def body(g, ids):
            return g.Cast(g.Gather(table, ids, name="table"), to=1)

        return save(tmp_path / f"{name}.onnx", body, inputs={"ids": ("int64", (1, 16))})

    table = noise(40, 4)
    precise, changed = lookup("float", table), table.astype("float16")
    assert partdiff.verify(precise, lookup("half", changed)).same_outputs is True
    changed[31, 2] *= 1.01
    assert partdiff.verify(precise, lookup("changed", changed)).same_outputs is False
    overflowed = np.where(table > 0.3, np.inf, table).astype("float16")
    result = partdiff.verify(precise, lookup("overflowed", overflowed))
    assert (result.same_outputs, result.worst_layer.error) == (False, None)
    assert "`table` gives NaN or infinity" in partdiff.render(result)


def test_weights_that_are_only_stored_in_float16_are_not_called_other_weights(tmp_path):
    def body(g, x, dtype):
        weights = (g.Cast(noise(*shape).astype(dtype), to=1) for shape in ((4, 4, 3, 3), (4,)))
        return g.Conv(x, *weights, name="layer")

    files = [save(tmp_path / f"{t}.onnx", lambda g, x, t=t: body(g, x, t)) for t in "fe"]
    result = partdiff.verify(*files)
    said = " ".join(partdiff.render(result).split())
    assert "differ only in that the weights of one are the other's, rounded to float16" in said
    assert result.worst_layer.left == ["layer"]


def test_the_files_of_several_folders_go_together(tmp_path):
    ids = str(save_samples(tmp_path / "ids", range(12), "ids_{}.npy"))
    masks = str(save_samples(tmp_path / "masks", range(12), "{:03}-mask.npy"))
    samples = sample_files([ids, masks, "one.npy"])
    assert len(samples) == 12
    for _, files in samples:
        assert (np.load(files[ids]), files["one.npy"]) == (np.load(files[masks]), "one.npy")
    fewer = str(save_samples(tmp_path / "fewer", range(11), "ids_{}.npy"))
    with pytest.raises(partdiff.PartdiffError, match=r"only one of them has ids_11\.npy"):
        sample_files([ids, fewer])
    with pytest.raises(partdiff.PartdiffError, match=r"this folder has no \.npy file"):
        partdiff.verify(quantising.network(tmp_path / "m.onnx"), inputs={"x": tmp_path})
