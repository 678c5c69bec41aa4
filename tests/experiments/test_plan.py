"""A fix is a ladder, found on one repeat of each block and measured on the whole model."""

import logging
import re
import shlex

import pytest
from nets import build, confirmed
from support import toy
from tvm import relay
from worker.numerics.graphs import save

import partdiff


def barrier(x):
    return relay.annotation.stop_fusion(x)


def there_and_back(x):
    return relay.cast(relay.cast(x, "float64"), "float32")


def between(*middles):
    def body(net, x):
        for middle in middles:
            x = middle(net.conv(x))
        return net.conv(x)

    return build(body)


def regions(fix):
    return [len(step.after.regions) for step in fix.steps]


@pytest.fixture
def trials(caplog):
    """Gives the number of layers in each trial so far."""
    caplog.set_level(logging.INFO, "partdiff")
    return lambda: list(map(int, re.findall(r"the trial to .* of (\d+) layers", caplog.text)))


@pytest.mark.parametrize(
    ("many", "few", "first"),
    [(barrier, there_and_back, "stop_fusion"), (there_and_back, barrier, "drop")],
)
def test_the_largest_gain_is_first_and_each_step_gives_what_it_says(many, few, first):
    model = between(few, many, many, many)
    report = partdiff.show(model, backend=toy())
    (fix,) = confirmed(report)
    assert regions(fix) == [2, 1]
    assert first in fix.steps[0].summary
    assert fix.steps[-1].after == fix.after
    assert fix.flags == [flag for step in fix.steps for flag in step.flags]
    before = []
    for step in fix.steps:
        before += [shlex.split(flag)[0].removeprefix("--before=") for flag in step.flags]
        again = partdiff.show(model, backend=toy(), before=before, fixes=False)
        assert again.sides[0].figures == step.after
    causes = [(each.gain.regions, each.status, [each.id]) for each in report.root_causes]
    assert causes == [
        (3, "confirmed", fix.steps[0].resolves),
        (1, "confirmed", fix.steps[1].resolves),
    ]


def test_changes_that_gain_only_together_are_one_step():
    model = between(lambda x: barrier(there_and_back(x)))
    (step,) = confirmed(partdiff.show(model, backend=toy()))[0].steps
    assert (len(step.flags), len(step.after.regions)) == (2, 1)


def test_a_setting_that_a_refusal_names_is_tried_first(caplog):
    caplog.set_level(logging.INFO, "partdiff")
    report = partdiff.show(between(lambda x: x + relay.const(3.0)), backend="tensorrt")
    tried = re.findall(r"the trial to (.*?):", caplog.text)
    assert tried[0] == confirmed(report)[0].summary == "turn implicit batch mode off"
    assert not any("assume" in each for each in tried)


@pytest.mark.parametrize("engine", ["relay", "relax"])
def test_the_search_runs_on_one_repeat_and_the_figures_are_the_whole_models(
    tmp_path, trials, engine
):
    def body(g, x):
        for block in range(12):
            inner = g.Cast(g.Cast(g.conv(x, seed=block), to=11), to=1)
            x = g.Add(x, g.conv(inner, seed=100 + block))
        return x

    report = partdiff.show(save(tmp_path / "m.onnx", body), backend="tensorrt", engine=engine)
    fix = confirmed(report)[0]
    assert (str(fix.after.layers), regions(fix), fix.numerics.status) == ("24 of 24", [1], "equal")
    assert report.root_causes[0].gain.regions == len(report.sides[0].figures.regions) - 1 >= 12
    assert set(trials()) == {4, 24}
    assert trials().count(24) == 1


def test_a_cause_without_a_remedy_below_the_repeats(tmp_path):
    def body(g, x):
        for block in range(12):
            x = g.Relu(g.conv(x, seed=block))
        return g.conv(g.Sign(g.Cast(g.Cast(x, to=11), to=1)), size=1)

    report = partdiff.show(save(tmp_path / "m.onnx", body), backend="dnnl")
    assert "sign" in " ".join(each.message for each in report.findings)
    assert report.failed_experiments == []


