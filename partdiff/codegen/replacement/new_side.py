"""The condition and the new side of a replacement, as statements of its callback."""

from __future__ import annotations

import ast
import enum
import functools
import inspect
from types import ModuleType
from typing import Any, Dict, List, NamedTuple

from partdiff.catalog.engine import Engine
from partdiff.codegen.replacement.names import Variables
from partdiff.codegen.replacement.old_side import OFTEN_SHARED, OldSideCode, literal_code
from partdiff.rewrites.replacement.matching import ParsedSide, dotted, subscript
from partdiff.rewrites.replacement.syntax import is_method

_SIGNS: Dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"},
    **{ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.In: "in"},
}


class Holds(enum.Enum):
    """What an expression evaluates to."""

    TENSOR = enum.auto()
    """An expression of TVM's."""
    ARRAY = enum.auto()
    """A numpy array."""
    INEXACT = enum.auto()
    """Plain Python that may hold floats."""
    EXACT = enum.auto()
    """Plain Python that holds none."""


class Expression(NamedTuple):
    code: str
    holds: Holds
    needs_brackets: bool = False

    @property
    def atom(self) -> str:
        return f"({self.code})" if self.needs_brackets else self.code


class NewSideCode:
    def __init__(
        self, old: OldSideCode, engine: Engine, variables: Variables, constructors: ModuleType
    ) -> None:
        self.shares_calls = False
        """Whether the code needs the dict `made`."""
        self._old, self._variables, self._constructors = (old, variables, constructors)
        self._operators, self._dialect = engine.operators, engine.code.patterns
        self._package = engine.code.package
        self._parts: Dict[str, Expression] = {}
        self._lines: List[str] = []
        self._floats = ""

    def conditions(self, side: ParsedSide) -> List[str]:
        """All of these must hold. A condition calls no operator, so its parts go in place."""
        for name, part in side.parts.items():
            self._parts[name] = self._value(part)
        terms = side.result.values if isinstance(side.result, ast.BoolOp) else [side.result]
        found = [self._value(each).code for each in terms]
        self._parts = {}
        return found

    def statements(self, side: ParsedSide) -> List[str]:
        """They end by returning the new expression."""
        for name, part in side.parts.items():
            made = self._expression(part)
            self._parts[name] = Expression(self._assigned(name, made.code), made.holds)
        if self._dialect.is_graph and not side.parts and _is_single_call(side.result):
            new = self._assigned("new", self._unnamed_call(side.result))
            span = f"{self._source_of(side.result)}.span"
            result = f"{self._package}.Call({new}.op, {new}.args, {new}.attrs, span={span})"
        else:
            result = self._tensor(side.result, is_inner=False)
        return [*self._lines, f"return {result}"]

    def unread_constant_checks(self) -> List[str]:
        """A capital stands for a constant. Reading its value checks that, and so do these."""
        return [
            f"is_static(match[{bound.pattern}])"
            for name, bound in self._old.names.items()
            if bound.pattern and not bound.local and self._old.is_constant_name(name)
        ]

    def _assigned(self, wanted: str, code: str) -> str:
        variable = self._variables.new(wanted)
        self._lines.append(f"{variable} = {code}")
        return variable

    # Tensors

    def _expression(self, node: Any) -> Expression:
        """A tensor if the node stands for one, and otherwise its value."""
        if isinstance(node, ast.Name) and node.id not in self._parts and node.id != "inf":
            bound = self._old.names[node.id]
            if bound.pattern and not bound.is_number and not self._old.is_constant_name(node.id):
                return Expression(f"match[{bound.pattern}]", Holds.TENSOR)
        if _is_operator(node):
            return Expression(self._call(node), Holds.TENSOR)
        if isinstance(node, ast.Subscript) and self._has_results(node.value):
            whole = self._tensor(node.value)
            index = self._value(subscript(node)).code
            return Expression(f"{self._package}.TupleGetItem({whole}, {index})", Holds.TENSOR)
        return self._value(node)

    def _has_results(self, node: Any) -> bool:
        part = self._parts.get(getattr(node, "id", ""))
        return _is_operator(node) or (part is not None and part.holds is Holds.TENSOR)

    def _tensor(self, node: Any, is_inner: bool = True) -> str:
        """Code for an operand. An operator inside another gets a statement of its own."""
        if isinstance(node, ast.Tuple):
            return f"{self._package}.Tuple([{', '.join(map(self._tensor, node.elts))}])"
        if isinstance(node, ast.Name) and node.id not in self._parts and node.id != "inf":
            bound = self._old.names[node.id]
            if bound.pattern and not bound.is_number:
                return f"match[{bound.pattern}]"
        made = self._expression(node)
        if made.holds is not Holds.TENSOR:
            return f"as_constant({made.code}, {self._float_type()})"
        if not (is_inner and _is_operator(node)):
            return made.code
        op, code = dotted(node.func), made.code
        if self._dialect.is_graph and op in OFTEN_SHARED:
            self.shares_calls, code = True, f"once(made, {code})"
        return self._assigned(f"new_{op.rpartition('.')[2]}", code)

    def _float_type(self) -> str:
        if not self._floats:
            tensors = [b for b in self._old.names.values() if b.pattern and not b.is_number]
            dtypes = [f"type_of(match[{each.pattern}]).dtype" for each in tensors]
            if not self._dialect.is_graph:  # only tensors have a dtype there
                dtypes = [d for d, b in zip(dtypes, tensors) if b.name.islower()]
            self._floats = self._assigned("floats", f"float_type({', '.join(dtypes)})")
        return self._floats

    def _call(self, node: Any) -> str:
        code = self._unnamed_call(node)
        if not self._dialect.is_graph:
            return code
        if dotted(node.func) in self._dialect.several_results:
            code += ".tuple_value"
        return f"named_like({self._source_of(node)}, {code})"

    def _source_of(self, node: Any) -> str:
        """The matched call whose source name a new one takes: one like it, or else the last."""
        alike = [call for call in self._old.calls if call[0] == dotted(node.func)]
        _, variable = (alike or self._old.calls)[0]
        return f"match[{variable}]"

    def _unnamed_call(self, node: Any) -> str:
        """By the operator's Python function. Operands fill the parameters that are not named."""
        op = dotted(node.func)
        tensors = 1 if op in self._operators.take_numbers else len(node.args)
        operands = [self._tensor(each) for each in node.args[:tensors]]
        operands += [self._numbers(each) for each in node.args[tensors:]]
        attributes = {each.arg: self._python(each.value).code for each in node.keywords}
        parameters = self._parameters(op)
        arguments, by_position = [], True
        for parameter in parameters:
            if parameter in attributes:
                arguments.append(f"{parameter}={attributes[parameter]}")
                by_position = False
            elif operands:
                operand = operands.pop(0)
                arguments.append(operand if by_position else f"{parameter}={operand}")
        return f"{self._dialect.constructors}.{op}({', '.join(arguments)})"

    def _parameters(self, op: str) -> List[str]:
        """None for an operator that has no function. Its call then fails, and changes nothing."""
        try:
            function: Any = functools.reduce(getattr, op.split("."), self._constructors)
        except AttributeError:
            return []
        return list(inspect.signature(function).parameters)

    # Values

    def _numbers(self, node: Any) -> str:
        value = self._value(node)
        return f"{value.atom}.tolist()" if value.holds is Holds.ARRAY else value.code

    def _python(self, node: Any) -> Expression:
        value = self._value(node)
        if value.holds is Holds.ARRAY:
            return Expression(f"as_python({value.code})", Holds.INEXACT)
        return value

    def _value(self, node: Any) -> Expression:
        """A number, text, list or array that is computed while the replacement is made."""
        if isinstance(node, ast.Constant):
            holds = Holds.INEXACT if isinstance(node.value, float) else Holds.EXACT
            return Expression(literal_code(node.value), holds)
        if isinstance(node, ast.Name):
            return self._name(node.id)
        if isinstance(node, (ast.List, ast.Tuple)):
            items = [self._python(each) for each in node.elts]
            listed = ", ".join(each.code for each in items)
            code = f"[{listed}]" if isinstance(node, ast.List) else f"tuple([{listed}])"
            return Expression(code, _joint(items))
        if isinstance(node, ast.UnaryOp):
            operand = self._value(node.operand)
            return Expression(f"-{operand.atom}", operand.holds, True)
        if isinstance(node, ast.BinOp):
            return self._arithmetic(node)
        if isinstance(node, ast.Compare):
            return self._comparison(node)
        if isinstance(node, ast.BoolOp):
            terms = [self._value(each).atom for each in node.values]
            return Expression(" and ".join(terms), Holds.EXACT, True)
        if isinstance(node, ast.Attribute):
            return Expression(self._property(node.value, node.attr), Holds.EXACT)
        if isinstance(node, ast.Subscript):
            whole = self._value(node.value)
            return Expression(f"{whole.atom}[{self._value(subscript(node)).code}]", whole.holds)
        if _is_operator(node):
            return Expression(self._tensor(node), Holds.TENSOR)
        owner = self._value(node.func.value)
        array = owner.atom if owner.holds is Holds.ARRAY else f"np.asarray({owner.code})"
        arguments = ", ".join(self._value(each).code for each in node.args)
        return Expression(f"{array}.{node.func.attr}({arguments})", Holds.ARRAY)

    def _name(self, name: str) -> Expression:
        if name == "inf":
            return Expression("math.inf", Holds.INEXACT)
        if name in self._parts:
            return self._parts[name]
        holds = Holds.ARRAY if self._old.names[name].pattern else Holds.INEXACT
        return Expression(self._old.value(name), holds)

    def _arithmetic(self, node: ast.BinOp) -> Expression:
        left, right = self._value(node.left), self._value(node.right)
        holds = _joint([left, right])
        if holds is Holds.EXACT and isinstance(node.op, (ast.Div, ast.Pow)):
            holds = Holds.INEXACT
        return Expression(f"{left.atom} {_SIGNS[type(node.op)]} {right.atom}", holds, True)

    def _comparison(self, node: ast.Compare) -> Expression:
        terms = [self._value(each) for each in (node.left, *node.comparators)]
        links = []
        for left, op, right in zip(terms, node.ops, terms[1:]):
            if isinstance(op, (ast.Eq, ast.NotEq)) and _joint([left, right]) is not Holds.EXACT:
                negation = "not " if isinstance(op, ast.NotEq) else ""
                links.append(f"{negation}close({left.code}, {right.code})")
            else:
                links.append(f"{left.atom} {_SIGNS[type(op)]} {right.atom}")
        return Expression(" and ".join(links), Holds.EXACT, True)

    def _property(self, owner: Any, name: str) -> str:
        """The shape, dtype, ndim, size or checksum of a matched tensor or of an array."""
        if name == "checksum":
            return f"zlib.crc32({self._value(owner).atom}.tobytes())"
        bound = self._old.names.get(getattr(owner, "id", ""))
        if bound and bound.pattern and not bound.is_number and bound.name not in self._parts:
            dtype, shape = (f"type_of(match[{bound.pattern}]).{a}" for a in ("dtype", "shape"))
        else:
            array = self._value(owner).atom
            dtype, shape = f"{array}.dtype.name", f"list({array}.shape)"
        forms = {"dtype": dtype, "shape": shape, "ndim": f"len({shape})"}
        return forms.get(name, f"math.prod({shape})")


def _is_operator(node: Any) -> bool:
    return isinstance(node, ast.Call) and not is_method(node)


def _is_single_call(node: Any) -> bool:
    return _is_operator(node) and sum(map(_is_operator, ast.walk(node))) == 1


def _joint(terms: List[Expression]) -> Holds:
    """What is computed from these terms holds."""
    for holds in (Holds.ARRAY, Holds.INEXACT):
        if any(each.holds is holds for each in terms):
            return holds
    return Holds.EXACT
