"""One `[[check]]` table, and what may stand in it."""

from __future__ import annotations

import dataclasses
import math
import types
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from partdiff.analysis.causes import CAUSES, pipeline_failed
from partdiff.config import Config
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.snapshot.codec import DecodeError, decode

T = TypeVar("T")

_EXAMPLES = {
    "code": '"unsupported-op"',
    "reason": '"why this is accepted"',
    "against": '"reference"',
    "nodes": '["head/*"]',
    "name": '"mnist"',
    "model": '"mnist.onnx"',
    "reference": '"mnist.pb"',
    "baseline": "true",
    "max_regions": "1",
    "min_offloaded_macs": "0.95",
    "max_boundary_bytes": "4096",
    "waiver": '[{ code = "...", reason = "..." }]',
    "backend": '"tensorrt"',
    "options": '{ pyxir = "0.3.5" }',
    "opt_level": "3",
    "before": '["fold-batch-norm"]',
    "shapes": "{ x = [1, 224, 224, 3] }",
    "outputs": '["logits"]',
    "symbolic_batch": "true",
    "engine": '"relax"',
    "plugins": '["ops.py"]',
    "python": '"venv/bin/python"',
    "stock": "true",
    "timeout": "600",
    "fix_budget": "120",
}


@dataclass(frozen=True)
class Waiver:
    code: str
    reason: str
    against: Literal["baseline", "reference", "both"] = "both"
    nodes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Check:
    """Paths are as the config spells them."""

    name: str
    model: str
    reference: str = ""
    baseline: bool | None = None
    """None leaves it to `needs_baseline`."""
    max_regions: int | None = None
    min_offloaded_macs: float | None = None
    max_boundary_bytes: int | None = None
    waiver: list[Waiver] = field(default_factory=list)
    backend: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    opt_level: int | None = None
    before: list[str] = field(default_factory=list)
    shapes: dict[str, list[int]] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)
    symbolic_batch: bool = False
    engine: str = ""
    plugins: list[str] = field(default_factory=list)
    python: str = ""
    stock: bool = False
    timeout: float = Config.timeout
    fix_budget: float = Config.fix_budget

    @property
    def has_budgets(self) -> bool:
        budgets = self.max_regions, self.min_offloaded_macs, self.max_boundary_bytes
        return any(budget is not None for budget in budgets)

    @property
    def needs_baseline(self) -> bool:
        return bool(self.baseline) or not (self.reference or self.has_budgets)


def read_check(table: Any) -> Check:
    check = _build(Check, table)
    if check.baseline is False and check.needs_baseline:
        raise PartdiffError("nothing would be checked. Give a reference, a budget or a baseline.")
    for key in ("max_regions", "max_boundary_bytes"):
        if table.get(key, 0) < 0:
            raise PartdiffError(f"'{key}' is {table[key]}. Give 0 or more.")
    if not 0 <= table.get("min_offloaded_macs", 0) <= 1:
        raise PartdiffError(
            f"'min_offloaded_macs' is {check.min_offloaded_macs}. Give a fraction, such as 0.95."
        )
    if not _is_plain(check.options):
        raise PartdiffError("'options' holds a date, inf or nan. Put that value in quotes.")
    if check.backend == "all":
        raise PartdiffError("a check has one backend. Write a [[check]] for each.")
    for waiver in check.waiver:
        _require_waivable(waiver.code)
    return check


def require_known(keys: Iterable[str], known: Iterable[str]) -> None:
    choices = list(known)
    for key in keys:
        if key not in choices:
            raise PartdiffError(f"unknown key '{key}'. {did_you_mean(key, choices, most=30)}")


def _build(kind: type[T], table: Any) -> T:
    if not isinstance(table, dict):
        raise PartdiffError(f"{table!r:.40} is not a table. Give keys and their values.")
    fields = {each.name: each for each in dataclasses.fields(typing.cast(Any, kind))}
    require_known(table, fields)
    values = {}
    for key, hint in typing.get_type_hints(kind).items():
        advice = f"Write it like this: {key} = {_EXAMPLES[key]}"
        if key not in table:
            if fields[key].default is fields[key].default_factory:  # both are MISSING
                raise PartdiffError(f"'{key}' is missing. {advice}")
            continue
        try:
            values[key] = _value(hint, table[key])
        except DecodeError as error:
            raise PartdiffError(f"'{key}': {error}. {advice}") from None
    return kind(**values)


def _value(hint: Any, value: Any) -> Any:
    if hint is str and isinstance(value, str) and not value.strip():
        raise DecodeError("it is empty")
    if hint != list[Waiver]:
        optional = isinstance(hint, types.UnionType)  # TOML has no null
        return decode(typing.get_args(hint)[0] if optional else hint, value)
    try:
        return [_build(Waiver, each) for each in (value if isinstance(value, list) else [value])]
    except PartdiffError as error:
        raise PartdiffError(f"waiver: {error}") from None


def _is_plain(value: Any) -> bool:
    """Whether JSON can hold it."""
    if isinstance(value, (Mapping, list)):
        return all(map(_is_plain, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, (str, int)) or (isinstance(value, float) and math.isfinite(value))


def _require_waivable(code: str) -> None:
    codes = [cause.code for cause in CAUSES]
    if code not in codes:
        raise PartdiffError(f"waiver: unknown finding code '{code}'. {did_you_mean(code, codes)}")
    if code == pipeline_failed.CAUSE.code:
        raise PartdiffError(f"waiver: '{code}' cannot be waived. Mend the check, or remove it.")
