"""The gate holds a model to finite outputs, and to its reference's."""

import json

import numpy as np
import pytest
from worker.numerics import quantising
from worker.numerics.graphs import save

import partdiff

PAIR = {"model": "net.onnx", "reference": "float.onnx", "backend": "example.toml"}


@pytest.fixture(autouse=True)
def _rules(project):
    """An accelerator that takes nothing here, so the placement never differs."""
    (project.folder / "example.toml").write_text("[ops.erf]\n")


def test_nan_on_one_of_the_checks_own_samples_fails(project):
    save(project.folder / "net.onnx", lambda g, x: {"y": g.Sqrt(x)})
    folder = quantising.save_samples(project.folder / "data", abs(quantising.SAMPLES))
    check = {"model": "net.onnx", "backend": "example.toml", "inputs": {"x": "data"}}
    project.write(check)
    assert project.check(update=True).passed
    np.save(folder / "4.npy", quantising.SAMPLES[4])
    assert project.cli("--update") == 1
    assert "gives NaN or infinity in `y` on 1 of 6 samples, first on `4.npy`" in project.said
    project.write({**check, "inputs": {"z": "data"}})
    assert "there is no input 'z'" in project.one().errors[0]


def test_a_sample_by_the_references_name_reaches_the_model(project):
    save(project.folder / "float.onnx", lambda g, x: g.Abs(x))
    save(project.folder / "net.onnx", lambda g, x: g.Reciprocal(x), inputs=("renamed",))
    np.save(project.folder / "zeros.npy", np.zeros((4, 8, 8)))
    project.write({**PAIR, "inputs": {"x": "zeros.npy"}})
    assert "NaN or infinity" in project.one().output_losses[0]


def test_a_quantised_model_is_held_to_a_stated_agreement(project, tmp_path):
    reference = quantising.network(project.folder / "float.onnx")
    good = quantising.quantise(reference, project.folder / "good.onnx")
    quantising.damage(good, project.folder / "net.onnx", "dense", "shuffled")
    quantising.save_samples(project.folder / "data")
    limits = {"min_cosine": 0.999, "min_snr_db": 25, "min_top1": 0.8, "inputs": {"x": "data"}}
    project.write({**PAIR, **limits, "name": "good", "model": "good.onnx"}, {**PAIR, **limits})
    assert project.cli("--format=json", "--no-fixes") == 1
    good, bad = json.loads(project.out)["checks"]
    assert (good["status"], good["outputs"]["samples"]) == ("passed", 6)
    assert good["outputs"]["agreement"][0]["lowest_snr_db"] > 25
    keys = [loss.split()[0] for loss in bad["outputs"]["losses"]]
    assert keys == ["min_cosine", "min_snr_db", "min_top1"]
    assert bad["outputs"]["worst_layer"]["right"] == ["dense"]
    assert any(note.startswith("Worst layer: Gemm `dense`") for note in bad["notes"])


def test_same_outputs_is_what_verify_calls_equal(project):
    save(project.folder / "float.onnx", lambda g, x: g.Relu(g.conv(x, name="layer")))
    save(project.folder / "same.onnx", lambda g, x: g.Max(g.conv(x), 0.0))
    save(project.folder / "net.onnx", lambda g, x: g.Relu(g.conv(x, seed=1, name="layer")))
    check = {**PAIR, "same_outputs": True}
    project.write({**check, "name": "same", "model": "same.onnx"}, check)
    same, retrained = project.check().checks
    assert (same.status, retrained.status) == ("passed", "regressed")
    assert "have other weights in 1 layer" in retrained.messages[0]


def test_what_cannot_be_compared_never_passes(project, kept):
    save(project.folder / "float.onnx", lambda g, x: g.Relu(x))
    save(project.folder / "two.onnx", lambda g, x: [g.Relu(x), g.Abs(x)])
    save(project.folder / "nan.onnx", lambda g, x: {"y": g.Sqrt(x)})
    project.put(kept, "stored.json")
    stored = {"model": "stored.json", "reference": "stored.json", "min_snr_db": 20}
    project.write(
        {**PAIR, "name": "image", "model": "float.onnx", "min_top1": 0.9},
        {**PAIR, "name": "two", "model": "two.onnx", "min_cosine": 0.9},
        {**PAIR, "name": "nan", "model": "nan.onnx", "reference": "nan.onnx", "min_cosine": 0.9},
        stored,
    )
    image, two, nan, snapshots = project.check().checks
    assert "no output has scores" in image.errors[0]
    assert two.output_losses == ["the numbers of outputs are 1 and 2"]
    assert nan.output_losses == ["at `y`, both of them give NaN"]
    assert "has no weights" in snapshots.errors[0]
    project.write({"min_cosine": 0.9})
    with pytest.raises(partdiff.PartdiffError, match="Give a reference"):
        project.check()
