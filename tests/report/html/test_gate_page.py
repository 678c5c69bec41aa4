"""What the gate's page says of a failed check, and whether its commands work."""

import shlex
import shutil

import pytest
from playwright.sync_api import expect
from support import MNIST_ONNX, MNIST_TF
from worker.engines.relax.kit import Net

import partdiff
from partdiff import cli
from partdiff.report import suite


def config_in(folder, **check):
    folder.mkdir(exist_ok=True)
    lines = [f'{key} = "{value}"\n' for key, value in {"name": "net", **check}.items()]
    (folder / "partdiff.toml").write_text("".join(["[[check]]\n", *lines]))
    return folder / "partdiff.toml"


def test_both_fixes_are_given_and_the_command_to_save_one_runs(browse, tmp_path, monkeypatch):
    files = {"reference": f"exports/{MNIST_TF.name}", "model": f"exports/{MNIST_ONNX.name}"}
    config = config_in(tmp_path / "model zoo", backend="vitis_ai", **files)
    (config.parent / "exports").mkdir()
    for model in (MNIST_TF, MNIST_ONNX):
        shutil.copy(model, config.parent / "exports")
    monkeypatch.chdir(tmp_path)
    result = partdiff.check(config.relative_to(tmp_path))

    for format in ("text", "markdown"):
        text = " ".join(suite.render(result, format).split())
        order = ["Do this", "install PyXIR", "root cause", "identity batch norm", "fixed.onnx"]
        assert sorted(order, key=text.index) == order
    page = browse(suite.render(result, "html"))
    expect(page.tab.locator(".plan")).to_contain_text("install PyXIR")
    page.tab.get_by_text("put an identity batch norm").click()
    page.button("Copy command").click()
    expect(page.button("Copied")).to_be_visible()
    program, *arguments = shlex.split(page.tab.evaluate("navigator.clipboard.readText()"))
    assert (program, cli.run(arguments)) == ("partdiff", 0) and (tmp_path / "fixed.onnx").is_file()


@pytest.mark.parametrize("kernels", [(7, 7, 3), (3, 3, 3, 7)])
def test_a_kernel_past_a_limit_is_blamed_on_the_rule(browse, tmp_path, kernels):
    def export(sizes):
        net = Net((1, 4, 32, 32))
        for number, size in enumerate(sizes):  # unpadded, so that every later shape changes too
            kernel = net.constant(net.random.normal(size=(4, 4, size, size)))
            net.add("Conv", f"conv{number}", kernel)
        net.save(tmp_path / "m.onnx")

    (tmp_path / "npu.toml").write_text('[ops."nn.conv2d"]\nattrs.kernel_size = { max = 5 }\n')
    config = config_in(tmp_path, model="m.onnx", backend="npu.toml")
    export((3, 3, 3))
    assert partdiff.check(config, update=True).passed
    export(kernels)
    result = partdiff.check(config, fixes=False)
    assert result.checks[0].status == "regressed"
    first = browse(suite.render(result, "html")).tab.locator(".finding.root").first
    expect(first).to_contain_text("rejected-by-check")
    expect(first).to_contain_text("kernel_size is [7, 7], needs at most 5")
