"""Edits an ONNX graph so that it spells what a rewritten module does.

Each of the user's nodes became a few calls. Where the rewritten module still has those calls, the
node stays, and only its inputs are rewired. All other calls are written as new nodes.
"""

from __future__ import annotations

from typing import Any, Callable, Dict, Iterable, List, Optional, Sequence, Set, Tuple

import onnx_ir as ir

from partdiff.worker.model_files.names import unused
from partdiff.worker.writing.onnx_builder import Builder
from partdiff.worker.writing.onnx_operators import spell
from partdiff.worker.writing.values import CONSTANT, Value, upstream

Binding = Dict[str, Value]
"""For the key of each tensor that a node read, the value that it is to read."""


class Edit(Builder):
    def __init__(self, model: Any, imported: Dict[str, Value], open_batch: bool) -> None:
        """`imported` is what TVM made of each tensor, by the tensor's name."""
        super().__init__(model.opset_imports.get("", 1), open_batch)
        self._graph, self._imported = model.graph, imported
        self._tensors = ir.convenience.create_value_mapping(self._graph)
        self._order = {node: index for index, node in enumerate(self._graph)}
        self._read = {node: list(node.inputs) for node in self._graph}
        self._same: Dict[str, Any] = {}
        self._makers: Dict[str, List[Any]] = {}
        for name, value in imported.items():
            tensor = self._tensors[name]
            self._same.setdefault(value.key, tensor)
            if tensor.producer() is not None and value.key not in self._ends(tensor.producer()):
                self._makers.setdefault(value.signature, []).append(tensor)
        self._written: Dict[str, Any] = {}
        self._rewired: Dict[Any, Tuple[str, ...]] = {}
        self._kept: Set[Any] = set()
        self._wishes: Dict[Any, List[str]] = {}

    def replace(self, names: Sequence[str], values: Sequence[Value]) -> None:
        """Have the tensors of these names hold these values."""
        unchanged = [self._same[key] for key in upstream(values) if key in self._same]
        self._kept = _producers(unchanged, self._is_folded)
        results = [self.tensor(value) for value in values]
        for node in sorted(
            {*self._rewired, *self._kept} & set(self._order), key=self._order.__getitem__
        ):
            self._bake_stale_sizes(node)
        for name, value, result in zip(names, values, results):
            if value.key != self._imported[name].key:
                self._take_over(self._tensors[name], result)
        live = _producers(self._graph.outputs)
        self._graph.extend(node for node in self.nodes if node in live)
        self._graph.remove([node for node in self._graph if node not in live])
        self._graph.sort()
        self._tidy()

    def tensor(self, value: Value) -> Any:
        if value.key not in self._written:
            if value.op == CONSTANT:
                same = self._same.get(value.key)
                stored = same is not None and same.is_initializer()
                result = same if stored else self.constant(value.array)
            else:
                result = self._same.get(value.key) or self._reuse(value) or self._new(value)
            self._written[value.key] = result
        return self._written[value.key]

    def _value(self, tensor: Any) -> Value:
        return self._imported[tensor.name]

    def _is_folded(self, tensor: Any) -> bool:
        return tensor.name in self._imported and self._value(tensor).op == CONSTANT

    def _ends(self, node: Any) -> Set[str]:
        known = (self._imported.get(tensor.name) for tensor in self._read[node] if tensor)
        return {value.key for value in known if value and value.op != CONSTANT}

    def _new(self, value: Value) -> Any:
        result = spell(self, value)
        self._wishes.setdefault(result.producer(), value.names)
        return result

    def _reuse(self, value: Value) -> Optional[Any]:
        """The result of the user's node that fits the most calls."""
        fits = []
        for tensor in self._makers.get(value.signature, ()):
            binding: Binding = {}
            ends = self._ends(tensor.producer())
            if _match(self._value(tensor), value, ends, binding) and ends <= set(binding):
                fits.append((len(binding) - len(ends), tensor, binding, ends))
        if not fits:
            return None
        most = max(fit[0] for fit in fits)
        choices = [
            (tensor, self._inputs(tensor.producer(), binding, ends))
            for size, tensor, binding, ends in fits
            if size == most
        ]
        tensor, inputs = min(choices, key=lambda choice: self._distance(value, *choice))
        node = tensor.producer()
        if not self._is_free(node, inputs):
            twin = ir.Node(
                node.domain,
                node.op_type,
                inputs,
                node.attributes.values(),
                num_outputs=len(node.outputs),
            )
            self.nodes.append(twin)
            return twin.outputs[tensor.index()]
        self._rewired[node] = inputs
        for position, each in enumerate(inputs):
            node.replace_input_with(position, each)
        return tensor

    def _inputs(self, node: Any, binding: Binding, ends: Set[str]) -> Tuple[Any, ...]:
        keys = [t and t.name in self._imported and self._value(t).key for t in self._read[node]]
        return tuple(
            self.tensor(binding[key]) if key in ends and binding[key].key != key else tensor
            for tensor, key in zip(self._read[node], keys)
        )

    def _is_free(self, node: Any, inputs: Tuple[Any, ...]) -> bool:
        return node not in self._kept and self._rewired.get(node, inputs) == inputs

    def _distance(self, value: Value, tensor: Any, inputs: Tuple[Any, ...]) -> Tuple[Any, ...]:
        """Alike nodes, such as two ReLUs, all fit. The right one is nearest its old place."""
        node = tensor.producer()
        moved = sum(old is not new for old, new in zip(self._read[node], inputs))
        return (
            not self._is_free(node, inputs),
            node.name not in value.names,
            moved,
            self._order[node],
        )

    def _bake_stale_sizes(self, node: Any) -> None:
        """TVM folded the shape of a tensor that is now gone, and must not be kept for that."""
        for position, tensor in enumerate(node.inputs):
            if tensor and self._is_folded(tensor) and self._is_stale(tensor):
                node.replace_input_with(position, self.constant(self._value(tensor).array))

    def _is_stale(self, tensor: Any) -> bool:
        node = tensor.producer()
        if node is None or node in self._kept or node in self._rewired:
            return False
        computed = tensor.name in self._imported and not self._is_folded(tensor)
        return computed or any(self._is_stale(each) for each in node.inputs if each)

    def _take_over(self, old: Any, new: Any) -> None:
        """The model's outputs keep their names, declared types and metadata."""
        if new is old:
            return
        if new.producer() is None or new.is_graph_output():
            new = self.node("Identity", new)
        before = _producers([new])
        for user, position in old.uses():
            if user not in before:
                user.replace_input_with(position, new)
        for position, output in enumerate(self._graph.outputs):
            if output is old:
                self._graph.outputs[position] = new
        name = old.name
        old.name = unused(name, self._tensors)
        new.name, new.type, new.shape, new.doc_string = name, old.type, old.shape, old.doc_string
        new.metadata_props.update(old.metadata_props)

    def _tidy(self) -> None:
        """Name what is new, and drop the weights that nothing reads."""
        nodes = list(ir.traversal.RecursiveGraphIterator(self._graph))
        read = {tensor for node in nodes for tensor in node.inputs}
        read.update(self._graph.outputs, self._graph.inputs)
        for name, weight in list(self._graph.initializers.items()):
            if weight not in read:
                del self._graph.initializers[name]
        new = [node for node in nodes if node in self.nodes]
        taken = {*self._tensors, *(node.name for node in nodes if node not in new)}
        present = {node.name for node in nodes if node not in new}
        for node in new:
            wished = [name for name in self._wishes.get(node, ()) if name not in present]
            node.name = wished[0] if wished else _fresh(f"partdiff/{node.op_type}", taken)
            present.add(node.name)
            taken.add(node.name)
            for tensor in node.outputs:
                if tensor.type is None:
                    tensor.name = _fresh(f"{node.name}/output", taken)
        for weight in (each for each in self.constants if each in read):
            weight.name = weight.const_value.name = _fresh("partdiff/constant", taken)
            self._graph.register_initializer(weight)


