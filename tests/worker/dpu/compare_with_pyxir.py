"""Compares the model with an installed PyXIR, layer by layer, on every DPU that it knows.

Run from tests/ as `python -m worker.dpu.compare_with_pyxir FIRST_SEED COUNT`.
"""

import importlib
import sys
from collections import Counter

import numpy as np
import pyxir
import pyxir.frontend.tvm
import tvm
from tvm import relay
from worker.dpu.random_networks import random_network

from partdiff.engines.relay.backends import DPUS
from partdiff.worker.dpu.decision import decide
from partdiff.worker.dpu.layers import PyxirError
from partdiff.worker.dpu.targets import find_target
from partdiff.worker.engines.relay.reader import RelayReader

TARGETS = [target for dpu in DPUS if (target := find_target(dpu, pyxir.__version__))]


def as_annotated(module):
    """What partition_for_vitis_ai shows to PyXIR."""
    layouts = {"nn.conv2d": ["NHWC", "default"], "nn.upsampling": ["NHWC"]}
    convert = relay.transform.ConvertLayout({**layouts, "image.resize2d": ["NHWC"]})
    passes = [convert, relay.transform.FoldConstant(), relay.transform.InferType()]
    with tvm.transform.PassContext(opt_level=3):
        return tvm.transform.Sequential(passes)(module)


def real_answers(module, reading):
    """For each DPU, the nodes kept and the nodes dropped, or the kind of exception."""
    try:
        layers = pyxir.frontend.tvm.from_relay(module, {})
    except Exception as error:
        return [type(error)] * len(TARGETS)
    answers, checked, known = [], {}, {}
    for target in TARGETS:
        try:
            if target.family not in checked:
                checked[target.family] = _checked_by_family(layers.copy(), target.family)
            graph = checked[target.family]
            supported = tuple(target.dpu in layer.targets for layer in graph.get_layers())
            if supported not in known:
                known[supported] = _partitioned(graph, target.dpu, reading)
            answers.append(known[supported])
        except Exception as error:
            answers.append(type(error))
    return answers


def _partitioned(graph, dpu, reading):
    nodes = {hash(site.expr): node for node, site in enumerate(reading.sites)}
    kept, dropped = set(), set()
    for layer in pyxir.base.xgraph_partitioner.partition(graph.copy(), [dpu]).get_layers():
        if dpu in layer.targets or layer.target == dpu:
            ids = np.array(layer.attrs["relay_id"]).flatten()
            (kept if layer.target == dpu else dropped).update(map(nodes.get, ids))
    calls = {node.id for node in reading.graph.nodes if node.op != "transpose"}
    return kept - {None}, dropped & calls


def _checked_by_family(layers, family):
    """A pipeline loads one family of targets, and all of those check each layer."""
    importlib.import_module(f"pyxir.contrib.target.{family}")
    for target in list(pyxir.TargetRegistry().get_targets()):
        if target.name.partition("-")[0] == family:
            target.annotate_supported_ops(layers)
    return layers


def modelled_answer(graph, target):
    try:
        decision = decide(graph, target)
    except PyxirError as error:
        return error.kind
    return decision.kept, {n for n, said in decision.verdicts.items() if said.outcome == "accepted"}


def compare(seeds):
    tally = Counter()
    for seed in seeds:
        try:
            module = as_annotated(random_network(seed))
        except tvm.TVMError:
            tally["refused by TVM"] += 1
            continue
        reading = RelayReader({}, {}).read(module)
        answers = real_answers(module, reading)
        modelled = [modelled_answer(reading.graph, target) for target in TARGETS]
        tally["networks"] += 1
        tally["raising"] += isinstance(answers[0], type)
        wrong = [row for row in zip(TARGETS, answers, modelled, strict=True) if row[1] != row[2]]
        tally["disagreeing"] += bool(wrong)
        for target, real, model in wrong[:1]:
            print(f"seed {seed}, {target.dpu}: PyXIR {real}, model {model}", flush=True)
    return tally


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    result = compare(range(first, first + count))
    print(f"PyXIR {pyxir.__version__}, {len(TARGETS)} DPUs: {dict(result)}")
    sys.exit(result["disagreeing"] > 0)
