"""Differences that random inputs hardly ever reach, and what the report says of each."""

import numpy as np
import pytest
from worker.numerics.graphs import ints, noise, save

import partdiff


def verified(tmp_path, left, right, **keywords):
    files = (
        save(tmp_path / "a.onnx", left, **keywords),
        save(tmp_path / "b.onnx", right, **keywords),
    )
    return partdiff.verify(*files)


def shown(result):
    assert result.same_outputs is False
    return [(place.left[-1], place.input) for place in result.differences]


def changed(array, place, value):
    array = array.copy()
    array[place] = value
    return array


def test_one_row_of_a_table(tmp_path):
    def embedding(table):
        return lambda g, ids: g.MatMul(g.Gather(table, ids, name="lookup"), noise(2, 4))

    table = noise(10_000, 2)
    other = changed(table, 101, 1)
    result = verified(
        tmp_path, embedding(table), embedding(other), inputs={"ids": ("int64", (1, 8))}
    )
    assert shown(result) == [("lookup", "they look up row 101")]


def test_later_operators_do_not_dilute_one_element_of_a_table(tmp_path):
    def embedding(table):
        def body(g, ids):
            y = g.Add(g.Gather(table, ids, name="lookup"), noise(8, 256))
            return g.MatMul(g.LayerNormalization(y, noise(256), noise(256)), noise(256, 4))

        return body

    table = noise(300, 256)
    other = changed(table, (200, 5), table[200, 5] * 1.0001)
    result = verified(
        tmp_path, embedding(table), embedding(other), inputs={"ids": ("int64", (1, 8))}
    )
    assert shown(result) == [("lookup", "they look up row 200")]


def test_each_element_is_judged_by_its_own_size(tmp_path):
    def three_heads(is_changed):
        row = changed(noise(8, 4), 3, 1e-7 * (1 + is_changed))
        bias = np.float32([320, 320, 0.03 * is_changed, 320])

        def body(g, x, y, z):
            above = (g.GreaterOrEqual if is_changed else g.Greater)(z, 128.0, name="above")
            return [
                g.Gemm(x, row, noise(4), name="row"),
                g.Gemm(y, noise(8, 4), bias, name="bias"),
                g.MatMul(g.Cast(above, to=1), noise(8, 4)),
            ]

        return body

    result = verified(tmp_path, three_heads(0), three_heads(1), shape=(1, 8), inputs="xyz")
    places = dict(shown(result))
    assert list(places) == ["row", "bias", "above"]
    assert places["above"] == "`z` is 128"


def test_one_weight_among_very_many(tmp_path):
    kernel = noise(4096, 16)
    other = changed(kernel, (1234, 5), kernel[1234, 5] * 1.001)
    bodies = [lambda g, x, w=w: g.Sigmoid(g.MatMul(x, w, name="dense")) for w in (kernel, other)]
    result = verified(tmp_path, *bodies, shape=(1, 4096))
    assert shown(result) == [("dense", "`x` is 0 but for 1 of its elements, from [0, 1234] on")]


def test_masks_that_agree_only_on_0_and_1(tmp_path):
    def added(g, x, mask):
        penalty = g.Mul(g.Sub(1.0, g.Cast(mask, to=1)), -1e9)
        return g.Softmax(g.Add(g.MatMul(x, noise(8, 8)), penalty, name="masked"))

    def selected(g, x, mask):
        return g.Softmax(g.Where(g.Cast(mask, to=9), g.MatMul(x, noise(8, 8)), -1e9))

    inputs = {"x": ("float32", (1, 8)), "mask": ("int64", (1, 8))}
    result = verified(tmp_path, added, selected, inputs=inputs)
    assert shown(result) == [("masked", "`mask` is 2, though they agree when it is 0 or 1")]


def test_an_index_that_only_one_file_accepts(tmp_path):
    def lookup(limit):
        return lambda g, ids: g.Gather(noise(50, 2), g.Min(ids, ints(49)) if limit else ids)

    result = verified(tmp_path, lookup(True), lookup(False), inputs={"ids": ("int64", (1, 8))})
    assert result.same_outputs is False


def test_float16_is_equal_at_its_own_tolerance_and_no_further(tmp_path):
    def halved(kernel):
        def body(g, x):
            y = g.Conv(g.Cast(x, to=10), kernel.astype("float16"), noise(4).astype("float16"))
            return g.Cast(g.Relu(y), to=1)

        return body

    def full(g, x):
        return g.Relu(g.Conv(x, kernel, noise(4)))

    kernel = noise(4, 4, 3, 3)
    result = verified(tmp_path, full, halved(kernel))
    assert result.same_outputs
    assert "float16's tolerance" in partdiff.render(result, "markdown").replace("\\", "")
    other = changed(kernel, (1, 2, 0, 0), kernel[1, 2, 0, 0] + 0.2)
    assert verified(tmp_path, full, halved(other)).same_outputs is False


