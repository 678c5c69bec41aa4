"""Finds the steps that bring a refused operator within all of a backend's limits.

One limit may hide the next, and a rewrite may need an operator that the backend lacks. So each
refused operator is put into a module of its own. Steps are run on that, with arguments from the
refusals, until the backend's own checks take all that is left. Only then are they suggested.
"""

from __future__ import annotations

import json
from typing import Dict, Hashable, List, NamedTuple, Optional, Set, Tuple

import numpy as np
import tvm
from tvm import relay

from partdiff.engines.relay.rewrites import limits
from partdiff.rewrites.rewrite import Obstacle
from partdiff.snapshot import Aspect, Graph, Node, Operand, Step, ops
from partdiff.worker.engines.relay.observer import Checks
from partdiff.worker.engines.relay.reader import RelayReader
from partdiff.worker.engines.relay.timeline import shallow_copy
from partdiff.worker.pipeline.call_sites import GraphReading
from partdiff.worker.pipeline.prepare import prepared
from partdiff.worker.process.failures import describe
from partdiff.worker.process.journal import Journal

Plan = Dict[str, Step]
"""Steps by their slots."""

_MOST_TRIES = 60
_MOST_WEIGHTS = 2**30
"""For one operator, over all its tries."""
_NO_LIMIT = "1.."
_ORDER = [rewrite.name for rewrite in limits.IN_ORDER]


def suggest_steps(reading: GraphReading, checks: Checks, journal: Journal) -> None:
    """Adds to the remedies of each operator on the host for which steps are found."""
    graph = reading.graph
    alike: Dict[Hashable, List[Node]] = {}
    for node in graph.nodes:
        if node.region is None and node.attempts and _is_worth_trying(graph, node):
            above = _flattened(graph, node)
            form = node.op, json.dumps(node.attrs), above, *(each.type for each in node.inputs)
            alike.setdefault(form, []).append(node)
    # A fix holds one step for each slot, so later operators have to go along with earlier ones.
    agreed: Plan = {}
    slots: List[Tuple[Node, List[str]]] = []
    for nodes in alike.values():
        try:
            plan = _PlanSearch(_alone(reading, nodes[0]), checks, agreed).shortest()
        except Exception as error:  # the pipeline's own result stands, whatever goes wrong here
            journal.caveat(f"Rewrites of {nodes[0].label} were not tried ({describe(error)[0]}).")
            continue
        agreed.update(plan)
        slots += [(node, list(plan)) for node in nodes]
    for node, needed in slots:
        first = node.attempts[0]
        first.remedies = list(dict.fromkeys([*first.remedies, *(agreed[slot] for slot in needed)]))


class _Judged(NamedTuple):
    form: Hashable
    """Equal for two plans that give the same operators."""
    obstacles: List[Obstacle]


