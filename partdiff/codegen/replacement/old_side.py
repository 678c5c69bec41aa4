"""The old side of a replacement as a TVM pattern, with the checks that no pattern can make.

A pattern gives the operators and how they are connected. The values of constants and attributes
are checked in the callback, where `match` maps each part of the pattern to its expression.
"""

from __future__ import annotations

import ast
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, Dict, List, Optional, Sequence, Tuple

from partdiff.catalog.engine import Engine
from partdiff.codegen.replacement.names import Variables
from partdiff.rewrites.replacement.matching import (
    COMMUTATIVE,
    ParsedSide,
    dotted,
    flat_operands,
    subscript,
)

OFTEN_SHARED = ("split", "transpose", "layout_transform", "reshape", "squeeze", "expand_dims")
"""Operators with one operand, whose result commonly has several readers."""
_COMMUTED_BY_TVM = ("add", "multiply")
_MOST_CALLS_WRITTEN_OUT = 24
_SHORT_LINE = 70


@dataclass
class BoundName:
    """What a name of the old side stands for."""

    name: str
    value: str
    """Code for its value: a numpy array, or an attribute in plain Python."""
    pattern: str = ""
    """The variable of its pattern. Empty for an attribute."""
    is_number: bool = False
    """Whether it is an operand that the operator takes as numbers, and not as a tensor."""
    local: str = ""
    """The variable that holds the value, once some code reads it."""