def test_a_zero_that_no_input_reached_is_not_equal(tmp_path):
    """Nothing bounds this divisor away from zero, and it is the same in no two places."""

    def left(g, x):
        return g.Div(x, g.Add(g.ReduceSum(g.Sin(x), ints(1)), 0.3))

    def right(g, x):
        return g.Div(g.Mul(x, 2.0), g.Add(g.ReduceSum(g.Mul(g.Sin(x), 2.0), ints(1)), 0.6))

    result = verified(tmp_path, left, right)
    assert result.same_outputs is None
    assert "no input reached zero under Div" in result.untested[0].reason


def guarded_norm(g, x):
    y = g.Relu(g.conv(x))
    norm = g.Add(g.Sqrt(g.ReduceSum(g.Mul(y, y), ints(1))), 1e-10)
    return g.conv(g.Div(y, norm), 1)


def guarded_attention(g, x, mask):
    query, key = (
        g.MatMul(x, noise(8, 8)),
        g.Transpose(g.MatMul(x, noise(8, 8, seed=1)), perm=[0, 2, 1]),
    )
    shares = g.Softmax(g.Add(g.MatMul(query, key), g.Where(mask, 0.0, -np.inf)))
    return g.MatMul(g.MatMul(g.Where(g.IsNaN(shares), 0.0, shares), x), noise(8, 8, seed=2))


def test_an_epsilon_is_respelled_and_stays(tmp_path):
    import onnxruntime

    model, output = save(tmp_path / "m.onnx", guarded_norm), tmp_path / "out.onnx"
    repair = partdiff.fix(model, backend="tensorrt", output=output)
    assert len(repair.after.regions) == 1
    zeros = {"x": np.zeros((1, 4, 8, 8), "float32")}
    assert not onnxruntime.InferenceSession(output).run(None, zeros)[0].any()


@pytest.mark.parametrize("options", [{}, {"implicit_batch": False}])
def test_no_fix_drops_a_guard_against_nan(options, tmp_path):
    inputs = {"x": ("float32", (1, 16, 8)), "mask": ("bool", (1, 16, 16))}
    model = save(tmp_path / "m.onnx", guarded_attention, inputs=inputs)
    report = partdiff.show(model, backend="tensorrt", options=options)
    assert "redundant-op" not in {finding.code for finding in report.findings}
    assert not any("isnan" in step for fix in report.fixes for step in fix.before)


def test_arithmetic_on_a_boolean_mask(tmp_path):
    def signs(shift):
        return lambda g, x: g.Sub(g.Mul(g.Cast(x, to=1), 2.0), shift)

    def halves(g, x):
        return g.Mul(g.Sub(g.Cast(x, to=1), 0.5), 2.0)

    def by_choice(g, x):
        return g.Where(x, 1.0, -1.0)

    inputs = {"x": ("bool", (1, 8))}
    assert verified(tmp_path, by_choice, halves, inputs=inputs).same_outputs is True
    assert verified(tmp_path, by_choice, signs(0.9), inputs=inputs).same_outputs is False


def test_a_threshold_between_the_swept_values_is_not_missed(tmp_path):
    def sentinel(g, x):
        is_last = g.Equal(g.Mod(g.Abs(x), ints(100_003)), ints(100_002))
        return g.Cast(g.Where(is_last, ints(0), x), to=1)

    inputs = {"x": ("int64", (1, 8))}
    result = verified(tmp_path, sentinel, lambda g, x: g.Cast(x, to=1), inputs=inputs)
    assert not result.same_outputs


def test_the_input_that_is_named_can_occur(tmp_path):
    """The importer spells Round with a floor, whose result is no input of its own."""
    result = verified(tmp_path, lambda g, x: g.Round(x), lambda g, x: g.Floor(g.Add(x, 0.5)))
    assert result.first_difference.input == "`x` is 0.5"


@pytest.mark.parametrize("epsilon", [1e-12, 1e-34])
def test_the_layer_before_a_norm_hides_no_epsilon(epsilon, tmp_path):
    def norm(size):
        def body(g, x):
            y = g.conv(x)
            root = g.Sqrt(g.Add(g.ReduceMean(g.Mul(y, y), axes=[1]), size, name="epsilon"))
            return g.conv(g.Div(y, root), 1)

        return body

    assert shown(verified(tmp_path, norm(epsilon), norm(3 * epsilon)))[0][0] == "epsilon"


def test_the_layers_around_a_pad_do_not_hide_its_value(tmp_path):
    def padded(value):
        def body(g, x):
            y = g.Pad(g.conv(x), ints(0, 0, 1, 1, 0, 0, 1, 1), value, name="pad")
            y = g.conv(g.MaxPool(y, kernel_shape=[3, 3]), 1, 1, [noise(4)])
            return g.conv(g.Identity(y), 2)

        return body

    result = verified(tmp_path, padded(-7e5), padded(-7e6))
    assert (result.same_outputs, result.first_difference.left[0]) == (False, "pad")
