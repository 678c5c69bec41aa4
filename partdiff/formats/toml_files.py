"""Reads the TOML files that users write, and words all that pydantic finds wrong with one."""

from __future__ import annotations

import dataclasses
import functools
import json
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BeforeValidator, ConfigDict, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails, core_schema

from partdiff.errors import PartdiffError, did_you_mean
from partdiff.formats.dumps.encoding import as_text

T = TypeVar("T")
QUOTING = "In double quotes a backslash starts an escape: write / or put the path in single quotes."

_adapter: Any = functools.cache(TypeAdapter)
_KINDS = {"dataclass_type": "a table", "dict_type": "a table", "sequence_str": "a list"}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = as_text(path.read_bytes())
        document = tomllib.loads(text or "")
    except OSError as error:
        raise PartdiffError(f"{path}: cannot read it: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        escape = any(word in str(error) for word in ("Unescaped", "hex value", "Escaped"))
        advice = QUOTING if escape else "Fix it there."
        raise PartdiffError(f"{path}: this is not valid TOML: {error}. {advice}") from None
    if text is None or "\ufffd" in str(document):
        raise PartdiffError(f"{path}: this is not text in UTF-8 or UTF-16. Save it as UTF-8.")
    return document


class Table:
    """The base of a dataclass that `validate` makes of a TOML table."""

    __pydantic_config__ = ConfigDict(strict=True, extra="forbid")

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        known = [field.name for field in dataclasses.fields(source)]

        def with_hints(table: Any) -> Any:
            """An unknown key's error shows its value, so the nearest key is put there."""
            if not isinstance(table, dict):
                return table
            return {
                k: v if k in known else did_you_mean(k, known, most=30) for k, v in table.items()
            }

        schema = handler(source)
        handler.resolve_ref_schema(schema)["strict"] = False  # or it would take no dict
        return core_schema.no_info_before_validator_function(with_hints, schema)


def must(holds: Callable[[Any], Any], mistake: str) -> BeforeValidator:
    """`{}` in `mistake` stands for the value."""

    def check(value: Any) -> Any:
        if not holds(value):
            raise ValueError(mistake.replace("{}", _shown(value)))
        return value

    return BeforeValidator(check)


listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
"""A lone value counts as a list of one."""


def is_plain(value: Any) -> bool:
    """Whether JSON can hold it."""
    try:
        return bool(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError):
        return False


def child(key: str, name: str | int) -> str:
    if isinstance(name, int):
        return f"{key}[{name}]"
    part = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name)
    return f"{key}.{part}" if key else part


def validate(kind: type[T], table: Any, context: Any = None, examples: Mapping[str, str] = {}) -> T:
    """Raises a PartdiffError with one argument for each mistake."""
    try:
        return _adapter(kind).validate_python(table, context=context)
    except ValidationError as error:
        raise PartdiffError(*(_mistake(each, table, examples) for each in error.errors())) from None


def _mistake(error: ErrorDetails, table: Any, examples: Mapping[str, str]) -> str:
    key, kind, value = "", error["type"], error["input"]
    for part in error["loc"]:  # without the lists and tables that shorthand leaves out
        if isinstance(part, int) and isinstance(table, list):
            key, table = child(key, part), table[part]
        elif isinstance(part, str) and part != "[key]" and isinstance(table, dict):
            key, table = child(key, part), table.get(part, {})
    if kind == "unexpected_keyword_argument":
        return f"{key}: unknown key. {value}"
    if kind == "value_error":
        text = error["msg"].removeprefix("Value error, ")
    elif kind == "literal_error":
        choices = re.findall(r"'(\w+)'", error["ctx"]["expected"])
        text = f"cannot be '{value}'. {did_you_mean(str(value), choices)}"
    else:
        wanted = _KINDS.get(kind) or error["msg"].removeprefix("Input should be ")
        said = {"missing": "it is missing.", "string_pattern_mismatch": "it is empty."}
        text = said.get(kind) or f"{_shown(value)} is not {wanted}."
        if name := next((part for part in error["loc"][::-1] if part in examples), None):
            text += f" Write it like this: {name} = {examples[str(name)]}"
    return f"{key}: {text}" if key else text


def _shown(value: Any) -> str:
    return (
        "a table" if isinstance(value, dict) else json.dumps(value, ensure_ascii=False, default=str)
    )
