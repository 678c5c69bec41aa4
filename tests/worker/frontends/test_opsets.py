"""Each ONNX workaround against onnxruntime, and each fault that it claims against stock TVM."""

import copy
import itertools
import json
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from support import ROOT
from worker.frontends import opset_cases, runtime_cases
from worker.frontends.importing import load, refusal, run, same_module, snapshot
from worker.frontends.onnx_models import model, node, save, value, weights, worked_around
from worker.frontends.opset_cases import case, f32

from partdiff.runner.interpreter import find_interpreter
from partdiff.worker.frontends.onnx.workarounds import REVIEWED_OPSET
from partdiff.worker.frontends.onnx.workarounds.converters import CONVERTERS
from partdiff.worker.frontends.onnx.workarounds.site import WORKAROUNDS

CASES = {**opset_cases.CASES, **runtime_cases.CASES}
# The importer gets these right although their signatures changed.
NEED_NO_WORKAROUND = {"Reshape"}


def reference(proto, data):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, {"x": data})


def assert_computes(arrays, chosen):
    """A quantised value may be a step off."""
    for actual, expected in zip(arrays, reference(chosen.model, chosen.data), strict=True):
        margin = {"uint8": 1, "float16": 2e-3}.get(expected.dtype.name, 1e-4)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(actual.astype("f8"), expected, rtol=1e-4, atol=margin)


@pytest.mark.parametrize("name", CASES)
def test_the_import_is_right_and_has_a_fault_only_where_stock_tvm_is_not(tmp_path, name):
    from tvm import relay

    chosen = CASES[name]
    imported = load(save(chosen.model, tmp_path))
    assert_computes(run(imported.module["main"], chosen.data), chosen)
    assert not imported.notes.caveats
    effects = [fault.effect for fault in imported.notes.faults]
    if not effects:
        assert worked_around(chosen.model) == (chosen.model, [])
        return
    try:
        arrays = run(relay.frontend.from_onnx(copy.deepcopy(chosen.model))[0]["main"], chosen.data)
    except Exception:
        assert "refuses" in effects
    else:
        assert "refuses" not in effects
        with pytest.raises(AssertionError):
            assert_computes(arrays, chosen)


@pytest.mark.parametrize("engine", ["relay", "relax"])
def test_a_changed_model_is_valid_and_computes_the_same(engine):
    for chosen in CASES.values():
        changed, faults = worked_around(chosen.model, engine)
        assert bool(faults) == (changed != chosen.model)
        if faults:
            onnx.shape_inference.infer_shapes(changed, check_type=True, strict_mode=True)
            assert_computes(reference(changed, chosen.data), chosen)
            assert worked_around(changed, engine)[1] == []


def test_relax_imports_what_was_changed_for_it_and_has_those_faults(tmp_path):
    changed = {
        name: chosen for name, chosen in CASES.items() if worked_around(chosen.model, "relax")[1]
    }
    for name, chosen in changed.items():
        data = tmp_path / name / "test_data_set_0"
        data.mkdir(parents=True)
        save(chosen.model, data.parent)
        arrays = {f"output_{k}": a for k, a in enumerate(reference(chosen.model, chosen.data))}
        for label, array in {"input_0": chosen.data, **arrays}.items():
            onnx.save_tensor(onnx.numpy_helper.from_array(array), data / f"{label}.pb")
    relax = find_interpreter("relax", None)
    command = [relax.python, "-P", ROOT / "benchmarks/onnx_node_tests.py", tmp_path, "--stock"]
    done = subprocess.run(command, env=relax.environment(), capture_output=True, timeout=900)
    verdicts = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(verdicts) == len(changed) > 40, done.stderr
    for each in verdicts:
        assert each["verdict"] == "right", each
        assert each["stock"]["verdict"] in str(each["faults"]), each


def test_the_list_of_converters_is_relays():
    from tvm.relay.frontend.onnx import _get_convert_map

    assert CONVERTERS["relay"] == set(_get_convert_map(13))


def test_every_change_of_signature_since_tvm_is_accounted_for():
    from tvm.relay.frontend.onnx import _get_convert_map

    def signature(schema):
        return {part.name for part in (*schema.inputs, *schema.outputs)} | set(schema.attributes)

    changed = set()
    history = [s for s in onnx.defs.get_all_schemas_with_history() if not s.domain]
    for op, converter in _get_convert_map(REVIEWED_OPSET).items():
        written = [int(n[7:]) for n in dir(getattr(converter, "__self__", 0)) if "_impl_v" in n]
        schemas = sorted((s for s in history if s.name == op), key=lambda s: s.since_version)
        for old, new in itertools.pairwise(schemas):
            unseen = max([7, *written]) < new.since_version <= REVIEWED_OPSET
            if unseen and signature(old) != signature(new):
                changed.add(op)
    assert "ReduceMean" in changed
    assert changed - set(WORKAROUNDS) <= NEED_NO_WORKAROUND


def test_a_fault_reaches_the_snapshot(tmp_path):
    taken = snapshot(save(case("ReduceMean", 18, [2, 3]).model, tmp_path))
    (fault,) = taken.importer_faults
    assert (fault.names, fault.operator, fault.effect) == (["y0"], "ReduceMean", "misreads")
    assert [(n.op, n.names, n.source_op) for n in taken.imported.nodes[1:]] == [
        ("nn.global_avg_pool2d", ["y0"], "ReduceMean")
    ]
    assert not taken.caveats


