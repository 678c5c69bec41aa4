"""Edits an ONNX graph so that it spells what a rewritten TVM module does.

Each of the user's nodes became a few calls. Where the rewritten module still has those calls, the
node stays, and only its inputs are rewired. All other calls are written as new nodes.
"""

from __future__ import annotations

from typing import (
    AbstractSet,
    Callable,
    Dict,
    Iterable,
    Iterator,
    List,
    Mapping,
    NamedTuple,
    Optional,
    Set,
    Tuple,
)

import onnx_ir as ir

from partdiff.snapshot import parts
from partdiff.worker.emit.onnx.builder import ValueWriter
from partdiff.worker.emit.onnx.extents import Extents, TensorExtents
from partdiff.worker.emit.onnx.operators import spell
from partdiff.worker.emit.values import CONSTANT, Value, constant, upstream
from partdiff.worker.frontends.names import unused
from partdiff.worker.frontends.onnx.onnx_nodes import standard_opset

Binding = Dict[str, Value]
"""For the key of each tensor that a node read, the value that it is to read."""
Inputs = Tuple[Optional[ir.Value], ...]


class _NodeFit(NamedTuple):
    """A result of one of the user's nodes, which computes a value if its inputs are rebound."""

    node: ir.Node
    result: ir.Value
    binding: Binding
    calls: int
    """How many of TVM's calls the node accounts for."""


