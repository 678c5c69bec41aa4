"""What TVM prints reads back as the Graph that the worker takes from the module itself."""

import re

import tvm
from formats.dumps.dump_support import as_forum_post, graph_of, read, without, without_types
from formats.dumps.programs import (
    OFFLOADABLE,
    conv,
    live_graph,
    networks,
    partition,
    partitioned_modules,
    typed,
    weights,
)
from hypothesis import given, settings
from tvm import relay
from tvm.relay.loops import while_loop
from tvm.relay.prelude import Prelude

import partdiff
from partdiff.formats.dumps.text.defaults import DEFAULTS
from partdiff.snapshot import Tensor, ops
from partdiff.worker.engines.relay.values import attributes

X = relay.var("x", shape=(1, 4, 6, 6))


def expected(module):
    return without(live_graph(module), fingerprint=[])


@settings(max_examples=30)
@given(partitioned_modules())
def test_each_way_of_printing_a_module(module):
    graph = expected(module)
    assert graph_of(str(module)) == graph
    assert graph_of(module.astext(show_meta_data=True)) == graph
    assert graph_of(str(module.functions)) == graph
    assert graph_of(as_forum_post(module.astext(show_meta_data=False))) == graph


@settings(max_examples=30)
@given(partitioned_modules())
def test_a_type_that_is_recovered_is_the_true_one(module):
    graph, recovered = expected(module), graph_of(without_types(str(module)))
    assert recovered.regions == graph.regions
    for found, node in zip(recovered.nodes, graph.nodes, strict=True):
        assert (found.op, found.producers, found.region) == (node.op, node.producers, node.region)
        pairs = [*zip(found.outputs, node.outputs, strict=False)]
        pairs += [(a.type, b.type) for a, b in zip(found.inputs, node.inputs, strict=True)]
        assert all(kind in (true, Tensor()) for kind, true in pairs)


@settings(max_examples=10)
@given(networks())
def test_a_function_or_an_expression_on_its_own(module):
    assert graph_of(str(module["main"])) == expected(module)
    assert graph_of(str(module["main"].body)) == expected(module)


def test_a_module_before_type_inference_has_all_its_types_and_macs():
    y = relay.nn.bias_add(conv(X, strides=(2, 2)), weights(4))
    y = relay.nn.batch_norm(y, *(weights(4) for _ in range(4)))[0]
    y = relay.nn.max_pool2d(relay.nn.relu(y), (2, 2), (2, 2), ceil_mode=True)
    y = relay.nn.dense(relay.nn.batch_flatten(y * relay.const(2.0)), weights(5, 16), units=5)
    text = tvm.IRModule.from_expr(y).astext(show_meta_data=False)
    assert "ty=" not in text
    assert graph_of(text) == expected(typed(y))
    assert sum(map(ops.macs, graph_of(text).nodes)) == 9 * 4 * 4 * 9 + 5 * 16


def test_constants_come_from_the_metadata_or_stay_unknown():
    y = relay.cast(X + weights(3, 1, 1, 1) + weights(1), "int8") * relay.const(-3, "int8")
    module = tvm.IRModule.from_expr(y)
    assert graph_of(module.astext()) == expected(typed(y))
    bare = read(module.astext(show_meta_data=False))
    assert bare.partitioned.outputs[0].type == Tensor()
    assert any("Types are missing at 4 of 5" in caveat for caveat in bare.caveats)
    assert read(module.astext()[:-40]).partitioned == bare.partitioned


def test_the_defaults_are_those_of_tvm():
    required = {"axis": 1, "scale_h": 1.0, "scale_w": 1.0, "out_dtype": "int8"}
    # TVM registers the wrong class for the first, and cannot make the others from Python.
    unchecked = {
        "nn.contrib_dense_pack",
        "split",
        "nn.adaptive_avg_pool1d",
        "nn.adaptive_max_pool1d",
    }
    for op in sorted(set(DEFAULTS) & set(tvm.ir.Op.list_op_names()) - unchecked):
        kind = tvm.ir.Op.get(op).attrs_type_key
        fields = {}
        while isinstance(attrs := _make(kind, fields), str):
            fields[attrs] = required.get(attrs)
        assert {k: v for k, v in attributes(attrs).items() if k not in fields} == DEFAULTS[op], op


def _make(kind, fields):
    """The attributes, or the name of a field that has no default."""
    try:
        return tvm.ir.make_node(kind, **fields)
    except AttributeError as error:
        return re.search(r"required field '(\w+)'", str(error))[1]