def test_what_only_a_later_repeat_needs_is_found_on_the_whole_model(tmp_path):
    """Only the last block's power is a square, which can be written as a product."""

    def body(g, x):
        for block in range(12):
            inner = g.Cast(g.Cast(g.conv(x, seed=block), to=11), to=1)
            x = g.Pow(g.Relu(g.conv(inner, seed=100 + block)), 2.0 if block == 10 else 1.1)
        return g.conv(x, size=1)

    rules = tmp_path / "rules.toml"
    rules.write_text('name = "few"\n[ops."nn.conv2d"]\n[ops."nn.relu"]\n[ops.multiply]\n')
    report = partdiff.show(save(tmp_path / "m.onnx", body), backend=rules)
    assert regions(confirmed(report)[0]) == [13, 12]


def test_waiting_for_a_busy_machine_spends_no_budget(tmp_path):
    backend = tmp_path / "busy.py"
    backend.write_text(
        "import runpy, time\n"
        f"toy = runpy.run_path({toy().rpartition(':')[0]!r})\n"
        "def partition(mod, params):\n"
        "    time.sleep(1.2)\n"
        "    return toy['partition'](mod, params)\n"
    )
    report = partdiff.show(between(barrier), backend=f"{backend}:partition", fix_budget=1)
    assert (regions(confirmed(report)[0]), report.failed_experiments) == ([1], [])


def test_the_budget_does_not_cut_off_the_run_on_the_whole_model(tmp_path):
    backend = tmp_path / "slow.py"
    backend.write_text(
        "import runpy, time\n"
        f"toy = runpy.run_path({toy().rpartition(':')[0]!r})\n"
        "def partition(mod, params):\n"
        "    text = mod.astext(False)\n"
        "    is_whole_and_fixed = text.count('conv2d') > 20 and 'stop_fusion' not in text\n"
        "    while is_whole_and_fixed and time.process_time() < 2.2:\n"
        "        pass\n"
        "    return toy['partition'](mod, params)\n"
    )
    report = partdiff.show(between(*[barrier] * 24), backend=f"{backend}:partition", fix_budget=2)
    assert regions(confirmed(report)[0]) == [1]


def test_a_long_import_counts_its_nodes_and_suggests_a_cut_that_works(tmp_path):
    def body(g, x):
        features = g.conv(g.Relu(g.conv(x)), seed=1)
        found = g.Cast(g.NonZero(g.Reshape(features, g.Shape(features))), to=1)
        for _ in range(200):
            found = g.Neg(found)
        return found

    model, told = save(tmp_path / "m.onnx", body), []
    partdiff.take_snapshot(model, backend="bnns", on_progress=lambda _, text: told.append(text))
    (advice,) = [text for text in told if "sizes depend on the data" in text]
    assert "From NonZero" in advice
    assert any(re.fullmatch(r"import, node 100 of 2\d\d", text) for text in told)
    outputs = re.findall(r"--output-node (\S+)", advice)
    cut = partdiff.show(model, backend="tensorrt", outputs=outputs, fixes=False).sides[0].figures
    assert (str(cut.layers), cut.host_ops) == ("2 of 2", {})


def test_a_large_model_gets_no_fix_from_a_rewrite_that_changes_its_outputs(tmp_path):
    """Its causes are tested while the check still runs, so those results must be taken back."""
    plugin = tmp_path / "careless.py"
    plugin.write_text(
        "import partdiff\n"
        "from tvm import relay\n"
        "def drop_sign(mod):\n"
        "    class Drop(relay.ExprMutator):\n"
        "        def visit_call(self, call):\n"
        "            call = super().visit_call(call)\n"
        "            return call.args[0] if call.op.name == 'sign' else call\n"
        "    mod['main'] = Drop().visit(mod['main'])\n"
        "    return mod\n"
        "partdiff.register_rewrite(drop_sign, summary='drop signs', operators=['sign'])\n"
    )
    model = between(*[lambda x: relay.sign(relay.nn.relu(barrier(x)))] * 40)
    report = partdiff.show(model, backend=toy(), plugins=[plugin])
    (harm,) = [fix for fix in report.fixes if fix.numerics and fix.numerics.status != "equal"]
    assert (harm.status, "drop signs" in harm.summary) == ("worse", True)
    assert not any("drop signs" in fix.summary for fix in confirmed(report))
    (cause,) = [each for each in report.root_causes if "sign" in each.message]
    assert cause.proof.startswith("assumed")
