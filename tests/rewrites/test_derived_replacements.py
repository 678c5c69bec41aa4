"""The better side's fragment, in the worse side's layout and with its weights."""

import numpy as np
import pytest
from nets import build
from rewrites.rewriting import after, checked, opened
from support import pair
from tvm import relay
from worker.engines.relax.kit import Net

from partdiff.experiments.fragments import compare_fragments, find_identities
from partdiff.experiments.replacements import removal, replacements

c = relay.const
RAMP = np.float32([1, 2, 4, 8])


def imported(model):
    return model.session.snapshot(model.pipeline).imported


def derived(left, right, engine="relay"):
    """For each side, its steps and the operators that they leave."""
    with opened(left, right, engine=engine) as models:
        graphs = list(map(imported, models))
        pairs = compare_fragments(*models, *graphs)
        results = []
        for step in (1, -1):
            found = replacements(*models[::step], *graphs[::step], pairs, step == 1)
            steps = [each.written for each in dict.fromkeys(found.values())]
            results.append((steps, checked(models[::step][0], *steps) if steps else ""))
    return results


def along(net, values):
    return c(values.reshape([-1 if axis == "C" else 1 for axis in net.layout]))


def test_from_a_frozen_graph_to_onnx_and_back():
    (_, frozen), (_, exported) = derived(*pair("global_pool_8"))
    assert set(frozen.split()) == {"conv2d", "bias_add", "relu", "global_avg_pool2d"}
    assert set(exported.split()) == {"conv2d", "add", "relu", "mean"}


def test_alike_instances_get_one_step_for_every_shape():
    def stack(activation):
        return lambda net, x: activation(net.conv(activation(net.conv(x)), strides=(2, 2)))

    spelled = build(stack(lambda x: c(1.0) / (c(1.0) + relay.exp(relay.negative(x)))))
    (steps, ops), _ = derived(spelled, build(stack(relay.sigmoid), "NHWC"))
    old = "divide(1.0, add(1.0, exp(negative(x))))"
    assert steps == [f'replace={old} -> sigmoid(x) if x.dtype == "float32"']
    assert ops == "conv2d sigmoid conv2d sigmoid"


def test_constants_are_negated_inverted_and_moved():
    left = build(lambda n, x: n.conv(relay.erf(n.conv(x) - along(n, RAMP)) / along(n, RAMP + 1)))
    right = build(
        lambda n, x: n.conv(
            relay.erf(relay.nn.bias_add(n.conv(x), c(-RAMP), 3)) * c(1 / (RAMP + 1))
        ),
        "NHWC",
    )
    (steps, ops), (_, back) = derived(left, right)
    assert "nn.bias_add(x, -A.reshape(4), axis=1)" in steps[0]
    assert "multiply(x, 1 / A.reshape(4, 1, 1))" in steps[1]
    assert (ops, back) == (
        "conv2d bias_add erf multiply conv2d",
        "conv2d subtract erf divide conv2d",
    )


def as_dense(net, x, seed=0):
    kernel = np.random.default_rng(seed).normal(0, 0.2, (4, 4)).astype("float32")
    return relay.reshape(relay.nn.dense(relay.reshape(x, (64, 4)), c(kernel)), (1, 8, 8, 4))


def test_a_layer_is_rebuilt_from_the_worse_sides_own_kernel():
    dense, conv = build(as_dense, "NHWC"), build(lambda n, x: n.conv(x, 1))
    ((step,), ops), (_, back) = derived(dense, conv)
    assert 'data_layout="NHWC"' in step and "A.transpose(1, 0).reshape(1, 1, 4, 4)" in step
    assert (ops, back) == ("conv2d", "transpose reshape dense reshape transpose")


def test_axes_and_pads_follow_the_layout():
    def spelled(net, x):
        powers = relay.exp(x - relay.max(x, 1, keepdims=True))
        x = net.conv(powers / relay.sum(powers, 1, keepdims=True))
        return net.conv(x, padding=(0, 1, 2, 0))

    def plain(net, x):
        x = net.conv(relay.nn.softmax(x, 3))
        return net.conv(relay.nn.pad(x, [(0, 0), (0, 2), (1, 0), (0, 0)]), padding=(0, 0))

    (_, ops), (_, back) = derived(build(spelled), build(plain, "NHWC"))
    assert (ops, back) == ("softmax conv2d pad conv2d", "max subtract exp sum divide conv2d conv2d")


def test_small_constants_are_written_out_and_tie_the_step_to_those_weights():
    left = build(lambda n, x: n.conv(n.conv(x) + along(n, RAMP) + along(n, RAMP * 2)))
    right = build(lambda n, x: n.conv(relay.nn.bias_add(n.conv(x), c(RAMP * 3))))
    ((step,), ops), _ = derived(left, right)
    assert "[3.0, 6.0, 12.0, 24.0]" in step
    assert ops == "conv2d bias_add conv2d"
    other = build(lambda n, x: n.conv(x) + along(n, RAMP) + along(n, RAMP * 5))
    with opened(other) as (model,):
        assert [node.op for node in after(model, step).nodes].count("add") == 2


def test_retrained_weights_stay_with_their_model():
    left = build(lambda n, x: n.conv(n.conv(x) + along(n, RAMP)))
    right = build(lambda n, x: n.conv(n.bias_add(n.conv(x))), "NHWC", seed=1)
    ((step,), ops), _ = derived(left, right)
    assert "nn.bias_add(x, A.reshape(4), axis=1)" in step
    assert ops == "conv2d bias_add conv2d"


def test_on_relax(tmp_path):
    plain = Net().conv("a").add("Softmax", "b", axis=1).conv("c")
    spelled = Net().conv("a").add("Exp", "e")
    spelled.add("ReduceSum", "s", spelled.constant([1], "int64")).add("Div", "b", "s", data="e")
    files = spelled.conv("c").save(tmp_path / "a.onnx"), plain.save(tmp_path / "b.onnx")
    (_, ops), _ = derived(*files, engine="relax")
    assert ops == "conv2d add softmax conv2d add"


def test_two_inputs_that_hold_one_tensor_do_not_match_any_two(tmp_path):
    def net(last):
        made = Net().conv("a", bias=False)
        return last(made).conv("d", bias=False)

    spelled = net(lambda n: n.add("Mul", "b", n.constant(0.1)).add("Max", "c", "a"))
    plain = net(lambda n: n.add("LeakyRelu", "c", alpha=0.1))
    files = spelled.save(tmp_path / "a.onnx"), plain.save(tmp_path / "b.onnx")
    (steps, _), _ = derived(*files, engine="relax")
    (step,) = [each for each in steps if "leakyrelu" in each]
    assert "y.dtype" not in step


@pytest.mark.parametrize(
    ("identity", "needs_values"),
    [
        (lambda n, x: relay.reshape(relay.reshape(x, (4, 64)), (1, 4, 8, 8)), False),
        (lambda n, x: x * along(n, np.ones(4, "float32")), False),
        (lambda n, x: x + along(n, RAMP) - along(n, RAMP), True),
    ],
)
def test_an_identity_is_dropped_and_its_lookalike_is_kept(identity, needs_values):
    def body(net, x):
        x = net.conv(identity(net, net.conv(x)))
        return (x + along(net, RAMP) - along(net, RAMP * 3)) * along(net, RAMP)

    with opened(build(body)) as (model,):
        graph = imported(model)
        (fragment,) = find_identities(model, graph, {2})
        assert (removal(graph, fragment) is None) == needs_values
        ops = checked(model, removal(graph, fragment, model).written)
    assert ops == "conv2d conv2d add subtract multiply"
