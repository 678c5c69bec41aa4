"""The options of a run. `Keywords` declares each for the API, the command line and gate configs."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, make_dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal, TypedDict, get_args, get_type_hints

from partdiff.catalog import DEFAULT_ENGINE, ENGINES
from partdiff.errors import PartdiffError

SIDES = ("left", "right")


@dataclass(frozen=True)
class Option:
    """A list or dict as the default makes it repeatable. Without a flag, only the API has it."""

    default: Any
    flag: str = ""
    """With what follows it, as in --help."""
    help: str = ""
    example: str = ""
    """A value in TOML. Gate configs take the options that have one."""
    group: Literal["pipeline", "reporting", "workers"] = "pipeline"
    """Each command takes whole groups."""
    sided: bool = False
    """Whether `left:` or `right:` limits an entry to one side."""
    choices: Sequence[Any] = ()


class _NotBlank:
    def __get_pydantic_core_schema__(self, *_: Any) -> dict[str, Any]:
        """How a gate config spells it. Importing pydantic here would slow --help down."""
        return {"type": "str", "pattern": r"\S"}


Text = Annotated[str, _NotBlank()]
File = Annotated[str | os.PathLike[str], _NotBlank()]
Listener = Callable[[str, str], None]


# fmt: off
class _Pipeline(TypedDict, total=False):
    backend: Annotated[File | None, Option(
        None, "--backend NAME",
        "A name (see `partdiff backends`), FILE.py:function, FILE.toml or all.", '"tensorrt"')]
    options: Annotated[Mapping[str, Any], Option(
        {}, "--option KEY=VALUE", "A backend option.", '{ pyxir = "0.3.5" }')]
    opt_level: Annotated[int | None, Option(
        None, "--opt-level", "The PassContext's level.  [default: 2]", "3", choices=range(5))]
    before: Annotated[Sequence[File], Option(
        [], "--before STEP", "A rewrite, a pass or FILE.py:function to run first.",
        '["fold-batch-norm"]', sided=True)]
    shapes: Annotated[Mapping[str, Sequence[int]], Option(
        {}, "--shape NAME=1,224,224,3",
        "An input's shape. Naming an inner tensor cuts the graph there.",
        "{ x = [1, 224, 224, 3] }", sided=True)]
    dims: Annotated[Mapping[str, int], Option(
        {}, "--dim NAME=N", "The size of every input axis of that name, in an ONNX file.",
        "{ sequence_length = 128 }", sided=True)]
    outputs: Annotated[Sequence[str], Option(
        [], "--output-node NAME", "An output, in place of every unconsumed node.", '["logits"]',
        sided=True)]
    inputs: Annotated[Mapping[str, File], Option(
        {}, "--input NAME=PATH",
        "Real data for every numeric check: a .npy file, or a folder of them.",
        '{ x = "photo.npy" }', sided=True)]
    symbolic_batch: Annotated[bool, Option(
        False, "--symbolic-batch", "Keep an unknown batch size symbolic.", "true")]
    stand_in: Annotated[bool, Option(
        False, "--stand-in", "Go on past operators that TVM cannot import.", "true")]
    rerun: Annotated[bool, Option(
        False, "--rerun", "Rebuild a dump or snapshot with seeded weights, and run the backend.",
        "true")]
    engine: Annotated[str | None, Option(
        None, "--engine", f"[default: {DEFAULT_ENGINE}]", '"relax"', choices=ENGINES)]
    device: Annotated[File | None, Option(
        None, "--device FILE.toml", "Your hardware's figures, to estimate times and rank by them.",
        '"board.toml"')]
    plugins: Annotated[Sequence[File], Option(
        [], "--plugin FILE.py", "Python to load first, for custom operators and patterns.",
        '["ops.py"]')]
    measure: Annotated[bool, Option(
        False, "--measure", "Time the host alone, the placement and the fix on this machine.",
        group="reporting")]


class Overrides(TypedDict, total=False):
    """What `check` takes too. Each holds for every check, whatever the config says."""

    fixes: Annotated[bool, Option(
        True, "--fixes/--no-fixes", "Search for fixes, and run them.", group="reporting")]
    fix_budget: Annotated[float, Option(
        120, "--fix-budget SECONDS", "The processor time for the search.", "120", "reporting")]
    python: Annotated[File | None, Option(
        None, "--python PATH", "Run the engine under this Python.", '"env/bin/python"', "workers")]
    timeout: Annotated[float, Option(
        600, "--timeout SECONDS", "The limit for each import and each run.", "600", "workers")]
    cache: Annotated[bool, Option(
        True, "--cache/--no-cache", "Reuse earlier imports and results.", group="workers")]
    stock: Annotated[bool, Option(
        False, "--stock", "Use none of partdiff's speed-ups.", "true", "workers")]
    on_progress: Annotated[Listener, Option(lambda side, text: None)]
    """Told a side's name and what it is doing. The name is empty for news about neither side."""
    on_output: Annotated[Listener, Option(lambda side, text: None)]
    """Given a side's name and what TVM and the frameworks printed."""
