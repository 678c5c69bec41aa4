"""Small tools for onnx-ir graphs, and the one builder of ONNX nodes.

onnx-ir does not run on every Python that TVM does. So this module, and all that import it, run in
partdiff's own Python. `onnx_graphs.py` has the tools for protobuf messages, which run anywhere.
"""

from __future__ import annotations

import abc
import contextlib
from typing import Any, Dict, Iterator, List, Optional

import numpy as np
import onnx
import onnx_ir as ir

from partdiff.worker.frontends import ceilings
from partdiff.worker.frontends.onnx.onnx_graphs import STANDARD


class NotInOpsetError(Exception):
    """The model's opset lacks an operator or a setting. The message is a clause that says which."""


class NodeBuilder(abc.ABC):
    """Makes standard nodes that are valid at one opset. They belong to no graph yet."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.nodes: List[ir.Node] = []

    @abc.abstractmethod
    def operand(self, given: Any) -> ir.Value:
        """The tensor for an input that was given as something else, such as an array."""

    def add(self, op: str, *inputs: Any, **settings: Any) -> ir.Value:
        """Make a node, and return its result. An input or a setting that is None is left out.

        A setting becomes an attribute or an input, whichever it is at this opset.
        """
        return self.several(1, op, *inputs, **settings)[0]

    def several(self, count: int, op: str, *inputs: Any, **settings: Any) -> List[ir.Value]:
        """As `add`, for a node with this many results."""
        if not onnx.defs.has(op, self.opset):
            raise NotInOpsetError(f"opset {self.opset} has no {op}")
        schema = onnx.defs.get_schema(op, self.opset)
        positions = {formal.name: position for position, formal in enumerate(schema.inputs)}
        operands, attributes = dict(enumerate(inputs)), []
        for name, setting in settings.items():
            if setting is None:
                continue
            if name in schema.attributes:
                declared: Any = schema.attributes[name].type  # its stub is no enum
                kind = ir.AttributeType(int(declared))
                attributes.append(attribute(name, setting, kind))
            elif name in positions:
                operands[positions[name]] = setting
            else:
                raise NotInOpsetError(f"{op} has no {name} in opset {self.opset}")
        return self._append(
            ir.Node("", op, self._as_inputs(operands), attributes, num_outputs=count)
        )

    def _as_inputs(self, operands: Dict[int, Any]) -> List[Optional[ir.Value]]:
        """A node's inputs, from what was given for each position."""
        tensors = {
            position: given if isinstance(given, ir.Value) else self.operand(given)
            for position, given in operands.items()
            if given is not None
        }
        return [tensors.get(position) for position in range(max(tensors, default=-1) + 1)]

    def _append(self, node: ir.Node) -> List[ir.Value]:
        self.nodes.append(node)
        return list(node.outputs)


def attribute(name: str, setting: Any, kind: Optional[ir.AttributeType] = None) -> ir.Attr:
    """Numbers may be numpy's. Without a `kind`, it follows from the setting."""
    if isinstance(setting, (np.ndarray, np.generic, list, tuple)):
        setting = np.asarray(setting).tolist()
    return ir.convenience.convert_attribute(name, setting, kind)


def to_ir(model: onnx.ModelProto, path: str) -> ir.Model:
    """It shares the weights with the message. Sparse ones must have been made dense."""
    with as_damage_to(path):
        return ir.serde.deserialize_model(model)


@contextlib.contextmanager
def as_damage_to(path: str) -> Iterator[None]:
    """What onnx-ir cannot read or write again breaks ONNX's rules. Say so, and name the file."""
    try:
        yield
    except ir.serde.SerdeError as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        first_sentence = " ".join(str(cause).split()).partition(". ")[0]
        raise ceilings.damaged(path, first_sentence[:200]) from None


def standard_opset(model: ir.Model) -> int:
    return next((model.opset_imports[name] for name in STANDARD if name in model.opset_imports), 1)


def name_of(tensor: Optional[ir.Value]) -> str:
    """Empty for an input or a result that is left out."""
    return (tensor.name or "") if tensor is not None else ""


def is_read(tensor: ir.Value) -> bool:
    return bool(tensor.uses()) or tensor.is_graph_output()


def subgraphs(node: ir.Node) -> List[ir.Graph]:
    """The branches of an If, or the body of a Loop."""
    attributes = node.attributes.values()
    return [each.as_graph() for each in attributes if each.type == ir.AttributeType.GRAPH]


def nested_nodes(node: ir.Node) -> Iterator[ir.Node]:
    """The node, and those in its subgraphs at any depth."""
    yield node
    for graph in subgraphs(node):
        yield from graph.all_nodes()


def tensors_read(node: ir.Node) -> List[ir.Value]:
    """A node's inputs, and the outer tensors that its subgraphs use."""
    tensors = [each for each in node.inputs if each is not None]
    for graph in subgraphs(node):
        own = {*graph.inputs, *graph.initializers.values()}
        own.update(result for inner in graph for result in inner.outputs)
        used = [each for inner in graph for each in tensors_read(inner)]
        tensors += [each for each in used if each not in own]
    return tensors


def take_over(old: ir.Value, new: ir.Value) -> None:
    """Put a new tensor in an old one's place, with its name, declared type and metadata."""
    new.name, new.type, new.shape, new.doc_string = old.name, old.type, old.shape, old.doc_string
    new.metadata_props.update(old.metadata_props)
    old.replace_all_uses_with(new, replace_graph_outputs=True)


def discard(node: ir.Node, *, with_subgraphs: bool = True) -> None:
    """Take a node out of its graph, if it has one, so that it no longer counts as a reader."""
    for each in nested_nodes(node) if with_subgraphs else [node]:
        for position in range(len(each.inputs)):
            each.replace_input_with(position, None)
    if node.graph is not None:
        node.graph.remove(node)
