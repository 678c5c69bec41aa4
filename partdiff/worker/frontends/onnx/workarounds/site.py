"""One node as a workaround sees it, and the nodes that the workaround puts in its place."""

from __future__ import annotations

from typing import (
    Any,
    Callable,
    Dict,
    List,
    Literal,
    NamedTuple,
    Optional,
    Sequence,
    Set,
    Union,
)

import numpy as np
import onnx_ir as ir
from onnx import helper

from partdiff.worker.frontends.names import as_text, unused
from partdiff.worker.frontends.onnx.onnx_nodes import NodeBuilder, attribute, is_read, name_of
from partdiff.worker.frontends.onnx.workarounds.facts import TensorFacts

Operand = Optional[ir.Value]
"""None is an input or a result that is left out."""
Results = Union[Operand, Sequence[Operand]]
"""The tensors that replace the node's results, or None to leave the node as it is."""
Workaround = Callable[["NodeSite"], Results]
ANY = "*"


class DeclaredWorkaround(NamedTuple):
    function: Workaround
    engine: str
    """Empty if it is for every engine."""


WORKAROUNDS: Dict[str, List[DeclaredWorkaround]] = {}
"""By operator, in the order in which they are tried. Those for ANY come last."""


def workaround(*operators: str, engine: str = "") -> Callable[[Workaround], Workaround]:
    """Declare a workaround for these operators, on one engine or on all."""

    def declare(function: Workaround) -> Workaround:
        for operator in operators:
            WORKAROUNDS.setdefault(operator, []).append(DeclaredWorkaround(function, engine))
        return function

    return declare


class NoEquivalentError(Exception):
    """The node cannot be rewritten. The message, if any, is a clause that says why."""


class StockFault(NamedTuple):
    """The last three fields of an ImporterFault."""

    effect: Literal["refuses", "misreads"]
    stock: str
    workaround: str


class NodeSite(NodeBuilder):
    """A workaround first says what stock TVM does, with `refuses` or `misreads`, and then builds.

    An input of a new node is a tensor, an array or a number.
    """

    def __init__(
        self, node: ir.Node, engine: str, opset: int, facts: TensorFacts, taken: Set[str]
    ) -> None:
        """`taken` holds the name of every tensor in the model, and gains the new ones."""
        super().__init__(opset)
        self.node, self.op, self.facts = node, node.op_type, facts
        self.engine, self.relay, self.taken = engine, engine == "relay", taken
        self.attrs: Dict[str, Any] = {n: _plain(a.value) for n, a in node.attributes.items()}
        self.needed = [index for index, result in enumerate(node.outputs) if is_read(result)]
        """The positions of the results that something reads."""
        self.fault: Optional[StockFault] = None
        self.remainder = ""
        """A clause that says how TVM's values still differ, with or without a rewrite."""
        self.kept: Optional[ir.Node] = None
        """Among `nodes`, the one that `again` made."""
        self.folds = False
        """Whether the arithmetic on sizes in the new nodes has to be replaced by its results."""

    def refuses(self, stock: str, workaround: str) -> None:
        self.fault = StockFault("refuses", stock, workaround)

    def misreads(self, stock: str, workaround: str) -> None:
        self.fault = StockFault("misreads", stock, workaround)

    def lacks(self) -> None:
        self.refuses("lacks this operator", "write it in simpler standard operators")

    # What is known of the node's inputs. Each raises NoEquivalentError if it is unknown.

    def input(self, position: int) -> Operand:
        return self.node.inputs[position] if position < len(self.node.inputs) else None

    def shape(self, position: int = 0) -> List[Any]:
        """With None for a size that the model leaves open."""
        shape = self.facts.shape(self._name(position))
        if shape is None:
            raise NoEquivalentError(f"the rank of '{self._name(position)}' is unknown")
        return shape

    def size(self, axis: int, position: int = 0) -> int:
        if self.shape(position)[axis] is None:
            raise NoEquivalentError(f"axis {axis} of '{self._name(position)}' has no fixed size")
        return int(self.shape(position)[axis])

    def dtype(self, position: int = 0) -> Any:
        element = self.facts.element(self._name(position))
        if element not in helper.get_all_tensor_dtypes():
            raise NoEquivalentError(f"the type of '{self._name(position)}' is unknown")
        return helper.tensor_dtype_to_np_dtype(element)

    def is_constant(self, position: int) -> bool:
        return self.facts.value(self._name(position)) is not None

    def value(self, position: int) -> Any:
        value = self.facts.value(self._name(position))
        if value is None:
            raise NoEquivalentError(f"'{self._name(position)}' is computed at run time")
        return value

    def values(self, position: int) -> List[Any]:
        """The elements of a constant input; none if it is left out."""
        return list(self.value(position).reshape(-1).tolist()) if self.input(position) else []

    def _name(self, position: int) -> str:
        return name_of(self.input(position))

    # Building, beside `add` and `several`

    def cast(self, tensor: Operand, dtype: Any) -> ir.Value:
        return self.add("Cast", tensor, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def again(self, *inputs: Any, **attrs: Any) -> List[Operand]:
        """This node with other inputs or attributes. An attribute given as None is left out."""
        old = self.node
        attributes = [each for name, each in old.attributes.items() if name not in attrs]
        attributes += [attribute(name, each) for name, each in attrs.items() if each is not None]
        tensors = self._as_inputs(dict(enumerate(inputs or old.inputs)))
        self.kept = ir.Node(old.domain, self.op, tensors, attributes, num_outputs=len(old.outputs))
        results: List[Operand] = []
        for own, new in zip(old.outputs, self._append(self.kept)):
            new.name = new.name if own.name else ""
            results.append(new if own.name else None)
        return results

    def operand(self, given: Any) -> ir.Value:
        """A Constant node. A plain number takes the type of this node's first input."""
        dtype = self.dtype() if type(given) in (int, float) else None
        return self._append(constant_node(np.asarray(given, dtype)), "value")[0]

    def _append(self, node: ir.Node, hint: str = "") -> List[ir.Value]:
        """New tensors are named after the result that they help to replace."""
        stem = next(filter(None, map(name_of, self.node.outputs)), self.op)
        for result in node.outputs:
            result.name = unused(f"{stem}/{hint or node.op_type}_{len(self.nodes)}", self.taken)
            self.taken.add(result.name)
        return super()._append(node)


def constant_node(array: Any) -> ir.Node:
    return ir.node("Constant", [], {"value": ir.Tensor(np.array(array, order="C"))})


def _plain(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return as_text(value) if isinstance(value, bytes) else value
