"""Dataclasses to JSON values and back, checked against their annotations."""

from __future__ import annotations

import dataclasses
import functools
import typing
from typing import Any, Callable, Dict, Literal, Type, TypeVar, Union

from partdiff.snapshot.remedies import Remedy

T = TypeVar("T")
Decoder = Callable[[Any], Any]


class DecodeError(ValueError):
    """A JSON value that does not have the shape of its dataclass."""


def encode(value: Any) -> Any:
    """Fields that hold their default are left out, so a default must never change."""
    if isinstance(value, (str, int, float)) or value is None:
        return value
    if isinstance(value, (list, tuple)):
        return [encode(item) for item in value]
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    kind: type = type(value)
    return {
        name: encode(getattr(value, name))
        for name, default in _defaults(kind).items()
        if getattr(value, name) != default
    }


def decode(kind: Type[T], value: Any) -> T:
    annotation: Any = kind
    return _decoder(annotation)(value)


@functools.lru_cache(maxsize=None)
def _defaults(kind: type) -> Dict[str, Any]:
    return {
        field.name: (
            field.default
            if field.default_factory is dataclasses.MISSING
            else field.default_factory()
        )
        for field in dataclasses.fields(kind)
        if field.metadata.get("stored", True)
    }


@functools.lru_cache(maxsize=None)
def _decoder(kind: Any) -> Decoder:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return lambda value: value
    if origin is Union:
        present = _decoder(arguments[0])
        return lambda value: None if value is None else present(value)
    if origin is Literal:
        return lambda value: _expect(value, value in arguments, " or ".join(arguments))
    if origin in (list, tuple):
        item = _decoder(arguments[0])
        return lambda value: origin(map(item, _expect(value, type(value) is list, "a list")))
    if origin is dict:
        entry = _decoder(arguments[1])
        return lambda value: {key: entry(item) for key, item in _object(value).items()}
    if kind is Remedy:
        return Remedy.parse
    if dataclasses.is_dataclass(kind):
        return _dataclass_decoder(kind)
    allowed = (int, float) if kind is float else (kind,)
    return lambda value: _expect(value, type(value) in allowed, kind.__name__)


def _dataclass_decoder(kind: Any) -> Decoder:
    hints = typing.get_type_hints(kind)
    decoders = {name: _decoder(hints[name]) for name in _defaults(kind)}
    required = {name for name, value in _defaults(kind).items() if value is dataclasses.MISSING}

    def build(value: Any) -> Any:
        missing = required - _object(value).keys()
        if missing:
            raise DecodeError(f"'{min(missing)}' is missing")
        fields = {}
        for name, item in value.items():
            if name not in decoders:
                raise DecodeError(f"unknown key {name!r:.40}")
            try:
                fields[name] = decoders[name](item)
            except DecodeError as error:
                raise DecodeError(f"{name}: {error}") from None
        return kind(**fields)

    return build


def _object(value: Any) -> Dict[str, Any]:
    return _expect(value, type(value) is dict, "an object")


def _expect(value: Any, holds: bool, wanted: str) -> Any:
    if not holds:
        raise DecodeError(f"expected {wanted}, found {value!r:.40}")
    return value


def pop_version(data: Any, key: str) -> int:
    """Take a stored file's format version out of its JSON."""
    version = data.pop(key, None) if isinstance(data, dict) else None
    if type(version) is not int or version < 1:
        raise DecodeError(f"'{key}' does not give a format version")
    return version
