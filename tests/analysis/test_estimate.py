"""The estimate of time: its formula, its file, what it decides, and the gate's budget."""

import json

import pytest
from nets import build, confirmed
from tvm import relay

import partdiff
from partdiff.analysis.compare.judge import judge
from partdiff.errors import PartdiffError
from partdiff.formats.device import load_device
from partdiff.report import json_report, markdown

RULES = '[ops."nn.conv2d"]\ninput.C = { max = 2 }\n[ops.add]\n[ops.split]\n[ops.sigmoid]\n'
# A 3x3 convolution of 4 channels on 8x8, a tanh on the host, and a sigmoid in a region.
MODEL = build(lambda net, x: relay.sigmoid(relay.tanh(net.conv(x))))
MACS, ELEMENTS = 4 * 4 * 9 * 64, 4 * 64


def figures(link):
    return (
        "[device]\nhost_macs_per_second = 1e6\naccelerator_macs_per_second = 100_000_000\n"
        f"link_bytes_per_second = {link}\nlaunch_seconds = 1e-3\n"
    )


def written(path, text):
    path.write_text(text)
    return path


def test_the_estimate_follows_its_formula_and_names_a_region_that_loses(tmp_path):
    backend = written(tmp_path / "npu.toml", RULES + figures(1e6))
    report = partdiff.show(MODEL, backend=backend, fixes=False)
    estimate = report.sides[0].figures.estimate
    assert estimate.compute == pytest.approx((MACS + ELEMENTS) / 1e6 + ELEMENTS / 1e8)
    assert estimate.transfer == pytest.approx(2 * 4 * ELEMENTS / 1e6)
    assert estimate.launches == 1e-3
    assert estimate.host_alone == pytest.approx((MACS + 2 * ELEMENTS) / 1e6)
    assert estimate.losing_regions == [0]
    assert json.loads(json_report.render(report))["estimate"]["total"] == estimate.total
    told = markdown.render(report)
    assert r"| estimated time | 12\.5 ms |" in told and "Nothing was measured" in told
    assert "region 1 costs more than it saves" in told and "the host alone is faster" in told


def test_with_a_slow_link_fewer_offloaded_layers_win(tmp_path):
    backend = written(tmp_path / "npu.toml", RULES)
    fast, slow = (written(tmp_path / f"{n}.toml", figures(n)) for n in (10**9, 10**4))
    report = partdiff.show(MODEL, backend=backend, device=fast)
    (fix,) = confirmed(report)
    assert str(fix.after.layers) == "1 of 1"
    assert fix.after.estimate.total < report.sides[0].figures.estimate.total
    assert "adds no MACs and no weights; then an estimated" in markdown.render(report)

    report = partdiff.show(MODEL, backend=backend, device=slow)
    assert not confirmed(report)
    split = partdiff.show(MODEL, backend=backend, device=slow, before=fix.before, fixes=False)
    assert judge(split.sides[0].figures, report.sides[0].figures) == -1


def test_the_gate_has_a_budget_that_needs_figures(tmp_path):
    backend = written(tmp_path / "npu.toml", RULES + figures(1e6))
    snapshot = partdiff.take_snapshot(MODEL, backend=backend)
    partdiff.save_snapshot(snapshot, tmp_path / "net.json")
    assert partdiff.show(tmp_path / "net.json").sides[0].figures.estimate is None

    def gate(keys):
        table = f'[[check]]\nname = "net"\nmodel = "net.json"\n{keys}'
        return partdiff.check(written(tmp_path / "partdiff.toml", table), fixes=False)

    assert gate('device = "npu.toml"\nmax_estimated_seconds = 0.013').passed
    (over,) = gate('device = "npu.toml"\nmax_estimated_seconds = 0.012').checks
    assert "the estimate is 0.01252" in over.verdicts[0].losses[0]
    (lacking,) = gate("max_estimated_seconds = 1").checks
    assert "no figures" in lacking.errors[0]


def test_figures_may_stand_alone_and_be_saved_as_windows_does(tmp_path):
    text = figures(5).removeprefix("[device]\n").replace("\n", "\r\n")
    (tmp_path / "board.toml").write_bytes(text.encode("utf-8-sig"))
    assert load_device(tmp_path / "board.toml") == load_device(written(tmp_path / "t", figures(5)))


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (figures(0), "device.link_bytes_per_second: 0 is not a number from 1"),
        (figures("nan"), "is not a number"),
        (figures('"2 GB/s"'), "without quotes or a unit"),
        (figures(1).replace("launch_seconds", "launch"), "Did you mean 'launch_seconds'"),
        ("", "host_macs_per_second: it is missing"),
    ],
)
def test_wrong_figures_are_named(tmp_path, text, told):
    with pytest.raises(PartdiffError, match=r"board\.toml") as error:
        load_device(written(tmp_path / "board.toml", text))
    assert told in str(error.value)