class OldSideCode:
    def __init__(self, side: ParsedSide, engine: Engine, variables: Variables) -> None:
        self.names: Dict[str, BoundName] = {}
        self.calls: List[Tuple[str, str]] = []
        """Each operator and the variable of its pattern, from the root down."""
        self.kernels: List[str] = []
        """Code for the name of each kernel that is matched."""
        # The parts of the callback, in their order.
        self.operator_checks: List[str] = []
        self.rearrangements: List[str] = []
        self.checks: List[str] = []
        self.later_checks: List[str] = []
        """These come after the `assignments`."""

        self._side, self._variables = side, variables
        self._operators, self._dialect = engine.operators, engine.code.patterns
        self._leaves: Dict[str, str] = {}
        self._lines: List[str] = []
        self._attributes: List[Tuple[str, ast.keyword]] = []
        self._indices: List[Tuple[str, ast.expr]] = []
        self._reached_by_hand: List[Tuple[str, str]] = []
        self._in_pattern: List[str] = []
        self._kernel_of: Dict[str, str] = {}
        self._uses = self._count_uses()
        # A model may compute a named part twice, so each use gets a pattern of its own.
        self._repeats_parts = self._uses["()"] <= _MOST_CALLS_WRITTEN_OUT
        self.root = self._operand(side.result, parent="")
        self._bind_operands_outside_pattern()
        self._bind_attributes()

    def pattern_lines(self, callback: str) -> List[str]:
        """The statements that build the pattern, for a callback with this text."""
        lines = []
        for constructor in dict.fromkeys(self._leaves.values()):
            alike = [name for name in self._leaves if self._leaves[name] == constructor]
            if len(alike) > 3:
                lines.append(f"({', '.join(alike)}) = ({constructor} for _ in range({len(alike)}))")
            else:
                lines.append(f"{', '.join(alike)} = {', '.join([constructor] * len(alike))}")
        return lines + _with_short_parts_in_place(self._lines, callback)

    def value(self, name: str) -> str:
        """The variable that holds a name's value in the callback."""
        bound = self.names[name]
        if not bound.local:
            bound.local = self._variables.new(f"{name}_value" if bound.pattern else name)
        return bound.local

    def is_constant_name(self, name: str) -> bool:
        """Whether an operand of this name must be a constant."""
        return name not in self._side.parts and not name.islower()

    def assignments(self) -> List[str]:
        return [f"{each.local} = {each.value}" for each in self.names.values() if each.local]

    # Operators and operands

    def _operand(self, node: Any, parent: str, leaf: str = "wildcard()") -> str:
        """The variable of the node's pattern. `leaf` is the pattern to use for a constant."""
        if isinstance(node, ast.Name) and node.id in self._side.parts:
            if node.id in self.names and not self._repeats_parts:
                return self.names[node.id].pattern
            variable = self._operand(self._side.parts[node.id], parent, leaf)
            self._bind_operand(node.id, variable, parent)
            return variable
        if isinstance(node, ast.Subscript):
            return self._result(node.value, subscript(node), parent)
        if isinstance(node, ast.Call) and dotted(node.func) in self._dialect.several_results:
            return self._result(node, ast.Constant(0), parent)
        if isinstance(node, ast.Call):
            return self._call(node, parent)
        if self._is_tensor(node):
            self._in_pattern.append(node.id)
            return self._tensor(node.id, parent)
        return self._constant(node, parent, leaf)

    def _tensor(self, name: str, parent: str) -> str:
        if name not in self.names:
            self._bind_operand(name, self._leaf(name, "wildcard()"), parent)
        return self.names[name].pattern

    def _constant(self, node: Any, parent: str, leaf: str) -> str:
        is_name = _is_name(node)
        variable = self._leaf(node.id if is_name else "number", leaf)
        value = f"value_of(match[{variable}])"
        literal = None if _has_names(node) else self._side.value(node, {})
        if is_name and node.id not in self.names:
            self._bind_operand(node.id, variable, parent)
        elif isinstance(literal, float):
            self.checks.append(f"holds(match[{variable}], {literal_code(literal)})")
        elif isinstance(literal, int):
            self.checks.append(f"holds_integer({value}, {literal})")
        else:
            self._constrain(value if is_name else f"{value}.tolist()", node)
        return variable

    def _result(self, call: Any, index: Any, parent: str) -> str:
        """One of an operator's several results."""
        is_root = not parent
        whole = self._call(call, "[]")
        variable = self._variables.new("pattern" if is_root else "item")
        if isinstance(index, ast.Constant) and type(index.value) is int:
            self._lines.append(f"{variable} = is_tuple_get_item({whole}, {index.value})")
        else:
            self._lines.append(f"{variable} = is_tuple_get_item({whole})")
            self._indices.append((variable, index))
        return variable

    def _call(self, node: Any, parent: str) -> str:
        op = dotted(node.func)
        if parent and parent not in COMMUTATIVE and self._stays_outside_pattern(node):
            return self._call_outside_pattern(node)
        variable = self._variables.for_operator(op) if parent else self._variables.new("pattern")
        self._note_call(op, variable, node)
        operands = flat_operands(node)
        function = f"is_op({self._operators.prefix + op!r})"
        if op == "divide" and self._dialect.is_graph and self._has_product(parent, operands):
            self._lines.append("# Without has_attr, TVM would take a * (b / c) for (a * b) / c.")
            function += ".has_attr({})"
        if op in COMMUTATIVE and len(operands) == 2:
            orders = self._commuted(op, *operands)
        else:
            orders = [self._grouped(op, variable, [self._operand(each, op) for each in operands])]
        calls = [f"{function}({', '.join(order)})" for order in orders]
        self._lines.append(f"{variable} = {calls[0]}")
        self._lines += [f"{variable} |= {each}" for each in calls[1:]]
        return variable

    def _note_call(self, op: str, variable: str, node: Any) -> None:
        self.calls.append((op, variable))
        self._attributes += [(variable, keyword) for keyword in node.keywords]

    def _grouped(self, op: str, variable: str, operands: List[str]) -> List[str]:
        """The call's arguments. A replacement may leave out the brackets of their tuples."""
        count = self._dialect.tuple_operands.get(op, 0)
        if not count:
            return operands
        # Each operand after the tuples goes with one of the tuples after the first.
        in_tuples = len(operands) - (count - 1)
        size = max(in_tuples // count, 1)
        tuples = [operands[start : start + size] for start in range(0, in_tuples, size)]
        arguments = [f"is_tuple([{', '.join(each)}])" for each in tuples] + operands[in_tuples:]
        if op == self._dialect.kernel_call:
            arguments.insert(0, self._leaf(f"{variable}_kernel", "wildcard()"))
            self.kernels.append(f"match[{arguments[0]}].name_hint")
            self._kernel_of[variable] = self.kernels[-1]
        return arguments

    def _commuted(self, op: str, left: Any, right: Any) -> List[Sequence[str]]:
        """The orders of operands to offer. TVM keeps the first that fits, and never comes back.

        A wildcard fits anything, so it cannot tell a tensor from a constant beside it.
        """
        tensor, constant = (right, left) if self._is_tensor(right) else (left, right)
        is_ambiguous = self._is_tensor(tensor) and self._is_constant(constant)
        if is_ambiguous and self._dialect.is_graph and self._uses[tensor.id] == 1:
            first, second = self._operand(left, op), self._operand(right, op)
            self.rearrangements += [
                f"if is_static(match[{self.names[tensor.id].pattern}]):  # in the other order",
                f"    match[{first}], match[{second}] = match[{second}], match[{first}]",
            ]
            return [(first, second)]

        leaf = "wildcard()"
        if is_ambiguous or not self._dialect.is_graph:
            leaf = self._dialect.constant_pattern
        first, second = (self._operand(left, op, leaf), self._operand(right, op, leaf))
        orders: List[Sequence[str]] = [(first, second)]
        if is_ambiguous and self._dialect.is_graph:
            direct = first if constant is left else second
            computed = self._leaf(f"computed_{direct}", "wildcard()")
            orders.append((computed, second) if constant is left else (first, computed))
            self.rearrangements.append(f"match.setdefault({direct}, match.get({computed}))")
        if op in _COMMUTED_BY_TVM:
            return orders
        return [each for order in orders for each in (order, order[::-1])]

    # Operators that are kept out of the pattern

    def _stays_outside_pattern(self, node: Any) -> bool:
        """Relay's rewriter skips a match if an operator inside it has a reader outside.

        So a chain of operators that are often shared is a wildcard, which the callback opens.
        """
        if not self._dialect.is_graph or not isinstance(node, ast.Call):
            return False
        if dotted(node.func) not in OFTEN_SHARED or len(node.args) != 1:
            return False
        operand: Any = node.args[0]
        if self._is_tensor(operand):
            return True
        return self._stays_outside_pattern(operand) and dotted(operand.func) != "split"

    def _call_outside_pattern(self, node: Any, found: str = "") -> str:
        op = dotted(node.func)
        variable = self._leaf(op, "wildcard()")
        self._note_call(op, variable, node)
        if found:
            self.rearrangements.append(f"match[{variable}] = {found}")
        else:
            found = f"match[{variable}]"
            self._lines.append(f"# {variable} is a wildcard, or TVM would skip it if it is shared.")
        self.operator_checks.append(f"{found}.op.name == {op!r}")
        if isinstance(node.args[0], ast.Call):
            self._call_outside_pattern(node.args[0], f"{found}.args[0]")
        else:
            self._tensor(node.args[0].id, op)
            self._reached_by_hand.append((node.args[0].id, f"{found}.args[0]"))
        return variable

    def _bind_operands_outside_pattern(self) -> None:
        known = set(self._in_pattern)
        for name, found in self._reached_by_hand:
            matched = f"match[{self.names[name].pattern}]"
            if name in known:
                self.checks.append(f"{matched}.same_as({found})")
            else:
                self.rearrangements.append(f"{matched} = {found}")
                known.add(name)

    # Attributes

    def _bind_attributes(self) -> None:
        calls = "match" if self._dialect.is_graph else "calls"
        for variable, index in self._indices:
            self._constrain(f"int({calls}[{variable}].index)", index)
        required: Dict[str, List[ast.keyword]] = {}
        for variable, keyword in self._attributes:
            if keyword.arg == "computes" and variable in self._kernel_of:
                self._constrain(f"{self._kernel_of[variable]}.rstrip('0123456789')", keyword.value)
            elif not self._bind(f"plain({calls}[{variable}].attrs.{keyword.arg})", keyword.value):
                required.setdefault(variable, []).append(keyword)
        for variable, keywords in required.items():
            arguments = ", ".join(f"{each.arg}={self._wanted(each.value)}" for each in keywords)
            check = f"has_attributes({calls}[{variable}], {arguments})"
            has_names = any(_has_names(each.value) for each in keywords)
            (self.later_checks if has_names else self.checks).append(check)

    def _constrain(self, found: str, node: Any) -> None:
        """Require that the value which the code `found` gives fits the node."""
        if not self._bind(found, node):
            self.later_checks.append(f"close({found}, {self._wanted(node)})")

    def _bind(self, found: str, node: Any) -> bool:
        """Give new names in the node their values. True if nothing is then left to check."""
        if isinstance(node, ast.List):
            for position, each in enumerate(node.elts):
                self._bind(f"{found}[{position}]", each)
        elif _is_name(node) and node.id not in self.names:
            self.names[node.id] = BoundName(node.id, found)
            if node.id not in self._side.parts:
                return True
            self._constrain(found, self._side.parts[node.id])
        return False

    def _wanted(self, node: Any) -> str:
        if isinstance(node, ast.List):
            return f"[{', '.join(map(self._wanted, node.elts))}]"
        if _is_name(node):
            return self.value(node.id)
        if isinstance(node, (ast.Call, ast.Subscript)):
            return "NotImplemented"  # no attribute is an operator
        return literal_code(self._side.value(node, {}))

    # What kind of node it is

    def _leaf(self, wanted: str, constructor: str) -> str:
        variable = self._variables.new(wanted)
        self._leaves[variable] = constructor
        return variable

    def _bind_operand(self, name: str, variable: str, parent: str) -> None:
        is_number = parent in self._operators.take_numbers and self.is_constant_name(name)
        bound = BoundName(name, f"value_of(match[{variable}])", variable, is_number)
        self.names.setdefault(name, bound)

    def _is_tensor(self, node: Any) -> bool:
        return _is_name(node) and node.id not in self._side.parts and node.id.islower()

    def _is_constant(self, node: Any) -> bool:
        is_operator = isinstance(self._resolved(node), (ast.Call, ast.Subscript))
        return not is_operator and not self._is_tensor(self._resolved(node))

    def _resolved(self, node: Any) -> Any:
        while isinstance(node, ast.Name) and node.id in self._side.parts:
            node = self._side.parts[node.id]
        return node

    def _has_product(self, parent: str, operands: List[Any]) -> bool:
        """Whether a multiplication reads this call, or is its first operand."""
        first = self._resolved(operands[0]) if operands else None
        return parent == "multiply" or (
            isinstance(first, ast.Call) and dotted(first.func) == "multiply"
        )

    def _count_uses(self) -> Counter[str]:
        """How often each name occurs with all parts written out, and under "()" the calls."""
        by_part: Dict[str, Counter[str]] = {}

        def count(node: Any) -> Counter[str]:
            if isinstance(node, ast.Name) and node.id in self._side.parts:
                if node.id not in by_part:
                    by_part[node.id] = count(self._side.parts[node.id])
                return by_part[node.id]
            if isinstance(node, ast.Name):
                return Counter([node.id])
            if isinstance(node, ast.Subscript):
                return count(node.value)
            if isinstance(node, ast.Call):
                return sum(map(count, flat_operands(node)), Counter(["()"]))
            return Counter()

        return count(self._side.result)


def literal_code(value: Any) -> str:
    if isinstance(value, float) and abs(value) == float("inf"):
        return "math.inf" if value > 0 else "-math.inf"
    return repr(value)


def _with_short_parts_in_place(statements: List[str], callback: str) -> List[str]:
    """A part needs no variable if only the next statement uses it, and there is room there."""
    lines: List[str] = []
    for position, line in enumerate(statements):
        variable, assigns, part = lines[-1].partition(" = ") if lines else ("", "", "")
        # The name of an operator is in quotes, or follows its namespace.
        use = re.compile(rf"(?<![\w'.]){re.escape(variable)}(?![\w'])")
        later = "\n".join([*statements[position + 1 :], callback])
        is_used_once = assigns and len(use.findall(line)) == 1 and not use.search(later)
        is_operand = " = " in line and not line.startswith("#")
        if is_used_once and is_operand and len(line + part) <= _SHORT_LINE:
            lines[-1] = part.join(use.split(line))
        else:
            lines.append(line)
    return lines


def _is_name(node: Optional[ast.AST]) -> bool:
    return isinstance(node, ast.Name) and node.id != "inf"


def _has_names(node: ast.AST) -> bool:
    return any(map(_is_name, ast.walk(node)))
