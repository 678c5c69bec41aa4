"""Operators that changed after TVM 0.19's converters were written, against onnxruntime."""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest
from inputs.importing import load, refusal, run, same_module, snapshot
from inputs.onnx_models import model, node, save, value, weights
from inputs.opset_cases import CASES, case, f32

# The importer gets these right although their signatures changed, or ONNX's definition is used.
NEEDS_NO_MEND = {
    *("Attention", "SpaceToDepth", "MeanVarianceNormalization", "Constant"),
    *("Range", "Reshape", "TopK"),
}


def reference(chosen):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(chosen.model.SerializeToString(), options)
    return session.run(None, {"x": chosen.data})


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Each case's import and values. All are compiled as one function, which is much quicker."""
    from tvm import relay

    folder = tmp_path_factory.mktemp("opsets")
    imports = {name: load(save(chosen.model, folder)) for name, chosen in CASES.items()}
    parameters, outputs, owners = [], [], []
    for name, imported in imports.items():
        main = imported.module["main"]
        parameters.append(relay.var(f"x{len(parameters)}", main.params[0].type_annotation))
        body = relay.bind(main.body, {main.params[0]: parameters[-1]})
        count = len(CASES[name].model.graph.output)
        outputs += [relay.TupleGetItem(body, k) for k in range(count)] if count > 1 else [body]
        owners += [name] * count
    arrays = run(
        relay.Function(parameters, relay.Tuple(outputs)), *(c.data for c in CASES.values())
    )
    return {
        name: (imported, [a for a, owner in zip(arrays, owners, strict=True) if owner == name])
        for name, imported in imports.items()
    }


@pytest.mark.parametrize("name", CASES)
def test_import_computes_what_onnxruntime_does(results, name):
    imported, arrays = results[name]
    for actual, expected in zip(arrays, reference(CASES[name]), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)
    assert not [caveat for caveat in imported.notes.caveats if "own shapes" in caveat]


def test_every_change_of_signature_since_tvm_is_accounted_for():
    from tvm.relay.frontend.onnx import _get_convert_map

    from partdiff.worker.relay.importers.onnx_mends import MENDS, REVIEWED_OPSET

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
    assert changed - set(MENDS) <= NEEDS_NO_MEND


def test_a_mend_is_recorded(tmp_path):
    taken = snapshot(save(case("ReduceMean", 18, [2, 3]).model, tmp_path))
    assert taken.imported.outputs[0].type.shape == (1, 4, 1, 1)
    assert any("ReduceMean" in cure for cure in taken.applied)
    assert not taken.caveats


def test_a_shape_that_stays_wrong_is_reported_even_inside_the_graph(tmp_path):
    nodes = [
        node("Resize", ["x", "", "scales"], ["wide"], "widen"),  # TVM cannot resize channels
        node("ReduceMax", ["wide"], ["y"], keepdims=0),
    ]
    proto = model(nodes, [value("x", [1, 2, 4, 4])], ["y"], scales=f32([1, 2, 2, 1]))
    (caveat,) = snapshot(save(proto, tmp_path)).caveats
    assert "'widen' is [1,2,8,4] in TVM but [1,4,8,4] in the model" in caveat


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        (case("Resize", 18, None, None, [1, 4, 2, 3], mode="linear", antialias=1), "antialiasing"),
        (case("Dropout", 13, f32(0.5), np.True_), "training_mode"),
        (case("Relu", 99), "opset 99"),
        (CASES["Swish"], "lacks 'Swish'"),
    ],
)
def test_what_cannot_be_exact_is_said(tmp_path, chosen, words):
    assert words in " ".join(load(save(chosen.model, tmp_path)).notes.caveats)


def test_shape_slices_a_symbolic_shape(tmp_path):
    nodes = [node("Shape", ["x"], ["y"], start=1)]
    path = save(model(nodes, [value("x", ["n", 3, 4])], ["y"], 15), tmp_path)
    assert load(path, symbolic_batch=True).module["main"].body.data.numpy().tolist() == [3, 4]


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        (case("QuantizeLinear", 21, abs(weights(1, 2, 5, 6)), block_size=2), "in blocks"),
        (case("Cast", 19, to=onnx.TensorProto.FLOAT8E4M3FN), "the type float8e4m3fn"),
        (case("MaxPool", 13, results=2, kernel_shape=[2, 2]), "second result of MaxPool"),
    ],
)
def test_forms_that_relay_lacks_are_refused(tmp_path, chosen, words):
    assert words in refusal(save(chosen.model, tmp_path))


def test_same_padding_counts_dilations(tmp_path):
    """onnxruntime does not, against the specification, so the padding is written out instead."""
    window = {"kernel_shape": [2, 2], "dilations": [2, 3]}
    same = load(save(case("MaxPool", 12, auto_pad="SAME_UPPER", **window).model, tmp_path))
    written = load(save(case("MaxPool", 12, pads=[1, 1, 1, 2], **window).model, tmp_path))
    assert same_module(same, written)
    assert not same.notes.caveats
