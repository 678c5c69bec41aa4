"""What may stand in a rules file. `Reading` carries what inner keys need to know of outer ones."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat

from partdiff import catalog
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.formats.device import DeviceTable
from partdiff.formats.rules.vocabulary import NAMESPACES, OPERATORS, PASSES, attribute_doubt
from partdiff.formats.toml_files import Table, is_plain, listed, must
from partdiff.snapshot import INPUT

OPERATOR = r"[\w.]+"
_MOST_OPTIONAL = 4  # each one doubles the patterns that TVM must try


@dataclass
class Reading:
    lists_doubts: bool
    """A doubt is a name that stock TVM lacks. Only the worker knows if a plugin has it."""
    operator: str = ""
    chain: list[str] = field(default_factory=list)

    def doubt(self, text: str) -> None:
        if text and self.lists_doubts:
            raise ValueError(text)


def dotted(table: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads [ops.nn.relu] as nested tables. It means the same as [ops."nn.relu"]."""
    for name, value in table.items():
        if prefix + name in NAMESPACES and isinstance(value, dict) and value:
            yield from dotted(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _by_operator(table: Any) -> Any:
    """None marks an operator that has two tables."""
    if not isinstance(table, dict):
        return table
    names = [name for name, _ in dotted(table)]
    return {name: None if names.count(name) > 1 else value for name, value in dotted(table)}


def _like(pattern: str, wanted: str) -> BeforeValidator:
    return must(lambda v: isinstance(v, str) and re.fullmatch(pattern, v), f"{{}} is not {wanted}.")


def _known(text: str, info: Any) -> str:
    for op in re.findall(OPERATOR, text):
        if op not in (*OPERATORS, INPUT):
            info.context.doubt(
                f"Relay has no operator '{op}'. {did_you_mean(op, OPERATORS, most=5)}"
            )
    return text


def _operator(op: str, info: Any) -> str:
    info.context.operator, chain = op, info.context.chain
    if chain and op not in chain:
        raise ValueError(f"is not in the chain. {did_you_mean(op, chain)}")
    return _known(op, info)


def _attribute(name: str, info: Any) -> str:
    info.context.doubt(attribute_doubt(info.context.operator, name))
    return name


def _step(step: str, info: Any) -> str:
    name, argument = catalog.split_step(step)
    rewrites = catalog.rewrites("relay")
    if name in rewrites:
        try:
            rewrites[name].step(argument)
        except PartdiffError as error:
            raise ValueError(error) from None
    elif step == "ConvertLayout":
        raise ValueError('ConvertLayout needs a layout. Set layout = "NHWC" instead.')
    elif name != "ConvertLayout" and step not in PASSES:
        unknown = f"unknown step '{step}'. {did_you_mean(step, [*rewrites, *PASSES], most=5)}"
        if not step[0].isupper():
            raise ValueError(unknown)
        info.context.doubt(unknown)
    return step


def _kernel_layout(order: str, info: Any) -> str:
    if info.data.get("layout", "a wrong one") is None:
        raise ValueError("needs the key layout as well.")
    return order


def _chain(links: list[str]) -> list[str]:
    optional = sum("?" in link for link in links)
    if optional == len(links):
        raise ValueError("needs one operator that is not optional.")
    if optional > _MOST_OPTIONAL:
        raise ValueError(f"has more than {_MOST_OPTIONAL} optional operators. Split it.")
    return links


def _is_value(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_value, value))
    return not isinstance(value, dict) and is_plain(value)


_SOME = must(lambda v: v != [], "the list is empty, so nothing can pass. Fill it, or leave it out.")
_SHORTHAND = BeforeValidator(lambda v: v if isinstance(v, dict) else {"one_of": v})
_NOT_EMPTY = must(lambda v: v != {}, "limits nothing. Give min, max, multiple_of or one_of.")