def test_a_workaround_keeps_names_metadata_and_an_unknown_batch():
    nodes = [
        node("Relu", ["x"], ["r"]),
        node("ReduceMean", ["r", "axes"], ["m"], "mean", "pools", keepdims=0),
        node("Neg", ["m"], ["y"], "last"),
    ]
    proto = model(nodes, [value("x", ["n", 2, 3, 4])], [value("y", ["n", 2])], 18, axes=[2, 3])
    onnx.helper.set_model_props(proto, {"labels": "cat,dog"})
    onnx.helper.set_metadata_props(proto.graph.node[1], {"scope": "head"})
    before = copy.deepcopy(proto)
    changed, _ = worked_around(proto)
    onnx.checker.check_model(changed, full_check=True)
    first, *_, replacement, last = changed.graph.node
    assert (proto, first, last) == (before, nodes[0], nodes[2])
    assert (replacement.name, replacement.output, replacement.doc_string) == (
        "mean",
        ["m"],
        "pools",
    )
    assert replacement.metadata_props == proto.graph.node[1].metadata_props
    assert changed.metadata_props == proto.metadata_props
    assert not changed.graph.initializer
    data = weights(5, 2, 3, 4)
    np.testing.assert_allclose(reference(changed, data), reference(proto, data), rtol=1e-5)


def test_sizes_that_onnx_infers_wrongly_are_corrected_all_the_way(tmp_path):
    proto = copy.deepcopy(CASES["MaxPool late on one axis"].model)
    proto.graph.node.append(node("Relu", ["y0"], ["y"]))
    proto.graph.output[0].name = "y"
    proto = onnx.shape_inference.infer_shapes(proto)
    onnx.checker.check_model(worked_around(proto)[0], full_check=True)
    assert not load(save(proto, tmp_path)).notes.caveats


def test_a_workaround_knows_the_sizes_after_onnxruntimes_operators(tmp_path):
    nodes = [
        node("Gelu", ["x"], ["g"], domain="com.microsoft"),
        node("QuickGelu", ["g"], ["q"], domain="com.microsoft"),
        node("Conv", ["q", "w"], ["y"], auto_pad="SAME_UPPER", strides=[2, 2]),
    ]
    proto = model(nodes, [value("x", [1, 2, 5, 5])], ["y"], w=weights(2, 2, 3, 3))
    assert load(save(proto, tmp_path)).graph.outputs[0].type.shape == (1, 2, 3, 3)


def test_a_shape_that_is_not_the_files_is_reported_even_inside_the_graph(tmp_path):
    nodes = [node("Relu", ["x"], ["r"], "inner"), node("ReduceMax", ["r"], ["y"], keepdims=0)]
    proto = model(nodes, [value("x", [1, 2])], ["y"])
    proto.graph.value_info.append(value("r", [1, 4]))
    (caveat,) = load(save(proto, tmp_path)).notes.caveats
    assert "'inner' is [1,2] in TVM but [1,4] in the model" in caveat


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        (case("RoiAlign", 10, f32([[1, 1, 4, 3]]), [0], mode="max"), "RoiAlign 'y0': TVM takes"),
        (case("Dropout", 13, f32(0.5), np.True_), "training_mode"),
        (case("Relu", 99), "opset 99"),
        (case("NonZero", 13), "does not know the size of the results of 'y0'"),
    ],
)
def test_what_cannot_be_exact_is_said(tmp_path, chosen, words):
    assert words in " ".join(load(save(chosen.model, tmp_path)).notes.caveats)


def test_a_misread_without_an_equivalent_is_a_caveat_and_no_fault(tmp_path):
    nodes = [node("RNN", ["x", "w", "r"], ["y"], "rnn", hidden_size=2, clip=0.1)]
    proto = model(nodes, [value("x", [2, 1, 3]), value("w", [1, 2, 3])], ["y"], r=weights(1, 2, 2))
    notes = load(save(proto, tmp_path)).notes
    assert "TVM ignores clip and input_forget ('w' is computed at run time)" in notes.caveats[0]
    assert not notes.faults


def test_shape_slices_a_symbolic_shape(tmp_path):
    nodes = [node("Shape", ["x"], ["y"], start=1)]
    path = save(model(nodes, [value("x", ["n", 3, 4])], ["y"], 15), tmp_path)
    assert load(path, symbolic_batch=True).module["main"].body.data.numpy().tolist() == [3, 4]


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        (case("Cast", 19, to=onnx.TensorProto.FLOAT8E4M3FN), "the type float8e4m3fn"),
        (case("MaxPool", 13, results=2, kernel_shape=[2, 2]), "second result of MaxPool"),
    ],
)
def test_forms_that_relay_lacks_are_refused(tmp_path, chosen, words):
    message = refusal(save(chosen.model, tmp_path))
    assert words in message
    assert f"At {chosen.model.graph.node[0].op_type} 'y0'" in message


def test_same_padding_counts_dilations(tmp_path):
    """onnxruntime does not, against the specification, so the padding is written out instead."""
    window = {"kernel_shape": [2, 2], "dilations": [2, 3]}
    same = load(save(case("MaxPool", 12, auto_pad="SAME_UPPER", **window).model, tmp_path))
    written = load(save(case("MaxPool", 12, pads=[1, 1, 1, 2], **window).model, tmp_path))
    assert same_module(same, written)
    assert not same.notes.caveats