# fmt: on


class Keywords(_Pipeline, Overrides):
    pass


_DECLARED = get_type_hints(Keywords, include_extras=True)
TYPES = {name: get_args(hint)[0] for name, hint in _DECLARED.items()}
OPTIONS: dict[str, Option] = {name: get_args(hint)[1] for name, hint in _DECLARED.items()}
_SIDED = [name for name, option in OPTIONS.items() if option.sided]


def with_fields(names: Sequence[str]) -> Any:
    """A base class that has these options as fields."""
    fields = [
        (name, TYPES[name], field(default_factory=partial(_without_paths, OPTIONS[name].default)))
        for name in names
    ]
    return make_dataclass("Options", fields, frozen=True, kw_only=True)


def _without_paths(value: Any) -> Any:
    """A copy in which each path is a string."""
    if isinstance(value, Mapping):
        return {key: _without_paths(each) for key, each in value.items()}
    if isinstance(value, (list, tuple, set)):
        return list(map(_without_paths, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


# Any, since a type checker cannot see fields that are made at run time.
_Options: Any = with_fields(list(OPTIONS))
_frozen: Any = dataclass(frozen=True, kw_only=True)


@_frozen
class Config(_Options):
    """`Keywords` as attributes: checked, with defaults, and with strings for paths."""

    notes: Sequence[str] = ()
    """What reports must say about how the options were read."""
    exact_import: bool = False
    """For `ModelRequest.exact`. `verify` and `fix` set it."""
    for_repair: bool = False
    """For `ModelRequest.leaves_sizes_open`. `fix` must see the file as it is."""
    on_partitioned: Callable[[Any], None] = lambda report: None
    """Given the report as it stands before any experiment."""

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            value = _without_paths(getattr(self, name))
            object.__setattr__(self, name, value)
            if advice := _advice(name, option, value):
                raise PartdiffError(f"'{name}' is {value!r}. {advice}")

    def on_side(self, side: str) -> Config:
        """Without prefixes, and without the other side's entries."""
        own: dict[str, Any] = {}
        for name in _SIDED:
            given = getattr(self, name)
            if isinstance(given, Mapping):  # an entry for one side overrides one for both
                keys = sorted(given, key=lambda key: for_side(key, "") is None)
                own[name] = {bare: given[key] for key in keys if (bare := for_side(key, side))}
            else:
                own[name] = [bare for each in given if (bare := for_side(each, side))]
        return replace(self, **own)

    def fix_arguments(self, side: str, model: str, reference: str = "") -> list[str]:
        """The arguments with which `partdiff fix` opens this side's model as this run does."""
        own, other = self.on_side(side), self.on_side(SIDES[side == SIDES[0]])
        words = [model, "--reference", reference] if reference else [model]
        for name, option in OPTIONS.items():
            if not option.flag or (option.group != "pipeline" and name != "python"):
                continue
            ours, theirs = (_as_typed(getattr(each, name), option) for each in (own, other))
            if reference and ours != theirs:  # to `fix`, the model is the left side
                ours = [*(f"left:{each}" for each in ours), *(f"right:{each}" for each in theirs)]
            for value in ours:
                words += filter(None, [option.flag.split()[0], value])
        return words

    def unused_by(self, sides: Sequence[str]) -> str:
        """The entries that apply to none of these sides, quoted; empty if there are none."""
        entries = [entry for name in _SIDED for entry in getattr(self, name)]
        return ", ".join(f"'{e}'" for e in entries if not any(for_side(e, s) for s in sides))


def _as_typed(value: Any, option: Option) -> list[str]:
    """What follows the option's flag, for each time that it is given. A switch has no text."""

    def typed(item: Any) -> str:
        if isinstance(item, list):
            return ",".join(map(str, item))
        return str(item).lower() if isinstance(item, bool) else str(item)

    if value == option.default:
        return []
    if isinstance(value, Mapping):
        return [f"{key}={typed(item)}" for key, item in value.items()]
    if isinstance(value, list):
        return value
    return [""] if value is True else [typed(value)]


def _advice(name: str, option: Option, value: Any) -> str:
    if isinstance(value, str) and isinstance(option.default, (list, dict)):
        return f"Give a {type(option.default).__name__}, not one string."
    if option.choices and value not in (None, *option.choices):
        return f"Give one of {', '.join(map(str, option.choices))}."
    if option.flag.endswith("SECONDS") and not 0 < value < math.inf:
        return "Give seconds above 0."
    sizes = [size for shape in value.values() for size in shape] if name == "shapes" else []
    if name == "dims":
        sizes = list(value.values())
    if not all(isinstance(size, int) and 0 < size < 2**31 for size in sizes):
        return "Give sizes of 1 or more."
    return ""


def for_side(value: str, side: str) -> str | None:
    """The value without its `left:` or `right:`, or None if it is meant for the other side."""
    prefix, _, rest = value.partition(":")
    if prefix not in SIDES or not rest or rest.isdigit():  # `left:0` is a tensor's name
        return value
    return rest if prefix == side else None
