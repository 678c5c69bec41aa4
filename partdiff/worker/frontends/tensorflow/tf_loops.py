"""Unrolls the loops of recurrent layers, as TVM itself does for those of other formats."""

from __future__ import annotations

import copy
import dataclasses
from typing import Any, Dict, List, NamedTuple, Optional

import numpy as np

from partdiff.worker.frontends import size_arithmetic as arithmetic
from partdiff.worker.frontends.dataflow import is_layer, needed
from partdiff.worker.frontends.faults import TURNS, Faults, refuses
from partdiff.worker.frontends.names import unused
from partdiff.worker.frontends.source import Source
from partdiff.worker.frontends.tensorflow import tensorflow_modules
from partdiff.worker.frontends.tensorflow import tf_control_flow as flow
from partdiff.worker.frontends.tensorflow import tf_graphs as tools
from partdiff.worker.frontends.tensorflow.tf_functions import CALLS, inline_calls
from partdiff.worker.frontends.tensorflow.tf_saved_model import read_constants
from partdiff.worker.frontends.tensorflow.tf_types import Types

_FAULT = refuses("has no converter for TensorFlow 2's loops and tensor lists", "unroll the loop")
_COUNTERS = (tools.INT32, tools.INT64, tools.BOOL)


class _Body(NamedTuple):
    """One turn of a loop, as plain nodes of the graph."""

    following: Dict[str, str]
    """For each variable, an Identity of its first value, the tensor that is its next."""
    condition: str
    exits: Dict[str, str]
    """The variable whose last value each of these tensors is."""


def unroll_loops(source: Source, path: str, faults: Faults) -> bool:
    """Those that hold layers and whose turns can be counted. Say whether there was one."""
    nodes = tools.by_name(source.model)
    lowered = any(node.op.startswith("TensorList") for node in nodes.values())
    found = False
    for name, node in nodes.items():
        if node.op in flow.WHILES or (lowered and node.op == "LoopCond"):
            unrolled = dataclasses.replace(source, model=copy.deepcopy(source.model))
            if _Unroller(unrolled, path).unroll(name):
                faults.add(_FAULT, source.renamed.get(name, name), node.op)
                source.model, source.outputs, found = unrolled.model, unrolled.outputs, True
    return found


