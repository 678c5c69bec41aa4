"""The gate under Qualcomm's real compiler."""

from provider_models import QNN, between_layers, mobilenet


def test_an_export_with_an_open_batch_is_a_regression(project):
    project.write(QNN)
    mobilenet(project.folder / "net")
    assert project.cli("--update") == 0
    assert project.cli() == 0
    mobilenet(project.folder / "net", "N")
    assert project.cli() == 1
    assert "dynamic-shape" in project.said and "pin-sizes" in project.said


def test_outputs_are_held_to_the_references_too(project):
    between_layers(project.folder / "old.onnx", "b = Relu(a)")
    project.write({**QNN, "reference": "old.onnx", "same_outputs": True})
    between_layers(project.folder / "net", "b = Relu(a)")
    assert project.one().output_losses == [] and project.check().passed
    between_layers(project.folder / "net", "b = Sigmoid(a)")
    assert "same_outputs is true" in project.one().output_losses[0]
