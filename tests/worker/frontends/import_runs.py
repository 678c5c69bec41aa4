"""Runs model files through stock TVM and through partdiff, on the engine that this Python has.

As a script, it takes a folder of NAME.tflite and NAME.npz, and prints a verdict on each as JSON.
"""

import contextlib
import importlib
import json
import sys
from pathlib import Path

import numpy as np
import tflite
import tvm

from partdiff.protocol.requests import ModelRequest
from partdiff.worker.process.journal import Journal

RELAX = hasattr(tvm, "tirx")


class Told(Journal):
    def __init__(self):
        self.faults, self.caveats, self.stand_ins = [], [], []
        self.importer_fault, self.caveat = self.faults.append, self.caveats.append
        self.stood_in = self.stand_ins.append

    def send(self, event):
        pass


def run_relay(module, params, feeds):
    from tvm import relay

    main = relay.build_module.bind_params_by_name(module["main"], params)
    # With that pass, this build of TVM writes debug information which its LLVM rejects.
    with tvm.transform.PassContext(
        opt_level=1, required_pass=["FoldConstant"], disabled_pass=["tir.CommonSubexprElimTIR"]
    ):
        module = tvm.IRModule.from_expr(relay.Function(main.params, main.body))
        executor = relay.create_executor("graph", module, tvm.cpu(), "llvm -opt-level=0")
        results = executor.evaluate()(*(feeds[p.name_hint] for p in main.params))
    return [each.numpy() for each in (results if isinstance(results, list) else [results])]


def run_relax(module, feeds):
    from tvm import relax

    if "conv2d_transpose" in str(module):  # Relax compiles it in one layout only
        module = relax.transform.ConvertLayout({"relax.nn.conv2d_transpose": ["NCHW", "IOHW"]})(
            module
        )
    built = relax.build(module, tvm.target.Target({"kind": "llvm", "opt-level": 0}))
    inputs = [tvm.runtime.tensor(feeds[str(p.name)]) for p in module["main"].params]
    results = relax.VirtualMachine(built, tvm.cpu())["main"](*inputs)
    return [each.numpy() for each in ([results] if hasattr(results, "numpy") else results)]


def stock(path, feeds):
    if path.suffix == ".pb":
        import tensorflow as tf
        from tvm import relay

        graph = tf.compat.v1.GraphDef.FromString(path.read_bytes())
        module, params = relay.frontend.from_tensorflow(graph)
        relay.transform.InferType()(tvm.IRModule.from_expr(module["main"]))
        return lambda: run_relay(module, params, feeds)
    model = tflite.Model.GetRootAsModel(path.read_bytes(), 0)
    if RELAX:
        from tvm.relax.frontend.tflite import from_tflite

        module = from_tflite(model)
        return lambda: run_relax(module, feeds)
    from tvm import relay

    module, params = relay.frontend.from_tflite(model)
    relay.transform.InferType()(tvm.IRModule.from_expr(module["main"]))
    return lambda: run_relay(module, params, feeds)


def imported(path, **request):
    engine = importlib.import_module(
        f"partdiff.worker.engines.{'relax' if RELAX else 'relay'}.importers"
    )
    form = {".pb": "graphdef", ".tflite": "tflite", "": "saved_model"}[path.suffix]
    told = Told()
    with contextlib.ExitStack() as stack:
        if not RELAX:
            from partdiff.worker.engines.relay.speedups import importer_queries

            stack.enter_context(importer_queries.answering())  # as in a worker
        return engine.import_model(ModelRequest(str(path), form, **request), told), told


def results(model, feeds):
    return run_relax(model.module, feeds) if RELAX else run_relay(model.module, model.params, feeds)


def error(found, expected):
    """In steps for int8, and otherwise relative to the largest magnitude."""
    if [each.shape for each in found] != [each.shape for each in expected]:
        return float("inf")
    worst = 0.0
    for result, wanted in zip(found, expected, strict=True):
        unit = 1 if wanted.dtype == "int8" else np.abs(wanted.astype(float)).max() or 1
        worst = max(worst, float(np.abs(result.astype(float) - wanted).max() / unit))
    return worst


def verdict(path):
    """What partdiff says of stock TVM, what stock TVM does, and how far off partdiff is."""
    stored = dict(np.load(path.with_suffix(".npz")))
    tolerance = stored.pop("tolerance")
    expected = [stored[name] for name in stored if name.startswith("arr_")]
    try:
        model, told = imported(path)
        off = error(results(model, stored), expected)
    except Exception as failure:
        return {"failure": str(failure)[-400:]}
    effects = {fault.effect for fault in told.faults}
    said = "refuses" if "refuses" in effects else "misreads" if effects else "right"
    does = "refuses"
    with contextlib.suppress(Exception):
        run = stock(path, stored)
        does = said  # without a fault it is partdiff's import; one that cannot run fits either
        if effects:
            does = "right" if error(run(), expected) <= tolerance else "misreads"
    return {"said": said, "stock": does, "error": off, "close": bool(off <= tolerance)}


def holds(found):
    return found.get("close") and found["said"] == found["stock"]


def store(content, path, tolerance=None, feeds=()):
    """Writes the file, with inputs and what TFLite's own kernels make of them."""
    import tensorflow as tf

    plain = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = tf.lite.Interpreter(model_content=content, experimental_op_resolver_type=plain)
    interpreter.allocate_tensors()
    random, arrays = np.random.default_rng(0), {}
    for position, tensor in enumerate(interpreter.get_input_details()):
        low, high = {np.int8: (-128, 127), np.float32: (-3, 3)}.get(tensor["dtype"], (0, 2))
        values = np.array(random.uniform(low, high, tensor["shape"]))
        values = (values > 0.7 if tensor["dtype"] == np.bool_ else values).astype(tensor["dtype"])
        arrays[tensor["name"]] = feeds[position] if feeds else np.array(values)
        interpreter.set_tensor(tensor["index"], arrays[tensor["name"]])
    interpreter.invoke()
    results = [interpreter.get_tensor(t["index"]) for t in interpreter.get_output_details()]
    tolerance = tolerance or (1 if results[0].dtype == "int8" else 2e-5)
    path.write_bytes(content)
    np.savez(path.with_suffix(".npz"), *results, tolerance=tolerance, **arrays)
    return path


if __name__ == "__main__":
    print(json.dumps({path.stem: verdict(path) for path in Path(sys.argv[1]).glob("*.tflite")}))
