"""Run in an engine's Python: applies the printed source of every listed line, and runs both sides.

Prints, for each line, the largest error, or what else went wrong.
"""

import ast
import functools
import json
import sys

import numpy as np
import tvm

from partdiff.catalog import spellings
from partdiff.rewrites.replacement import syntax
from partdiff.rewrites.replacement.matching import COMMUTATIVE, dotted
from partdiff.rewrites.replacement.tensors import call_operator
from partdiff.worker.pipeline.prepare import prepare_source

ENGINE = sys.argv[1]
SHAPE = (2, 6, 3, 4)
NAMES = {
    **{"A": 0.25, "C": 2.5, "E": 0.5, "LOW": -1.0, "HIGH": 2.0, "keep": False, "axes": [1, 3]},
    **{"G": np.float32([1, -2, 3, 0.5]), "B": np.float32([0, 1, -1, 2])},
    **{"axis": 3, "n": 2, "i": 1, "cuts": [1, 3], "S": list(SHAPE)},
}
SIZES = np.logspace(-2, 1.2, np.prod(SHAPE))
DATA = np.random.default_rng(0).permutation(SIZES * np.resize([1, -1], SIZES.size))


COIN = np.random.default_rng(0)
ORDERS = [lambda: False, lambda: COIN.random() < 0.5]
"""Each line must act on its old side as written, and with some operands turned round."""


@functools.cache
def printed(line):
    exec(prepare_source(ENGINE, [f"replace={line}"]), names := {})
    return names["replace_1"]


def replaced(module, line):
    return printed(line)(module.clone())["main"]


def old_side(line, x, ops, const, emit, swap):
    """`swap` says, for each commutative operator, whether to turn its operands round."""

    def tensor(value):
        plain = isinstance(value, (float, np.ndarray))
        return const(np.asarray(value, "float32")) if plain else value

    def call(op, operands, attrs):
        tensors = 1 if op in ("clip", "broadcast_to") else len(operands)
        if op == "strided_slice":
            attrs["end"] = [4]
        args = [*map(tensor, operands[:tensors]), *operands[tensors:]]
        if op in COMMUTATIVE and swap():
            args.reverse()
        return emit(call_operator(ops, op, args, {"dtype": "float32"} if op in CASTS else attrs))

    def build(node):
        if isinstance(node, ast.Call):
            attrs = {each.arg: build(each.value) for each in node.keywords}
            return call(dotted(node.func), list(map(build, node.args)), attrs)
        if isinstance(node, ast.Subscript):
            return build(node.value)[build(node.slice)]
        if isinstance(node, ast.Tuple):
            return tuple(map(build, node.elts))
        return side.value(node, names)

    names = {
        **NAMES,
        "x": x,
        "y": call("negative", [x], {}),
        "start": 2,
        "m": call("mean", [x], {"axis": [1, 3], "keepdims": True}),
    }
    if "3.4e38 <= HIGH" in line.when:
        names["HIGH"] = float(np.finfo("float32").max)
    side = syntax.side(line.old)
    for name, part in side.parts.items():
        names[name] = build(part)
    return build(side.result)


CASTS = ("cast", "astype")


def on_relay(lines):
    from tvm import relay
    from tvm.relay.backend import te_compiler

    te_compiler.libinfo = functools.cache(te_compiler.libinfo)  # as in conftest.py

    def both(line, swap):
        old = old_side(line, x, relay, relay.const, lambda expr: expr, swap)
        new = replaced(relay.transform.InferType()(tvm.IRModule.from_expr(old)), line)
        return old, relay.bind(new.body, {new.params[0]: x})

    x, outputs, changed = relay.var("x", shape=SHAPE), [], []
    for line in lines:
        pairs = [both(line, swap) for swap in ORDERS]
        outputs += pairs[0]
        changed.append(not any(tvm.ir.structural_equal(*pair) for pair in pairs))
    module = tvm.IRModule.from_expr(relay.Tuple(outputs))
    with tvm.transform.PassContext(opt_level=0):
        run = relay.create_executor("graph", module, target="llvm -opt-level=0").evaluate()
    return changed, run(DATA.astype("float32").reshape(SHAPE))


def on_relax(lines):
    import tvm_ffi
    from tvm import relax

    def both(line, swap):
        builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType(SHAPE, "float32"))
        with builder.function("main", [x]):
            with builder.dataflow():
                old = old_side(line, x, relax.op, relax.const, builder.emit, swap)
                result = builder.emit_output(old)
            builder.emit_func_output(result)
        old = relax.transform.CanonicalizeBindings()(builder.get())["main"]
        old = relax.analysis.remove_all_unused(old)
        return old, replaced(tvm.IRModule({"main": old}), line)

    whole, changed, names = tvm.IRModule(), [], []
    for line in lines:
        pairs = [both(line, swap) for swap in ORDERS]
        changed.append(not any(tvm_ffi.structural_equal(*pair) for pair in pairs))
        for function in pairs[0]:  # equal ones are compiled once
            names.append(f"f{abs(tvm_ffi.structural_hash(function))}")
            copy = relax.utils.copy_with_new_vars(function)
            whole[names[-1]] = copy.with_attr("global_symbol", names[-1])
    target = tvm.target.Target({"kind": "llvm", "opt-level": 0})
    machine = relax.VirtualMachine(relax.build(whole, target), tvm.cpu())
    data = tvm.runtime.tensor(DATA.astype("float32").reshape(SHAPE))
    return changed, [machine[name](data) for name in names]


lines = list(spellings.listed(ENGINE))
changed, results = {"relay": on_relay, "relax": on_relax}[ENGINE](lines)
report = {}
for line, acted, old, new in zip(lines, changed, results[::2], results[1::2], strict=True):
    old, new = (np.nan_to_num(each.numpy(), nan=1e9) for each in (old, new))  # roots of negatives
    error = np.abs(old - new) / (1 + np.abs(old))
    report[str(line)] = float(error.max()) if acted else "it changed nothing"
print(json.dumps(report))
