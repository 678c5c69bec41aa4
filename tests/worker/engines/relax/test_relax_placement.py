"""partdiff's regions are the stock pipelines' regions, and it knows which node is which."""

import pytest
from support import CASES, MNIST_ONNX, MNIST_TF
from worker.engines.relax.kit import Net, host, run_stock, snapshot

import partdiff

BACKENDS = ["tensorrt", "coreml", "nnapi", "cudnn", "cublas", "cutlass", "hipblas", "clml"]


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Equal blocks, for which TVM keeps a single function."""
    net = Net()
    weights = net.constant(net.random.normal(size=(4, 4, 3, 3)))
    for index in range(3):
        net.add("Conv", f"conv{index}", weights, pads=[1] * 4).add("Relu", f"relu{index}")
        net.add("Softsign", f"sign{index}").add("Round", f"round{index}")
    return net.save(tmp_path_factory.mktemp("twins") / "twins.onnx")


@pytest.fixture(scope="module")
def models(mobile, twins, tmp_path_factory):
    half = Net(shape=(8, 8))
    half.add("MatMul", "dense", half.constant(half.random.normal(size=(8, 8)), "float16"))
    half = half.save(tmp_path_factory.mktemp("half") / "half.onnx", kind=10)
    return [*mobile, twins, half, CASES / "two_outputs.onnx"]


@pytest.fixture(scope="module")
def stock(models):
    return run_stock(",".join(BACKENDS), *models)


def test_every_backend_is_compared(stock):
    assert [backend.name for backend in partdiff.backends("relax")] == [*BACKENDS, "patterns"]
    assert {key.split()[1] for key, result in stock.items() if result["regions"]} == {*BACKENDS}


@pytest.mark.parametrize("index", range(5))
def test_regions_and_host_operators_equal_stock(index, models, stock):
    for backend, report in partdiff.compare_backends(models[index], engine="relax").items():
        figures = report.sides[0].figures
        found = {"regions": [r.ops for r in figures.regions], "host_ops": figures.host_ops}
        assert found == stock[f"{models[index].name} {backend}"], backend


def test_each_call_of_a_shared_function_keeps_its_own_name(twins):
    taken = snapshot(twins, "cudnn")
    graph = taken.partitioned
    assert len(graph.regions) == 3 > len({region.name for region in graph.regions})
    convs = [(n.names, n.region) for n in graph.nodes if n.op == "relax.nn.conv2d"]
    assert convs == [(["conv0"], 0), (["conv1"], 1), (["conv2"], 2)]
    assert not taken.merges_regions


def test_every_imported_call_has_its_source(mobile):
    nodes = snapshot(mobile[1]).imported.nodes
    assert all(node.names for node in nodes)
    clip = [(node.op, node.source_op) for node in nodes if node.names == ["clip2"]]
    assert clip == [(f"relax.{op}", "Clip") for op in ("isnan", "where", "call_tir") * 2]
    layers = [n for n in snapshot(mobile[0]).imported.nodes if n.fingerprint]
    assert [node.source_op for node in layers] == ["CONV_2D"] * 3 + ["FULLY_CONNECTED"]


def test_a_kernel_names_its_operator(mobile):
    kernels = host(snapshot(mobile[1]), "relax.call_tir")
    assert [node.attrs["computes"] for node in kernels] == ["clip", "clip", "pad", "clip", "clip"]
    assert kernels[2].names == ["pad"]
    assert "step:fold-pads" in kernels[2].attempts[0].remedies


def test_the_importer_is_not_blamed_for_a_kernel_that_a_pass_made():
    kernels = host(snapshot(CASES / "conv_bias_relu.onnx", before=["LegalizeOps"]))
    assert {"conv2d", "relu"} <= {node.attrs["kernel"] for node in kernels}
    assert not any("computes" in node.attrs for node in kernels)


def test_a_frozen_graph_goes_through_tflite_and_says_so():
    report = partdiff.diff(MNIST_TF, MNIST_ONNX, engine="relax", backend="cudnn")
    left = report.left.snapshot
    assert any("converted to TFLite" in caveat for caveat in left.caveats)
    assert "tensorflow" in left.versions
    assert report.alignment.matched_by_weights == 4
    convs = [(n.label, n.source_op) for n in left.imported.nodes if n.op == "relax.nn.conv2d"]
    assert convs == [(f"Conv2D{suffix}", "Conv2D") for suffix in ("", "_1", "_2", "_3")]
    assert (len(report.left.figures.regions), len(report.right.figures.regions)) == (0, 4)
    assert report.root_causes[0].code == "layout-mismatch"
    assert (report.fixes[0].status, len(report.fixes[0].after.regions)) == ("confirmed", 4)


def test_what_the_converter_lacks_is_named(tmp_path):
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        tf.linalg.cholesky(tf.compat.v1.placeholder("float32", (4, 4)))
    (tmp_path / "odd.pb").write_bytes(graph.as_graph_def().SerializeToString())
    with pytest.raises(partdiff.PartdiffError, match=r"odd\.pb: .*TFLite has no Cholesky.*relay"):
        snapshot(tmp_path / "odd.pb")


def test_a_symbolic_batch_stays_symbolic(tmp_path):
    model = Net(shape=("N", 4, 8, 8)).conv("conv").save(tmp_path / "batch.onnx")
    assert snapshot(model).partitioned.outputs[0].type.shape == (1, 4, 8, 8)
    assert snapshot(model, symbolic_batch=True).partitioned.outputs[0].type.shape == (None, 4, 8, 8)
    pinned = snapshot(model, symbolic_batch=True, before=["pin-batch"])
    assert pinned.partitioned.outputs[0].type.shape == (1, 4, 8, 8)
