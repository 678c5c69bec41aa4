"""Imports models in the tests' own process, where TensorFlow is loaded once, or through the API."""

from dataclasses import dataclass

import pytest

import partdiff
from partdiff.errors import PartdiffError
from partdiff.formats.detect import detect
from partdiff.protocol.requests import ModelRequest
from partdiff.worker.process.journal import Journal


class Notes(Journal):
    def __init__(self):
        self.caveats, self.cures, self.files, self.faults, self.stand_ins = [], [], [], [], []
        self.caveat, self.applied = self.caveats.append, self.cures.append
        self.importer_fault, self.stood_in = self.faults.append, self.stand_ins.append

    def depends(self, path):
        self.files.append(str(path))

    def send(self, event):
        pass


@dataclass
class Result:
    module: object
    params: dict
    source_ops: dict
    notes: Notes

    @property
    def bound(self):
        from tvm import relay

        return relay.build_module.bind_params_by_name(self.module["main"], self.params)

    @property
    def graph(self):
        from tvm import relay

        from partdiff.worker.engines.relay.reader import RelayReader

        typed = relay.transform.InferType()(self.module)
        return RelayReader(self.params, self.source_ops).read(typed).graph


def load(path, **request):
    from partdiff.worker.engines.relay.importers import import_model
    from partdiff.worker.engines.relay.speedups import importer_queries

    notes = Notes()
    with importer_queries.answering():  # as in a worker
        imported = import_model(ModelRequest(str(path), detect(path), **request), notes)
    return Result(imported.module, imported.params, imported.source_ops, notes)


def same_module(left, right):
    import tvm

    return tvm.ir.structural_equal(left.bound, right.bound)


def run(function, *arrays):
    import tvm
    from tvm import relay
    from tvm.contrib import graph_executor

    # With that pass, this build of TVM writes debug information which its LLVM rejects.
    with tvm.transform.PassContext(
        opt_level=1, required_pass=["FoldConstant"], disabled_pass=["tir.CommonSubexprElimTIR"]
    ):
        library = relay.build(tvm.IRModule.from_expr(function), "llvm -opt-level=0")
    executor = graph_executor.GraphModule(library["default"](tvm.cpu()))
    for parameter, array in zip(function.params, arrays, strict=True):
        if executor.get_input_index(parameter.name_hint) >= 0:
            executor.set_input(parameter.name_hint, array)
    executor.run()
    return [executor.get_output(index).numpy() for index in range(executor.get_num_outputs())]


def snapshot(path, backend="tensorrt", **keywords):
    taken = partdiff.take_snapshot(path, backend=backend, cache=False, **keywords)
    assert taken.status == "ok", taken.failure
    return taken


def dataflow(graph):
    """Everything but names."""
    return [(n.op, n.inputs, n.outputs, n.attrs, n.region) for n in graph.nodes], graph.outputs


def ops(graph):
    return [node.op for node in graph.nodes]


def refusal(path, **keywords):
    with pytest.raises(PartdiffError) as caught:
        partdiff.take_snapshot(path, backend="tensorrt", cache=False, **keywords)
    assert path.name in str(caught.value)
    return str(caught.value)
