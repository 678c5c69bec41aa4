"""Finds fragments that return their input."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from itertools import islice
from typing import Dict, Iterator, List, Set

import numpy as np

from partdiff.snapshot import INPUT, ops
from partdiff.snapshot.fragments import Fragment, FragmentPair, Port
from partdiff.worker.numerics import seeds
from partdiff.worker.numerics.agreement import Leeway, agreement, sample_of
from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.pairs.checker import Checker
from partdiff.worker.numerics.pairs.standard import Standard
from partdiff.worker.numerics.program import NotRunnableError, Program

_MOST_NODES = 12
_MOST_PRODUCERS = 3
_SHAPE_CONVERSIONS = ("relax.shape_to_tensor", "relax.tensor_to_shape")
"""They keep the numbers, but neither a shape nor a tensor can stand in for the other."""
_REMOVAL = Standard(exact=True, overflow=(False, True))
"""The side without the fragment is the left."""
_GLANCE = Leeway(noise=np.inf, most_noise=0.01, overflow=True, steps=1)


def find(program: Program, around: Set[int]) -> List[Fragment]:
    candidates = [
        fragment
        for end in _ends(program, around - program.static)
        for fragment in _single_entry(program, end, around)
        if around.intersection(fragment.nodes)
        and program.type(fragment.inputs[0]) == program.type(end)
        and not any(program.graph.nodes[node].op in _SHAPE_CONVERSIONS for node in fragment.nodes)
    ]
    contexts = {each.inputs[0]: _contexts(program, each.inputs[0]) for each in candidates}
    samples = _samples(program, [*candidates, *(each[-1] for each in contexts.values())])
    checker = Checker(program, program, _REMOVAL)
    found: List[Fragment] = []
    taken: Set[int] = set()
    for fragment in sorted(candidates, key=lambda each: (len(each.nodes), each.output.node)):
        before, after = samples.get(fragment.inputs[0]), samples.get(fragment.output)
        if before is None or after is None or taken.intersection(fragment.nodes):
            continue
        if before.shape != after.shape or not agreement(before, after, _GLANCE).holds:
            continue
        if _is_identity(checker, fragment, contexts[fragment.inputs[0]]):
            found.append(fragment)
            taken.update(fragment.nodes)
    return sorted(found, key=lambda each: each.output.node)


def _is_identity(checker: Checker, fragment: Fragment, contexts: List[Fragment]) -> bool:
    alone, *in_context = (_after(context, fragment) for context in contexts)
    if checker.test(alone).status == "equal":
        return True
    if checker.differs_subtly(alone):
        return False
    return any(checker.test(pair).status == "equal" for pair in in_context)


def _ends(program: Program, around: Set[int]) -> List[Port]:
    nodes = frontier = around
    for _ in range(_MOST_NODES // 2):
        readers = (
            n for node in frontier for port in _ports(program, node) for n in program.readers(port)
        )
        frontier = {node.id for node in readers if not ops.is_layer(node)} - nodes
        nodes = nodes | frontier
    return [port for node in sorted(nodes) for port in _ports(program, node)]


def _ports(program: Program, node: int) -> List[Port]:
    ports = (Port(node, index) for index in range(len(program.graph.nodes[node].outputs)))
    return list(filter(program.is_read, ports))


def _single_entry(program: Program, end: Port, layers: Set[int]) -> Iterator[Fragment]:
    """Ever larger fragments that compute `end` from one tensor, with at most one of `layers`."""
    nodes: List[int] = []
    inputs = {end}
    while len(nodes) < _MOST_NODES:
        node = program.graph.nodes[max(port.node for port in inputs)]
        if node.op == INPUT or (ops.is_layer(node) and node.id not in layers):
            return
        layers = set() if ops.is_layer(node) else layers
        nodes.insert(0, node.id)
        inputs = {port for port in inputs if port.node != node.id}.union(program.reads(node))
        if len(inputs) == 1 and _can_be_seeded(program, *inputs):
            yield Fragment(tuple(inputs), end, tuple(nodes))


def _can_be_seeded(program: Program, port: Port) -> bool:
    kind = program.type(port)
    return bool(kind.dtype) and None not in kind.shape[1:]


def _contexts(program: Program, port: Port) -> List[Fragment]:
    """Nothing, and then the producers: a ReLU changes nothing after another."""
    return [Fragment((port,), port), *islice(_single_entry(program, port, set()), _MOST_PRODUCERS)]


def _after(context: Fragment, fragment: Fragment) -> FragmentPair:
    longer = replace(context, output=fragment.output, nodes=context.nodes + fragment.nodes)
    return FragmentPair(context, longer, input_axes=((),))


def _samples(program: Program, fragments: List[Fragment]) -> Dict[Port, Array]:
    """A few elements of each tensor, from one run of all the fragments. That rules most out."""
    nodes = [program.graph.nodes[n] for n in sorted({n for each in fragments for n in each.nodes})]
    last_reader = {port: node.id for node in nodes for port in program.reads(node)}
    values: Dict[Port, Array] = {}
    samples: Dict[Port, Array] = {}

    def keep(port: Port, array: Array) -> None:
        samples[port] = sample_of(array)
        if port in last_reader:
            values[port] = array

    for node in nodes:
        for port in program.reads(node):
            if port not in values and _can_be_seeded(program, port):
                keep(port, seeds.seeded(program.type(port), seeds.Draw(), port.node, nodes))
        with contextlib.suppress(NotRunnableError, KeyError):  # its readers get seeded inputs
            for index, result in enumerate(program.evaluate(node, program.operands(node, values))):
                keep(Port(node.id, index), result)
        for port in program.reads(node):
            if last_reader[port] == node.id:
                values.pop(port, None)
    return samples