class _Unroller:
    def __init__(self, source: Source, path: str) -> None:
        self._source, self._graph, self._path = source, source.model, path
        self._nodes = tools.by_name(self._graph)
        self._values: Dict[str, Any] = {}

    def unroll(self, name: str) -> bool:
        if name not in self._nodes:
            return False
        self._types = Types(self._source)
        head = self._nodes[name]
        body = self._from_frame(head) if head.op == "LoopCond" else self._from_functions(head)
        nodes = self._nodes = tools.by_name(self._graph)
        carried = [v for v, then in body.following.items() if not self._passes_on(v, then)]
        ends = [tools.split(t)[0] for t in (body.condition, *body.following.values())]
        varying, steps = tools.reach(carried, tools.consumers(nodes)), tools.steps(nodes)
        before = [steps[index].name for index in needed(self._path, steps, ends, carried)]
        inner = [nodes[each] for each in before if each in varying]
        nested = any(node.op in (*flow.HEADS, "Enter", "Switch") for node in inner)
        if nested or not any(is_layer(node.op) for node in inner):
            return False
        self._source.ops.update((n, nodes[n].op) for n in before if n not in self._source.ops)
        state = {variable: nodes[variable].input[0] for variable in carried}
        for turn in range(TURNS + 1):
            tensors = self._copy(inner, state, turn)
            going = self._value(tensors.get(body.condition, body.condition))
            if going is None or (going and turn == TURNS):
                return False
            if not going:
                break
            state = {v: tensors.get(body.following[v], body.following[v]) for v in carried}
        moved = {tensor: state.get(v, v) for tensor, v in body.exits.items()}
        tools.rewire(self._graph.node, moved)
        outputs = self._source.outputs = [moved.get(t, t) for t in self._source.outputs]
        read_constants(self._graph)
        self._nodes = flow.prune(self._graph, outputs, self._path)
        self._open_lists()
        left = flow.prune(self._graph, outputs, self._path).values()
        return not any(node.op in flow.OPS and "/turn_" in node.name for node in left)

    def _add(self, stem: str) -> Any:
        node = self._graph.node.add(name=unused(stem, self._nodes).replace("#", "_"))
        self._nodes[node.name] = node
        return node

    def _from_functions(self, head: Any) -> _Body:
        variables = [
            tools.become(
                self._add(f"{head.name}/variable_{at}"), "Identity", [tensor], T=dtype
            ).name
            for at, (tensor, dtype) in enumerate(zip(head.input, head.attr["T"].list.type))
        ]
        calls = {part: self._add(f"{head.name}/{part}") for part in ("cond", "body")}
        for part, call in calls.items():
            tools.become(call, CALLS[0], variables).attr["f"].CopyFrom(head.attr[part])
        moved = inline_calls(self._graph, self._path)
        results = [tools.join(calls["body"].name, at) for at in range(len(variables))]
        following = {v: moved.get(result, result) for v, result in zip(variables, results)}
        exits = {tools.join(head.name, at): variable for at, variable in enumerate(variables)}
        return _Body(following, calls["cond"].name, exits)

    def _from_frame(self, head: Any) -> _Body:
        nodes, readers = self._nodes, tools.consumers(self._nodes)
        exits: Dict[str, str] = {}
        following, frames = {}, set()
        for switch in (nodes[name] for name in readers[head.name] if nodes[name].op == "Switch"):
            merge = nodes[tools.producers(switch)[0]]
            first, later = sorted(
                map(nodes.__getitem__, tools.producers(merge)), key=lambda n: n.op
            )
            frames.add(first.attr["frame_name"].s)
            following[merge.name] = later.input[0]
            exits.update((n, merge.name) for n in readers[switch.name] if nodes[n].op == "Exit")
            tools.become_identity(merge, first.name)
            tools.become_identity(switch, merge.name)
            tools.rewire(
                map(nodes.__getitem__, readers[switch.name]), {f"{switch.name}:1": switch.name}
            )
        for node in nodes.values():
            if node.op == "Enter" and node.attr["frame_name"].s in frames:
                tools.become_identity(node, node.input[0])
        return _Body(following, head.input[0], exits)

    def _passes_on(self, variable: str, tensor: str) -> bool:
        while tensor != variable and tensor in self._nodes and self._nodes[tensor].op == "Identity":
            tensor = self._nodes[tensor].input[0]
        return tensor == variable

    def _copy(self, inner: List[Any], state: Dict[str, str], turn: int) -> Dict[str, str]:
        """Return what each first result of the body is in this turn."""
        names, renamed = dict(state), self._source.renamed
        for node in inner:
            made = self._add(f"{node.name}/turn_{turn}")
            names[node.name], renamed[made.name] = made.name, renamed.get(node.name, node.name)
            made.op = node.op
            for key in node.attr:
                made.attr[key].CopyFrom(node.attr[key])
            for name, at in map(tools.split, tools.data_inputs(node)):
                made.input.append(tools.join(names.get(name, name), at))
            value = self._value(made.name) if made.op != "Unpack" else None
            if value is not None and not np.isnan(value).any():
                tools.become_constant(made, value, tools.dtype_of(made))
        return names

    def _value(self, tensor: str) -> Optional[Any]:
        """Of whole numbers and truth values only."""
        if tensor not in self._values:
            name, position = tools.split(tensor)
            node, value = self._nodes[name], None
            dtype = tools.dtype_of(node, position)
            if node.op == "Shape":
                shape = self._types.of(node.input[0])[0]
                value = None if shape is None else arithmetic.as_value(shape)
            elif dtype in _COUNTERS and node.op == "Const":
                value = arithmetic.as_value(
                    tensorflow_modules.full().make_ndarray(node.attr["value"].tensor)
                )
            elif dtype in _COUNTERS and arithmetic.knows(node.op):
                operands = [self._value(each) for each in tools.data_inputs(node)]
                options = {key: node.attr[key].i or node.attr[key].b for key in node.attr}
                value = arithmetic.evaluate(
                    node.op, operands, options, tools.NUMBERS[dtype], position
                )
            self._values[tensor] = value
        return self._values[tensor]

    def _open_lists(self) -> None:
        """Have the nodes that read a tensor list read the tensors that were put in it."""
        lists: Dict[str, List[str]] = {}
        for name, node in list(self._nodes.items()):
            items = lists.get(node.input[0]) if node.input else None
            counts = node.op in ("TensorListReserve", "TensorListSetItem", "TensorListGetItem")
            value = self._value(node.input[1]) if counts else None
            number = -1 if value is None or np.isnan(value) else int(value)
            dtype = node.attr["element_dtype"].type if "element_dtype" in node.attr else 0
            if node.op == "TensorListReserve" and 0 <= number <= TURNS:
                lists[name] = [""] * number
            elif node.op == "TensorListFromTensor":
                count = (self._types.of(node.input[0])[0] or [0])[0] or 0
                parts = tools.become(self._add(f"{name}/items"), "Unpack", node.input[:1], T=dtype)
                parts.attr["num"].i, parts.attr["axis"].i = count, 0
                own = self._source.renamed[parts.name] = self._source.renamed.get(name, name)
                self._source.shapes.pop(own, None)  # a list is a scalar to TensorFlow
                lists[name] = [tools.join(parts.name, at) for at in range(count)]
            elif not items:
                continue
            elif node.op == "Identity":
                lists[name] = items
            elif node.op == "TensorListSetItem" and 0 <= number < len(items):
                lists[name] = [*items[:number], node.input[2], *items[number + 1 :]]
            elif node.op == "TensorListGetItem" and 0 <= number < len(items) and items[number]:
                tools.become_identity(node, items[number], dtype)
            elif node.op == "TensorListStack" and all(items):
                tools.become(node, "Pack", items, T=dtype)
                node.attr["N"].i, node.attr["axis"].i = len(items), 0