Whole = Annotated[int, Field(ge=0)]
Value = Annotated[Any, must(_is_value, "{} is not a finite number, a string, a flag or a list.")]
Name = Annotated[str, _like(r"[A-Za-z][A-Za-z0-9_]*", "a name of letters, digits and underscores")]
Dtype = Annotated[str, _like(r"bool|(u?int|b?float)\d+|e\dm\d_float\d+", 'a dtype such as "int8"')]
Dtypes = Annotated[list[Dtype], listed, _SOME]
Producer = Annotated[str, _like(OPERATOR, "an operator's name"), AfterValidator(_known)]
Step = Annotated[str, _like(r"[\w-]+(=[\w,.+/]+)?", "a rewrite or a pass"), AfterValidator(_step)]
Order = Annotated[str, _like(r"(?!.*(.).*\1)[OIHW]{4}", "an order of the letters OIHW")]
Link = Annotated[
    str,
    _like(r"\s*[\w.]+(\s*\|\s*[\w.]+)*\s*\??\s*", 'an operator, as in "add", "add|clip" or "add?"'),
    AfterValidator(_known),
]


@dataclass
class Bounds(Table):
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    multiple_of: Annotated[int, Field(ge=1)] | None = None
    one_of: Annotated[list[Value], listed, _SOME] | None = None

    def __post_init__(self) -> None:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max, so nothing can pass.")


@dataclass
class SizeBounds(Bounds):
    one_of: Annotated[list[Whole], listed, _SOME] | None = None


Limit = Annotated[Bounds, _SHORTHAND, _NOT_EMPTY]
Size = Annotated[SizeBounds, _SHORTHAND, _NOT_EMPTY]


@dataclass
class TensorRule(Table):
    dtype: Dtypes | None = None
    shape: (
        list[Annotated[Size | None, BeforeValidator(lambda v: None if v == "*" else v)]] | None
    ) = None
    rank: Size | None = None
    elements: Size | None = None
    N: Size | None = None
    C: Size | None = None
    D: Size | None = None
    H: Size | None = None
    W: Size | None = None


@dataclass
class OperatorRule(Table):
    attrs: dict[Annotated[str, AfterValidator(_attribute)], Limit] | None = None
    dtypes: Dtypes | None = None
    constants: Annotated[list[Whole], listed] | None = None
    producers: Annotated[list[Producer], listed, _SOME] | None = None
    input: TensorRule | None = None
    output: TensorRule | None = None


Operators = Annotated[
    dict[
        Annotated[str, AfterValidator(_operator)],
        Annotated[
            OperatorRule, must(lambda v: v is not None, "is given twice. Merge the two tables.")
        ],
    ],
    BeforeValidator(_by_operator),
]


def _in_pattern(table: Any, info: Any) -> Any:
    if isinstance(table, dict):
        info.context.chain = re.findall(OPERATOR, str(table.get("chain", "")))
    return table


@dataclass
class Pattern(Table):
    chain: Annotated[list[Link], listed, AfterValidator(_chain)]
    ops: Operators | None = None


@dataclass
class Regions(Table):
    keep: Literal["all", "largest"] = "all"
    size: Literal["ops", "layers", "macs"] = "ops"
    min_size: Whole = 0


@dataclass
class Rules(Table):
    name: Name | None = None
    passes: Annotated[list[Step], listed] | None = None
    layout: Literal["NCHW", "NHWC"] | None = None
    kernel_layout: Annotated[Order, AfterValidator(_kernel_layout)] | None = None
    dtypes: Dtypes | None = None
    ops: Operators | None = None
    patterns: dict[Name, Annotated[Pattern, BeforeValidator(_in_pattern)]] | None = None
    regions: Regions = field(default_factory=Regions)
    device: DeviceTable | None = None

    def __post_init__(self) -> None:
        if not self.ops and not self.patterns:
            raise ValueError('ops: nothing is supported. Add a table like [ops."nn.conv2d"].')
