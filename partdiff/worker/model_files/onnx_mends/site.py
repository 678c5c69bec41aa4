"""One node as a mend sees it, and the nodes that the mend puts in its place."""

from __future__ import annotations

from typing import Any, Callable, Dict, List, Optional, Sequence, Set, Tuple, Union

import numpy as np
import onnx
from onnx import helper

from partdiff.worker.model_files.dataflow import keep
from partdiff.worker.model_files.names import as_text, unused
from partdiff.worker.model_files.onnx_mends.facts import Facts

Results = Union[None, str, Sequence[str]]
"""The tensors that replace the node's results, or None to leave the node as it is."""
Mend = Callable[["Site"], Results]

MENDS: Dict[str, List[Tuple[Mend, str]]] = {}
ANY = "*"


def mends(*operators: str, engine: str = "") -> Callable[[Mend], Mend]:
    """Declare a mend for these operators, on one engine or on both."""

    def declare(mend: Mend) -> Mend:
        for operator in operators:
            MENDS.setdefault(operator, []).append((mend, engine))
        return mend

    return declare


class NoEquivalentError(Exception):
    """The node cannot be rewritten. The message, if any, is a clause that says why."""


class Site:
    """A mend first says what stock TVM does, with `refuses` or `misreads`, and then builds."""

    def __init__(
        self, node: Any, engine: str, opset: int, facts: Facts, taken: Set[str], used: Set[str]
    ) -> None:
        self.node, self.op, self.opset, self.facts = node, node.op_type, opset, facts
        self.engine, self.relay, self.taken = engine, engine == "relay", taken
        self.attrs = {a.name: _plain(helper.get_attribute_value(a)) for a in node.attribute}
        self.needed = [index for index, name in enumerate(node.output) if name in used]
        """The positions of the results that something reads."""
        self.fault: Optional[Tuple[Any, str, str]] = None
        self.remainder = ""
        """A clause that says how TVM's values still differ, with or without a rewrite."""
        self.nodes: List[Any] = []
        self.kept: Any = None
        """Among `nodes`, the one that `again` made."""
        self.folds = False

    def refuses(self, stock: str, workaround: str) -> None:
        self.fault = "refuses", stock, workaround

    def misreads(self, stock: str, workaround: str) -> None:
        self.fault = "misreads", stock, workaround

    def lacks(self) -> None:
        self.refuses("lacks this operator", "write it in simpler standard operators")

    def input(self, position: int) -> str:
        return self.node.input[position] if position < len(self.node.input) else ""

    def shape(self, position: int = 0) -> List[Any]:
        shape = self.facts.shape(self.input(position))
        if shape is None:
            raise NoEquivalentError(f"the rank of '{self.input(position)}' is unknown")
        return shape

    def size(self, axis: int, position: int = 0) -> int:
        if self.shape(position)[axis] is None:
            raise NoEquivalentError(f"axis {axis} of '{self.input(position)}' has no fixed size")
        return int(self.shape(position)[axis])

    def dtype(self, position: int = 0) -> Any:
        element = self.facts.element(self.input(position))
        if element not in helper.get_all_tensor_dtypes():
            raise NoEquivalentError(f"the type of '{self.input(position)}' is unknown")
        return helper.tensor_dtype_to_np_dtype(element)

    def is_constant(self, position: int) -> bool:
        return self.facts.value(self.input(position)) is not None

    def value(self, position: int) -> Any:
        value = self.facts.value(self.input(position))
        if value is None:
            raise NoEquivalentError(f"'{self.input(position)}' is computed at run time")
        return value

    def values(self, position: int) -> List[Any]:
        """The elements of a constant input; none if it is left out."""
        return list(self.value(position).reshape(-1).tolist()) if self.input(position) else []

    def add(self, op: str, *inputs: Any, **parameters: Any) -> str:
        return self.several(1, op, *inputs, **parameters)[0]

    def several(self, count: int, op: str, *inputs: Any, **parameters: Any) -> List[str]:
        """Each parameter becomes an attribute or an input, whichever the model's opset has.

        An input is a tensor's name, an array, or a number of the type of this node's first input.
        """
        schema = onnx.defs.get_schema(op, self.opset) if onnx.defs.has(op, self.opset) else None
        if schema is None:
            raise NoEquivalentError(f"opset {self.opset} has no {op}")
        names, formal, attrs = list(map(self.tensor, inputs)), [i.name for i in schema.inputs], {}
        for key, value in parameters.items():
            if value is not None and key in schema.attributes:
                attrs[key] = value
            elif value is not None and key in formal:
                names += [""] * (formal.index(key) + 1 - len(names))
                names[formal.index(key)] = self.tensor(value)
            elif value is not None:
                raise NoEquivalentError(f"{op} has no {key} in opset {self.opset}")
        while names and not names[-1]:
            names.pop()
        self.nodes.append(helper.make_node(op, names, [self._fresh(op) for _ in range(count)]))
        self.nodes[-1].attribute.extend(helper.make_attribute(*item) for item in attrs.items())
        return list(self.nodes[-1].output)

    def cast(self, tensor: str, dtype: Any) -> str:
        return self.add("Cast", tensor, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def again(self, *inputs: Any, **attrs: Any) -> List[str]:
        """This node with other inputs or attributes. An attribute given as None is left out."""
        node = self.kept = onnx.NodeProto()
        node.CopyFrom(self.node)
        node.input[:] = list(map(self.tensor, inputs or self.node.input))
        while node.input and not node.input[-1]:
            node.input.pop()
        node.output[:] = [name and self._fresh(self.op) for name in node.output]
        keep(node.attribute, lambda attribute: attribute.name not in attrs)
        given = {key: value for key, value in attrs.items() if value is not None}
        node.attribute.extend(helper.make_attribute(*item) for item in given.items())
        self.nodes.append(node)
        return list(node.output)

    def tensor(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        dtype = self.dtype() if type(value) in (int, float) else None
        array = onnx.numpy_helper.from_array(np.asarray(value, dtype))
        self.nodes.append(helper.make_node("Constant", [], [self._fresh("value")], value=array))
        return str(self.nodes[-1].output[0])

    def _fresh(self, hint: str) -> str:
        result = next(filter(None, self.node.output), self.op)
        name = unused(f"{result}/{hint}_{len(self.nodes)}", self.taken)
        self.taken.add(name)
        return name


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return as_text(value) if isinstance(value, bytes) else value
