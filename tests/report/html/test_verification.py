"""The page of `verify`: its chart, and its table on a phone."""

import pytest

import partdiff
from partdiff.report.view.chart import Bar, Chart
from partdiff.snapshot.joined_names import shortened
from partdiff.snapshot.verification import Place, Verification

FUSED = (
    "detector/backbone/block_{0}/activation/Relu;detector/backbone/block_{0}/batch_normalization/"
    "FusedBatchNormV3;detector/backbone/block_{0}/conv2d/BiasAdd/ReadVariableOp/resource;"
    "detector/backbone/block_{0}/conv2d/BiasAdd;detector/backbone/block_{0}/conv2d/Conv2D"
)
OWN_ERRORS = [0.012, 0.02, 0.015, 0.09, 0.011, 0.03]


@pytest.fixture
def page():
    layers = []
    for number, own in enumerate(OWN_ERRORS):
        names, operators = [FUSED.format(number)], ["DEPTHWISE_CONV_2D"]
        row = Place(names, names, 0.1, "", operators, operators, is_layer=True)
        row.own_error, row.running_error = own, sum(OWN_ERRORS[: number + 1])
        row.clipped_range = row.clipped_values = 0.125
        layers.append(row)
    layers.append(
        Place(["head"], [], None, "its shape depends on the data", ["MatMul"], compared=False)
    )
    result = Verification(False, layers=layers, left="float.tflite", right="int8.tflite")
    result.quantised, result.samples, result.layer_samples = True, 4, 4
    result.worst_layer = layers[3]
    names = [row.left[0] for row in layers]
    result.short_names = shortened(names, dict.fromkeys(names, "CONV_2D"))
    return partdiff.render(result, "html")


def test_the_bars_are_as_unlike_as_the_errors(browse, page):
    tab = browse(page).tab
    own = tab.locator("figure").first
    heights = [bar.bounding_box()["height"] for bar in own.locator("rect").all()]
    assert heights == pytest.approx([1500 * error for error in OWN_ERRORS], abs=2.5)
    assert own.locator("text").all_text_contents() == ["0", "0.02", "0.04", "0.06", "0.08", "0.1"]
    own.locator("rect.differs").click()
    assert "block_3" in tab.locator("tr.changed:target th").inner_text()


def test_on_a_phone_a_row_has_a_short_name_and_two_lines(browse, page):
    tab = browse(page, width=360).tab
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    *rows, uncompared = tab.locator("tbody tr").all()
    for number, row in enumerate(rows):
        assert row.locator("th").inner_text().startswith(f"…/block_{number}/")
        assert row.locator("th").get_attribute("title") == FUSED.format(number)
        assert row.bounding_box()["height"] < 3 * 20
    assert "its shape depends on the data" in uncompared.inner_text()
    titles, figures = (part.locator(".figure").all() for part in (tab.locator("thead"), rows[0]))
    assert [cell.bounding_box()["x"] for cell in titles] == [c.bounding_box()["x"] for c in figures]


@pytest.mark.parametrize(
    ("errors", "labels"),
    [
        ([2e-7, 0, 3e-7], ["0", "1e-7", "2e-7", "3e-7"]),
        ([2e-7, 0.3, None], ["1e-8", "1e-6", "0.0001", "0.01", "1"]),
        ([0, 0], ["0", "0.2", "0.4", "0.6", "0.8", "1"]),
        ([40], ["0", "10", "20", "30", "40"]),
    ],
)
def test_the_axis_fits_the_errors(errors, labels):
    bars = [Bar(at, error, "", False) for at, error in enumerate(errors)]
    chart = Chart("", bars, len(bars), may_be_logarithmic=True)
    assert [tick.label for tick in chart.ticks] == labels
    assert all(0 <= chart.height(error) <= 1.001 for error in errors)