class _PlanSearch:
    """A depth-first search for one operator. Each step answers the first refusal that is left."""

    def __init__(self, module: tvm.IRModule, checks: Checks, agreed: Plan) -> None:
        self._module, self._checks, self._agreed = module, checks, agreed
        self._seen: Set[Hashable] = set()
        self._judged: Dict[Tuple[str, ...], _Judged] = {}
        weights = sum(each.type.elements for each in self._read(module).graph.nodes[-1].inputs[1:])
        self._most_tries = min(_MOST_TRIES, max(4, _MOST_WEIGHTS // max(weights, 1)))

    def shortest(self) -> Plan:
        """Empty if none is found, and if the operator alone is not refused."""
        plan = self._completed({}) or {}
        for slot in list(plan) if len(plan) > 1 else ():
            shorter = {each: step for each, step in plan.items() if each != slot}
            if not self._judge(shorter).obstacles:
                plan = shorter
        return plan

    def _completed(self, plan: Plan) -> Optional[Plan]:
        form, obstacles = self._judge(plan)
        if not obstacles:
            return plan
        if form in self._seen or not all(map(_answers, obstacles)):
            return None
        self._seen.add(form)
        for step in _answers(obstacles[0]):
            if len(self._judged) >= self._most_tries:
                break
            step = _combined(step, plan.get(step.slot), replaces=True)
            step = _combined(step, self._agreed.get(step.slot), replaces=False)
            if found := self._completed({**plan, step.slot: step}):
                return found
        return None

    def _judge(self, plan: Plan) -> _Judged:
        in_order = sorted(plan.values(), key=lambda step: (_ORDER.index(step.name), step))
        steps = tuple(step.written for step in in_order)
        if steps not in self._judged:
            reading = self._read(prepared("relay", steps, shallow_copy(self._module), {}))
            graph, pads = reading.graph, any(step.name == "pad-channels" for step in in_order)
            obstacles = [
                Obstacle(graph, graph.nodes[node], verdict)
                for node, verdicts in sorted(self._checks(reading).items())
                for verdict in verdicts
                # The pipeline, or another step, converts the layout of what is made here.
                if verdict.aspect not in (Aspect.LAYOUT, Aspect.KERNEL_LAYOUT)
                if not _is_at_the_border(graph, graph.nodes[node], pads)
            ]
            form = tuple((node.op, json.dumps(node.attrs), node.type) for node in graph.nodes)
            self._judged[steps] = _Judged(form, obstacles)
        return self._judged[steps]

    @staticmethod
    def _read(module: tvm.IRModule) -> GraphReading:
        return RelayReader({}, {}).read(module)


def _answers(obstacle: Obstacle) -> List[Step]:
    return [
        rewrite.step(argument)
        for rewrite in limits.BY_PREFERENCE
        if rewrite.within_limits
        for argument in rewrite.within_limits(obstacle)
    ]


def _combined(step: Step, earlier: Optional[Step], replaces: bool) -> Step:
    """One step with the limits of both. Where they disagree, `replaces` says whose counts."""
    if earlier is None:
        return step
    first, second = (step, earlier) if replaces else (earlier, step)
    pairs = zip(first.argument.split(","), second.argument.split(","))
    return Step(step.name, ",".join(b if a == _NO_LIMIT else a for a, b in pairs))


def _is_at_the_border(graph: Graph, node: Node, pads_channels: bool) -> bool:
    """Whether it only adapts the operator to its neighbours, which may well take that over.

    If they cannot, the host is left with a reshape or a copy where it had a whole layer.
    """
    is_first = not any(graph.nodes[producer].inputs for producer in node.producers)
    is_last = node is graph.nodes[-1]
    if ops.family(node) == "reshape":
        return is_first or is_last
    if not pads_channels or node.op != ("nn.pad" if is_first else "strided_slice"):
        return False
    layer = next(filter(ops.is_layer, graph.nodes))
    sizes = zip(node.inputs[0].type.shape, node.type.shape)
    changed = [axis for axis, (old, new) in enumerate(sizes) if old != new]
    return (is_first or is_last) and changed == [ops.channel_axis(layer, len(node.type.shape))]


def _is_worth_trying(graph: Graph, node: Node) -> bool:
    if any(verdict.outcome == "accepted" for verdict in node.attempts) or not node.inputs:
        return False
    data, *others = node.inputs
    if "float" not in data.type.dtype or not all(data.type.shape) or _is_constant(graph, data):
        return False
    if not all(_is_constant(graph, operand) for operand in others):
        return False
    verdicts = [*node.attempts, *node.further]
    return any(_answers(Obstacle(graph, node, verdict)) for verdict in verdicts)


def _is_constant(graph: Graph, operand: Operand, reach: int = 6) -> bool:
    """Quantised weights do not count, since no rewrite here keeps them quantised."""
    if operand.node is None:
        return True
    node = graph.nodes[operand.node]
    if not reach or not node.inputs or ops.is_quantized(node):
        return False
    return all(_is_constant(graph, each, reach - 1) for each in node.inputs)


def _flattened(graph: Graph, node: Node) -> Optional[Operand]:
    """The image of which a dense layer reads all elements, since a convolution could read that."""
    data = node.inputs[0]
    while data.node is not None and ops.family(graph.nodes[data.node]) == "reshape":
        data = graph.nodes[data.node].inputs[0]
    is_image = len(data.type.shape) == 4 and all(data.type.shape)
    return Operand(data.type) if is_image and ops.family(node) == "matmul" else None


def _alone(reading: GraphReading, node: Node) -> tvm.IRModule:
    """A module with nothing but this operator, in which every weight is 1."""
    source = (_flattened(reading.graph, node) or node.inputs[0]).type
    data = variable = relay.var("data", shape=source.shape, dtype=source.dtype)
    if source != node.inputs[0].type:
        data = relay.reshape(variable, node.inputs[0].type.shape)
    others = [
        relay.const(np.ones([size or 1 for size in each.type.shape], each.type.dtype))
        for each in node.inputs[1:]
    ]
    call = reading.sites[node.id].expr
    function = relay.Function([variable], relay.Call(call.op, [data, *others], call.attrs))
    return relay.transform.InferType()(tvm.IRModule.from_expr(function))
