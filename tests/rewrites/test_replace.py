"""The step `replace`: its syntax, what it matches, and what it prints."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from nets import build, confirmed
from rewrites.rewriting import after, checked, names, opened
from support import ROOT
from tvm import relay
from worker.engines.relax.kit import Net

import partdiff
from partdiff import catalog
from partdiff.analysis.fixes.changes import Changes, merged
from partdiff.catalog.spellings import listed, spelling_at
from partdiff.runner.interpreter import find_interpreter
from partdiff.snapshot import ModelInfo, Settings, Snapshot

SIGMOID = "divide(1.0, add(1.0, exp(negative(x)))) -> sigmoid(x)"
REPLACE = catalog.rewrites("relay")["replace"]
c = relay.const


def spelled_sigmoid(x, one=1.0):
    return c(1.0) / (relay.exp(relay.negative(x)) + c(one))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sigmoid(x)", "not one line with an arrow"),
        ("sigmoid(x -> x", "never closed"),
        ("x -> exp(x)", "`x` is no call"),
        ("exp(x) -> log(y)", "`y` is not named on the left"),
        ("exp(x + 1) -> x", r"`x \+ 1` cannot be matched"),
        ("a = exp(a); a -> a", "part of itself"),
        ("exp(x) -> x.data", "none of shape, dtype"),
        ("exp(x) -> x if log(x)", "cannot hold a Call"),
        ("exp(x) -> x.shape[1:]", "cannot hold a Slice"),
        ("exp(x, __class__=k) -> x", "is no call of an operator"),
        ("import os; exp(x) -> x", "a side is"),
    ],
)
def test_a_malformed_replacement_is_refused_before_any_run(text, message):
    with pytest.raises(partdiff.PartdiffError, match=message):
        partdiff.show(ROOT / "fixtures/fixes/conv.onnx", backend="bnns", before=[f"replace={text}"])


@pytest.mark.parametrize("engine", ["relay", "relax"])
def test_an_unknown_operator_is_named(engine, tmp_path):
    model = Net().add("Exp", "a").save(tmp_path / "net.onnx")
    with pytest.raises(partdiff.PartdiffError, match="no operator 'sigmoyd'"):
        partdiff.show(
            model, backend="cublas", engine=engine, before=["replace=exp(x) -> sigmoyd(x)"]
        )


@pytest.mark.parametrize(
    ("text", "summary"),
    [
        (SIGMOID, "write 1 / (1 + exp(-x)) as sigmoid"),
        ("reshape(x) -> x", "drop reshape, which changes nothing"),
        ("subtract(x, C) -> add(x, -C)", "write x - C as x + -C"),
        ('einsum((x, W), equation="ab,bc->ac") -> nn.matmul(x, W)', "write einsum as matmul"),
    ],
)
def test_a_replacement_is_told_in_words(text, summary):
    assert REPLACE.describe(text) == summary


def test_replacements_run_after_the_users_steps_and_before_the_passes():
    steps = [REPLACE.step(text) for text in ("exp(x) -> x", SIGMOID, "exp(x) -> abs(x)")]
    change = merged(frozenset(), [catalog.rewrites("relay")["fold-pads"].step(), *steps])
    base = Snapshot(ModelInfo("", ""), Settings("bnns", before=["SimplifyExpr"]))
    assert Changes("left", base).settings(change).before == [
        "SimplifyExpr",
        f"replace={SIGMOID}",
        "replace=exp(x) -> x",
        "fold-pads",
    ]


def assortment(net, x):
    halves = relay.split(x, 2, 1)
    joined = relay.concatenate([halves[0], halves[1]], 1)
    scaled = relay.divide(
        joined, relay.squeeze(c(np.float32([1, 2, 4, 8]).reshape(1, 4, 1, 1)), [0])
    )
    return spelled_sigmoid(scaled) + spelled_sigmoid(x, 2.0) + relay.sum(x, 1, keepdims=True)


def test_what_relay_matches():
    with opened(build(assortment)) as (model,):
        untouched = names(after(model, "bind-params"))
        ops = checked(
            model,
            f"replace={SIGMOID}",
            "replace=concatenate((split(x, axis=a)[0], split(x, axis=a)[1]), axis=a) -> x",
            "replace=divide(x, C) -> multiply(x, 1 / C.reshape(1, -1, 1, 1))",
        )
        assert ops == "multiply sigmoid negative exp add divide add sum add"
        misses = [
            f"{SIGMOID} if x.shape == [1, 4, 8, 9]",
            "sum(x, axis=[2]) -> abs(x)",
            "sum(x) -> x",  # it has another shape
            "add(x, x) -> x",
            "negative(C) -> C",
            "negative(x) -> nn.dense(x, x)",
        ]
        assert names(after(model, *(f"replace={each}" for each in misses))) == untouched


def test_operands_in_any_order_computed_constants_and_shared_moves():
    def body(net, x):
        half = relay.cast(c(0.5, "float64"), "float32")
        last = relay.transpose(x, (0, 2, 3, 1))
        back = relay.transpose(last, (0, 3, 1, 2))
        scaled = relay.maximum(c(0.25) * back, back)
        return relay.Tuple([half * scaled, relay.erf(last), x * (relay.abs(x) / c(6.0))])

    with opened(build(body)) as (model,):
        ops = checked(
            model,
            "replace=transpose(transpose(x, axes=[0, 2, 3, 1]), axes=[0, 3, 1, 2]) -> x",
            "maximum-as-leaky-relu",
            "replace=multiply(x, 0.5) -> divide(x, 2.0)",
            "replace=divide(multiply(abs(x), x), 6.0) -> x",  # TVM would regroup the last output
        )
    assert ops == "leaky_relu divide transpose erf abs divide multiply"


def test_a_replacement_is_made_once_and_its_names_hide_nothing():
    """`match` and `relay` are names of the generated code too."""
    step = "replace=negative(match) -> relay = abs(match); negative(negative(negative(relay)))"
    with opened(build(lambda net, x: relay.negative(x))) as (model,):
        assert names(after(model, step)) == "abs negative negative negative"


def test_slices_of_one_tensor_share_one_split():
    def body(net, x):
        first, second = (relay.strided_slice(x, [at], [at + 2], [1], [1]) for at in (0, 2))
        return first * second

    (line,) = [line for line, spelling in listed("relay").items() if spelling.name == "slice"]
    with opened(build(body)) as (model,):
        assert checked(model, f"replace={line}") == "split multiply"


def test_what_relax_matches(tmp_path):
    net = Net().add("Neg", "a").add("Exp", "b")
    net.add("Add", "c", net.constant(1)).add("Div", "d", "c", data=net.constant(1)).clip("e")
    net.add("Split", "f", axis=1).nodes[-1].output.append("g")
    net.add("Concat", "h", "g", axis=1)
    with opened(net.save(tmp_path / "net.onnx"), engine="relax") as (model,):
        ops = checked(
            model,
            f"replace={SIGMOID}",
            "replace=clip(x, 0.0, 6.0) -> minimum(nn.relu(x), 6.0)",
            "replace=concat((split(x)[0], split(x)[1]), axis=1) -> x",
            "replace=sigmoid(x) -> sum(x)",  # it has another shape
        )
    assert ops == "sigmoid relu minimum"


def test_a_kernel_is_matched_only_if_its_name_fits_no_other(tmp_path):
    step = 'replace=call_tir(x, computes="pad") -> x'
    one = Net().pad("a", (0,) * 8).save(tmp_path / "one.onnx")
    two = Net().pad("a", (0,) * 8).pad("b", (0, 0, 1, 0, 0, 0, -1, 0)).save(tmp_path / "two.onnx")
    with opened(one, two, engine="relax") as models:
        assert [names(after(model, step)) for model in models] == ["", "call_tir call_tir"]


def test_a_listed_spelling_repairs_a_model_alone_and_keeps_its_names(tmp_path):
    net = Net().conv("first").add("Neg", "a").add("Exp", "b")
    net.add("Add", "c", net.constant(1)).add("Div", "gate", "c", data=net.constant(1)).conv("last")
    path = net.save(tmp_path / "net.onnx")
    report = partdiff.show(path, backend="tensorrt")
    fix = next(fix for fix in confirmed(report) if fix.before == [f"replace={SIGMOID}"])
    assert (len(fix.after.regions), fix.after.host_ops) == (1, {})
    assert "partdiff" not in fix.python
    assert max(map(len, fix.python.splitlines())) <= 100
    graph = partdiff.take_snapshot(path, backend="tensorrt", before=fix.before).partitioned
    assert [node.names for node in graph.nodes if node.op == "sigmoid"] == [["gate"]]


def test_composites_are_named_as_one_thing():
    def body(net, x):
        x = x * relay.sigmoid(x)
        x = x * relay.clip(x + c(3.0), 0, 6) / c(6.0)
        x = x * (relay.erf(x / c(2**0.5)) + c(1.0)) * c(0.5)
        x = relay.maximum(c(0.2) * x, x)
        return relay.maximum(c(1.5) * x, x) * relay.sigmoid(net.x + net.x)

    with opened(build(body)) as (model,):
        graph = after(model, "bind-params")
    found = [spelling_at("relay", graph, node) for node in graph.nodes[1:]]
    assert [each.name for each in found[:13]] == (
        2 * ["SiLU"] + 4 * ["HardSwish"] + 5 * ["GELU"] + 2 * ["leaky ReLU"]
    )
    assert (found[0].formula, found[0].fragment.nodes) == ("x * sigmoid(x)", (1, 2))
    assert found[12].parameters == {"A": 0.2}
    assert [each and each.name for each in found[14:]] == [None, None, "sigmoid", None]


@pytest.mark.parametrize("engine", ["relay", "relax"])
def test_every_listed_line_acts_and_keeps_the_numbers(engine):
    interpreter = find_interpreter(engine, None)
    script = f"import runpy, sys; sys.path.append({str(ROOT)!r}); runpy.run_path(sys.argv.pop(1))"
    done = subprocess.run(
        [interpreter.python, "-P", "-c", script, Path(__file__).with_name("run_lines.py"), engine],
        env=interpreter.environment(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    errors = json.loads(done.stdout.splitlines()[-1])
    assert set(errors) == {str(REPLACE.step(str(line)).argument) for line in listed(engine)}
    assert {line: e for line, e in errors.items() if isinstance(e, str) or not e < 1e-6} == {}
