"""`--dim`, which sets every input axis of one name."""

import onnx
import pytest
from worker.numerics.graphs import noise, save

import partdiff
from partdiff import cli

TEXT = {"x": ("float32", ("batch", "length", 8)), "mask": ("float32", ("batch", "length", 1))}


def masked(g, x, mask):
    return g.MatMul(g.Mul(x, mask), noise(8, 4))


def input_shapes(model, **keywords):
    graph = partdiff.load_graph(model, **keywords)
    return {node.label: node.type.shape for node in graph.nodes if node.op == "input"}


def test_one_size_reaches_every_input_and_a_shape_has_the_last_word(tmp_path):
    model = save(tmp_path / "m.onnx", masked, inputs=TEXT)
    assert input_shapes(model, dims={"length": 5}) == {"x": (1, 5, 8), "mask": (1, 5, 1)}
    both = input_shapes(model, dims={"length": 5, "batch": 2}, shapes={"mask": [1, 1, 1]})
    assert both == {"x": (2, 5, 8), "mask": (1, 1, 1)}
    assert cli.run(["verify", str(model), str(model), "--dim", "length=5"]) == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Pass --dim length=N, or --shape mask=1,D1,1"),
        (["--dim", "lenght=5"], "no input has an axis 'lenght'. Did you mean 'length'?"),
        (["--dim", "batch=2"], "axis 1 of the input 'x' has no size yet. Pass --dim length=N too"),
        (["--dim", "length=0"], "Give sizes of 1 or more"),
        (["--dim", "length=long"], "'long' is not a size"),
        (["--dim", "length=5", "--symbolic-batch"], "Leave out --symbolic-batch"),
    ],
)
def test_each_mistake_names_the_next_step(flags, message, tmp_path, capsys):
    model = save(tmp_path / "m.onnx", masked, inputs=TEXT)
    assert cli.run(["show", str(model), "--backend", "tensorrt", *flags]) == 2
    assert message in " ".join(capsys.readouterr().err.split())


def test_in_a_gate_config(tmp_path):
    save(tmp_path / "m.onnx", masked, inputs=TEXT)
    config = tmp_path / "partdiff.toml"
    config.write_text(
        '[[check]]\nname = "m"\nmodel = "m.onnx"\nbackend = "cublas"\nmax_regions = 9\n'
        "dims = { length = 5 }\n"
    )
    (check,) = partdiff.check(config).checks
    assert (check.status, check.figures.macs.total) == ("passed", 5 * 8 * 4)


def test_a_repair_may_pin_the_axes_that_were_named(tmp_path):
    def body(g, x):
        y = g.Conv(x, noise(4, 4, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER")
        return g.conv(g.Relu(y))

    model, output = save(tmp_path / "m.onnx", body, (1, 4, "H", "W")), tmp_path / "out.onnx"
    repair = partdiff.fix(model, backend="tensorrt", dims={"H": 16, "W": 16}, output=output)
    assert [(axis.name, axis.size) for axis in repair.pinned] == [("H", 16), ("W", 16)]
    assert onnx.load(output).graph.input[0].type.tensor_type.shape.dim[2].dim_value == 16
