"""Relay expressions as parsed. Names are already resolved, so they form a DAG."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from partdiff.snapshot import Tensor

Type: TypeAlias = "Tensor | tuple[Type, ...]"
UNKNOWN = Tensor()
NOT_SHOWN = "(not shown)"
"""How the name of a Missing ends."""


def tensors(kind: Type) -> list[Tensor]:
    return [kind] if isinstance(kind, Tensor) else [t for part in kind for t in tensors(part)]


@dataclass(eq=False, repr=False, kw_only=True)
class Expr:
    parts: list[Expr] = field(default_factory=list)
    """The subexpressions, in the order in which TVM visits them."""
    type: Type = UNKNOWN
    span: str = ""


@dataclass(eq=False, repr=False)
class Var(Expr):
    name: str


class Missing(Var):
    """A value whose line is not in the text."""


@dataclass(eq=False, repr=False)
class Global(Expr):
    name: str


@dataclass(eq=False, repr=False)
class Constant(Expr):
    value: float | None = None
    content: str = ""
    """Equal for equal constants: a scalar as printed, or an array as the metadata has it."""


@dataclass(eq=False, repr=False)
class Primitive(Expr):
    """A call to an operator."""

    op: str
    attrs: dict[str, Any]


@dataclass(eq=False, repr=False)
class FunctionDef(Expr):
    """`parts` holds the parameters and then the body."""

    attrs: dict[str, Any]
    returns: Type = UNKNOWN


@dataclass(eq=False, repr=False)
class Item(Expr):
    index: int


class Call(Expr):
    """`parts` holds the callee, which is not an operator, and then the arguments."""


class Tuple(Expr):
    pass


class Gapped(Expr):
    """A block that lacks lines. `parts` holds every statement that it has, and then its result."""


class If(Expr):
    """`parts` holds the condition and the two branches."""


@dataclass(eq=False, repr=False)
class Opaque(Expr):
    """A local function's scope, a match, a reference or a constructor."""

    binds: list[Expr] = field(default_factory=list)