class GraphEdit(ValueWriter):
    """Changes the model in place."""

    def __init__(
        self,
        model: ir.Model,
        imported: Mapping[str, Value],
        extents: TensorExtents,
        from_sizes: AbstractSet[str],
    ) -> None:
        """`imported` is what TVM made of each tensor, by the tensor's name.

        `from_sizes` names the tensors that follow open sizes, and that TVM took for constants.
        """
        super().__init__(standard_opset(model), extents)
        self._graph, self._from_sizes = model.graph, from_sizes
        self._tensors = ir.convenience.create_value_mapping(self._graph)
        self._order = {node: index for index, node in enumerate(self._graph)}
        self._original_inputs = {node: tuple(node.inputs) for node in self._graph}
        self._by_node_name = {node.name: node for node in self._graph}

        self._imported: Dict[ir.Value, Value] = {}
        for weight in self._graph.initializers.values():
            if weight.uses() and weight.const_value is not None:
                self._imported[weight] = constant(weight.const_value.numpy())
        self._imported.update((self._tensors[name], value) for name, value in imported.items())
        self._by_key: Dict[str, List[ir.Value]] = {}
        self._by_signature: Dict[str, List[ir.Value]] = {}
        for tensor, value in self._imported.items():
            self._by_key.setdefault(value.key, []).append(tensor)
            node = tensor.producer()
            if node is not None and value.key not in self._operand_keys(node):
                self._by_signature.setdefault(value.signature, []).append(tensor)

        self._written: Dict[str, ir.Value] = {}
        self._in_place_of: Dict[str, ir.Value] = {}
        self._kept: Set[ir.Node] = set()
        self._rewired: Dict[ir.Node, Inputs] = {}
        self._wished_names: Dict[Optional[ir.Node], List[str]] = {}

    def replace(self, outputs: Mapping[str, Value]) -> None:
        """Have the tensors of these names hold these values."""
        unchanged = [self._by_key[k][0] for k in upstream(outputs.values()) if k in self._by_key]
        self._kept = _producers(unchanged, self._is_folded)
        results = {}
        for name, value in outputs.items():
            old = self._in_place_of[value.key] = self._tensors[name]
            if old in self._imported and value.key != self._imported[old].key:
                results[old] = self.tensor(value)
        self._read_shapes_from_live_tensors([results.get(t, t) for t in self._graph.outputs])
        for node in [*self._order, *self.nodes]:
            if node in self._kept or node in self._rewired or node not in self._order:
                self._write_stale_sizes_as_numbers(node)
        for old, new in results.items():
            self._take_over(old, new)
        live = _producers(self._graph.outputs)
        self._graph.extend(node for node in self.nodes if node in live)
        self._graph.remove([node for node in self._graph if node not in live])
        self._graph.sort()
        self._drop_unread_weights()
        self._name_what_is_new()

    def tensor(self, value: Value) -> ir.Value:
        if value.key not in self._written:
            same = self._by_key.get(value.key, [])
            if value.op == CONSTANT:
                result = self._constant_for(value, same)
            elif same:
                result = same[0]
            else:
                # A part needs a node of its own, whose name says what it is a part of.
                reused = None if _part_name(value) else self._reuse(value)
                result = reused or self._new(value)
            self._written[value.key] = result
            self.extents.record_type(result, value.type.dtype)
        return self._written[value.key]

    def tensors_before(self, value: Value) -> Iterator[ir.Value]:
        yield from self._graph.inputs
        for key, earlier in upstream(value.operands).items():
            if earlier.op != CONSTANT and (key in self._written or key in self._by_key):
                yield self.tensor(earlier)

    def expected_extents(self, value: Value) -> Optional[Extents]:
        namesakes = [self._by_node_name.get(name) for name in value.names]
        candidates = [self._in_place_of.get(value.key)]
        candidates += [node.outputs[0] for node in namesakes if node is not None]
        for tensor in candidates:
            if tensor in self._imported and self._imported[tensor].type == value.type:
                return self.extents.of(tensor)
        return None

    def _constant_for(self, value: Value, same: List[ir.Value]) -> ir.Value:
        """`same` are the original's tensors that have this content at the sizes in use."""
        if same and same[0].is_initializer():
            return same[0]
        if same and all(tensor.name in self._from_sizes for tensor in same):
            return same[0]
        return self.constant(value.array)

    def _new(self, value: Value) -> ir.Value:
        result = spell(self, value)
        node, part = result.producer(), _part_name(value)
        if node is not None and node.op_type.startswith("Conv") and value.op == "nn.bias_add":
            part = _part_name(value.operands[0])  # the bias went into the convolution's node
        self._wished_names.setdefault(node, [part] if part else value.names)
        return result

    def _is_folded(self, tensor: ir.Value) -> bool:
        return tensor in self._imported and self._imported[tensor].op == CONSTANT

    def _operand_keys(self, node: ir.Node) -> Set[str]:
        """Of the values that one of the user's nodes read, other than constants."""
        read = [self._imported[t] for t in self._original_inputs[node] if t in self._imported]
        return {value.key for value in read if value.op != CONSTANT}

    # Keeping the user's nodes

    def _reuse(self, value: Value) -> Optional[ir.Value]:
        """The result of the user's node that accounts for the most calls, if any fits."""
        fits = list(self._fits(value))
        if not fits:
            return None
        most = max(fit.calls for fit in fits)
        choices = [(fit, self._rebound_inputs(fit)) for fit in fits if fit.calls == most]
        fit, inputs = min(choices, key=lambda choice: self._distance(value, *choice))
        node = fit.node
        if not self._is_free(node, inputs):
            attributes = node.attributes.values()
            copy = ir.Node(
                node.domain, node.op_type, inputs, attributes, num_outputs=len(node.outputs)
            )
            self.nodes.append(copy)
            return copy.outputs[node.outputs.index(fit.result)]
        self._rewired[node] = inputs
        for position, each in enumerate(inputs):
            node.replace_input_with(position, each)
        return fit.result

    def _fits(self, value: Value) -> Iterator[_NodeFit]:
        for tensor in self._by_signature.get(value.signature, ()):
            node = tensor.producer()
            assert node is not None
            binding: Binding = {}
            ends = self._operand_keys(node)
            if _match(self._imported[tensor], value, ends, binding) and ends <= set(binding):
                yield _NodeFit(node, tensor, binding, len(binding) - len(ends))

    def _rebound_inputs(self, fit: _NodeFit) -> Inputs:
        inputs = []
        for tensor in self._original_inputs[fit.node]:
            if tensor in self._imported and not self._is_folded(tensor):
                old = self._imported[tensor]
                new = fit.binding[old.key]
                if new.key != old.key:
                    self._in_place_of.setdefault(new.key, tensor)
                    tensor = self.tensor(new)
            inputs.append(tensor)
        return tuple(inputs)

    def _is_free(self, node: ir.Node, inputs: Inputs) -> bool:
        """Whether the node can be given these inputs, as nothing needs it with others."""
        return node not in self._kept and self._rewired.get(node, inputs) == inputs

    def _distance(self, value: Value, fit: _NodeFit, inputs: Inputs) -> Tuple[int, ...]:
        """Alike nodes, such as two ReLUs, all fit. The right one is nearest its old place."""
        node = fit.node
        moved = sum(old is not new for old, new in zip(self._original_inputs[node], inputs))
        is_taken = not self._is_free(node, inputs)
        return is_taken, node.name not in value.names, moved, self._order[node]

    # Arithmetic on sizes, which TVM has folded into constants

    def _read_shapes_from_live_tensors(self, outputs: List[ir.Value]) -> None:
        """Where a Shape node read a tensor that is now gone, have it read one of that shape."""
        if not self._from_sizes:
            return
        computing = _producers(outputs, self._is_folded)
        live = list(self._graph.inputs)
        for node in [*self._order, *self.nodes]:
            live += node.outputs if node in computing else []
        needed = _producers(outputs)
        for node in self._order:
            if node.op_type in ("Shape", "Size") and node in needed:
                self._redirect(node, live)

    def _redirect(self, reader: ir.Node, live: List[ir.Value]) -> None:
        gone = reader.inputs[0]
        wanted = self.extents.of(gone) if gone is not None and self._is_stale(gone) else None
        if wanted is None:
            return
        later = _consumers(reader)
        earlier = [tensor for tensor in live if tensor.producer() not in later]
        for tensor in earlier:
            if self.extents.of(tensor) == wanted:
                reader.replace_input_with(0, tensor)
                self.follows_sizes = True
                return
        if reader.op_type == "Shape":
            part = slice(reader.attributes.get_int("start"), reader.attributes.get_int("end"))
            vector = self.size_vector(wanted[part], self.axes_with(earlier))
            if vector is not None:
                reader.outputs[0].replace_all_uses_with(vector, replace_graph_outputs=False)

    def _write_stale_sizes_as_numbers(self, node: ir.Node) -> None:
        """A tensor that is gone must not be computed only for its shape."""
        for position, tensor in enumerate(node.inputs):
            if tensor is not None and self._is_folded(tensor) and self._is_stale(tensor):
                node.replace_input_with(position, self.constant(self._imported[tensor].array))

    def _is_stale(self, tensor: ir.Value) -> bool:
        """Whether it needs a node of the user's that the rewritten module no longer has."""

        def is_present(each: ir.Value) -> bool:
            node = each.producer()
            return node not in self._order or node in self._kept or node in self._rewired

        return any(
            result in self._imported and not self._is_folded(result)
            for node in _producers([tensor], is_present)
            for result in node.outputs
        )

    # Finishing

    def _take_over(self, old: ir.Value, new: ir.Value) -> None:
        """The model's outputs keep their names, declared types and metadata."""
        if new is old:
            return
        if new.producer() is None or new.is_graph_output():
            new = self.add("Identity", new)
        before = _producers([new])
        for user, position in old.uses():
            if user not in before:
                user.replace_input_with(position, new)
        for position, output in enumerate(self._graph.outputs):
            if output is old:
                self._graph.outputs[position] = new
        name = str(old.name)
        old.name = unused(name, self._tensors)
        new.name, new.type, new.shape, new.doc_string = name, old.type, old.shape, old.doc_string
        new.metadata_props.update(old.metadata_props)

    def _drop_unread_weights(self) -> None:
        read = {tensor for node in self._graph.all_nodes() for tensor in node.inputs}
        read.update(self._graph.outputs, self._graph.inputs)
        for name, weight in list(self._graph.initializers.items()):
            if weight not in read:
                del self._graph.initializers[name]
        self.constants = [weight for weight in self.constants if weight in read]

    def _name_what_is_new(self) -> None:
        """A new node takes the name of one that it replaces, if TVM has kept track of that."""
        made, nodes = set(self.nodes), list(self._graph.all_nodes())
        present = {node.name or "" for node in nodes if node not in made}
        taken = {*self._tensors, *present}
        for node in nodes:
            if node not in made:
                continue
            wished = [name for name in self._wished_names.get(node, ()) if name not in present]
            if part := parts.shared_name(wished):
                wished = [_fresh(part, taken)]
            node.name = name = wished[0] if wished else _fresh(f"partdiff/{node.op_type}", taken)
            present.add(name)
            taken.add(name)
            for tensor in node.outputs:
                if tensor.type is None:
                    tensor.name = _fresh(f"{name}/output", taken)
        for weight in self.constants:
            weight.name = _fresh("partdiff/constant", taken)
            self._graph.register_initializer(weight)


def _part_name(value: Value) -> str:
    return parts.shared_name(value.names)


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


def _producers(
    tensors: Iterable[Optional[ir.Value]], stop: Callable[[ir.Value], bool] = lambda _: False
) -> Set[ir.Node]:
    """The nodes that these tensors depend on, without looking beyond a tensor that `stop`s."""
    found: Set[ir.Node] = set()
    pending = list(tensors)
    while pending:
        tensor = pending.pop()
        node = None if tensor is None or stop(tensor) else tensor.producer()
        if node is not None and node not in found:
            found.add(node)
            pending += node.inputs
            for attribute in node.attributes.values():
                if attribute.type == ir.AttributeType.GRAPH:
                    pending += attribute.as_graph().outputs
    return found


def _consumers(start: ir.Node) -> Set[ir.Node]:
    """The node, and all that depend on it."""
    found, pending = {start}, [start]
    while pending:
        for node in set(pending.pop().successors()) - found:
            found.add(node)
            pending.append(node)
    return found