def test_branches_and_loops_are_opaque_nodes():
    count, value = relay.var("i", shape=(), dtype="int32"), relay.var("a", shape=(relay.Any(), 2))
    loop = while_loop(
        lambda i, a: relay.less(i, relay.const(3)),
        [count, value],
        lambda i, a: [i + relay.const(1), relay.nn.relu(a)],
    )
    z = relay.var("z", shape=(relay.Any(), 2))
    looped = relay.TupleGetItem(loop(relay.const(0), relay.exp(z)), 1)
    shared = relay.sqrt(z)
    chosen = relay.If(relay.sum(looped) > relay.const(0.0), looped + shared, relay.abs(shared))
    module = typed(relay.tanh(chosen))
    assert [n.attrs["kind"] for n in expected(module).nodes if "kind" in n.attrs] == ["loop", "if"]
    assert graph_of(str(module)) == expected(module)
    assert graph_of(as_forum_post(str(module))) == expected(module)


def test_the_prelude_that_tensorflow_imports_carry_is_passed_over():
    module = tvm.IRModule()
    Prelude(module)
    image = relay.var("image", shape=(1, 4, 6, 6))
    module["main"] = relay.Function([image], conv(image))
    assert graph_of(str(module)) == expected(typed(conv(image)))


def test_let_bindings_and_fused_functions_are_opened():
    for rewrite in (relay.transform.ToANormalForm(), relay.transform.FuseOps(2)):
        module = partition(typed(relay.exp(relay.nn.relu(conv(X)) + X)), ["nn.conv2d"])
        changed = relay.transform.InferType()(rewrite(module))
        assert graph_of(str(changed)) == expected(changed)


def test_main_alone_shows_each_region_as_one_node():
    module = partition(typed(relay.exp(relay.nn.relu(conv(X)))), OFFLOADABLE)
    snapshot = read(str(module["main"]))
    graph = snapshot.partitioned
    assert [(n.op, n.region) for n in graph.nodes] == [
        ("input", None),
        ("external", 0),
        ("exp", None),
    ]
    assert graph.regions == expected(module).regions
    assert any("without defining it" in caveat for caveat in snapshot.caveats)


def test_a_layer_that_two_regions_hold_is_known_by_its_weights_or_its_span():
    def module(kernels, span=None):
        calls = []
        for number, kernel in enumerate(kernels):
            inner, outer = (relay.var(name, shape=(1, 4, 6, 6)) for name in "ab")
            layer = relay.nn.conv2d(inner, relay.Constant(kernel.data))
            layer = relay.Call(layer.op, layer.args, layer.attrs, span=span)
            pattern = relay.Function([inner], layer).with_attr("Composite", f"npu.{number}")
            calls.append(relay.Function([outer], pattern(outer)).with_attr("Compiler", "npu")(X))
        return typed(relay.Tuple(calls))

    one, other = weights(4, 4, 1, 1), weights(4, 4, 1, 1)
    copies, siblings = module([one, one]), module([one, other])
    named = module([one, one], relay.Span(relay.SourceName("conv"), 0, 0, 0, 0))
    assert expected(copies).nodes[2].copy_of == 1
    assert graph_of(copies.astext()) == expected(copies)
    assert graph_of(siblings.astext()) == expected(siblings)
    assert graph_of(str(named)) == expected(named)
    assert graph_of(str(copies)) == expected(siblings)
    assert any("counts twice" in caveat for caveat in read(str(copies)).caveats)


def test_a_tuple_that_is_passed_on_whole_is_read_whole():
    parts = relay.split(conv(X), 4, axis=1).astuple()
    joined = relay.Call(relay.op.get("concatenate"), [parts], relay.concatenate([X], 2).attrs)
    module = partition(typed(relay.Tuple([joined, parts])), ["nn.conv2d", "split"])
    graph = expected(module)
    assert graph_of(str(module)) == graph
    assert [operand.index for operand in graph.nodes[-1].inputs] == [0, 1, 2, 3]
    assert [operand.index for operand in graph.outputs] == [0, 0, 1, 2, 3]


def test_a_region_without_operators_records_what_it_passes_through():
    x = relay.var("x", shape=(2, 3))
    inner = relay.var("inner", shape=(2, 3))
    module = typed(relay.Function([inner], inner).with_attr("Compiler", "npu")(relay.exp(x)))
    (region,) = graph_of(str(module)).regions
    assert [operand.type.nbytes for operand in region.passes_through] == [24]
    assert [region] == expected(module).regions


def test_a_stop_fusion_between_two_regions_is_named(tmp_path):
    barrier = relay.annotation.stop_fusion
    module = partition(typed(barrier(conv(barrier(conv(X))))), ["nn.conv2d"])
    (tmp_path / "dump").write_text(str(module))
    (finding,) = partdiff.show(tmp_path / "dump").root_causes
    assert "stop_fusion" in finding.message
    assert (finding.evidence, finding.node_ids) == ("inferred", [2])