def _fresh(name: str, taken: Set[str]) -> str:
    number = 0
    while f"{name}_{number}" in taken:
        number += 1
    taken.add(f"{name}_{number}")
    return f"{name}_{number}"


def _match(old: Value, new: Value, ends: Set[str], binding: Binding) -> bool:
    """Whether `new` is computed as `old` was, from other values at the `ends`."""
    if old.key in binding:
        return binding[old.key].key == new.key
    if old.key in ends:
        fits = old.type == new.type
    elif not old.operands or old.op == "control_flow":
        fits = old.key == new.key
    else:
        fits = old.signature == new.signature and old.type == new.type
        fits = fits and all(
            _match(*pair, ends, binding) for pair in zip(old.operands, new.operands)
        )
    binding[old.key] = new
    return fits


def _producers(tensors: Iterable[Any], stop: Callable[[Any], bool] = lambda _: False) -> Set[Any]:
    found: Set[Any] = set()
    pending = list(tensors)
    while pending:
        tensor = pending.pop()
        node = None if tensor is None or stop(tensor) else tensor.producer()
        if node is not None and node not in found:
            found.add(node)
            pending += node.inputs
            for attribute in node.attributes.values():
                if attribute.type == ir.AttributeType.GRAPH:
                    pending += [t for inner in attribute.value for t in inner.outputs]
    return found
