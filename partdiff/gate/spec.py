"""One `[[check]]` table, and what may stand in it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from partdiff.analysis.causes import CAUSES, pipeline_failed
from partdiff.config import OPTIONS, Config, Text, with_fields
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.formats.toml_files import Table, is_plain, listed, must

RUN_OPTIONS = [name for name, option in OPTIONS.items() if option.example]
EXAMPLES = {name: OPTIONS[name].example for name in RUN_OPTIONS} | {
    "code": '"unsupported-op"',
    "reason": '"why this is accepted"',
    "nodes": '["head/*"]',
    "name": '"mnist"',
    "model": '"mnist.onnx"',
    "reference": '"mnist.pb"',
    "baseline": "true",
    "max_regions": "1",
    "min_offloaded_macs": "0.95",
    "max_boundary_bytes": "4096",
    "same_outputs": "true",
    "min_cosine": "0.99",
    "min_snr_db": "20",
    "min_top1": "0.98",
    "max_estimated_seconds": "0.02",
    "waiver": '[{ code = "...", reason = "..." }]',
}
_RunOptions: Any = with_fields(RUN_OPTIONS)
_FRACTION = must(
    lambda v: isinstance(v, (int, float)) and 0 <= v <= 1, "{} is not a fraction, such as 0.95."
)


@dataclass(frozen=True)
class Waiver(Table):
    code: str
    reason: Text
    against: Literal["baseline", "reference", "both"] = "both"
    nodes: list[str] = field(default_factory=list)

    @field_validator("code")
    @classmethod
    def _waivable(cls, code: str) -> str:
        codes = [cause.code for cause in CAUSES]
        if code not in codes:
            raise ValueError(f"unknown finding code '{code}'. {did_you_mean(code, codes)}")
        if code == pipeline_failed.CAUSE.code:
            raise ValueError(f"'{code}' cannot be waived. Fix the check, or remove it.")
        return code


@dataclass(frozen=True)
class Check(Table, _RunOptions):
    """Paths are as the config spells them."""

    name: Text
    model: Text
    reference: Text = ""
    baseline: bool | None = None
    """None leaves it to `needs_baseline`."""
    max_regions: Annotated[int, Field(ge=0)] | None = None
    min_offloaded_macs: Annotated[float, _FRACTION] | None = None
    max_boundary_bytes: Annotated[int, Field(ge=0)] | None = None
    same_outputs: bool = False
    min_cosine: Annotated[float, _FRACTION] | None = None
    min_snr_db: Annotated[float, Field(allow_inf_nan=False)] | None = None
    min_top1: Annotated[float, _FRACTION] | None = None
    max_estimated_seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    waiver: Annotated[list[Waiver], listed] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.baseline is False and self.needs_baseline:
            raise ValueError("nothing would be checked. Give a reference, a budget or a baseline.")
        if (self.same_outputs or self.has_agreement) and not self.reference:
            raise ValueError("there is nothing to compare the outputs with. Give a reference.")

    @property
    def has_agreement(self) -> bool:
        return any(least is not None for least in (self.min_cosine, self.min_snr_db, self.min_top1))

    @property
    def has_budgets(self) -> bool:
        budgets = self.max_regions, self.min_offloaded_macs, self.max_boundary_bytes
        return any(budget is not None for budget in (*budgets, self.max_estimated_seconds))

    @property
    def needs_baseline(self) -> bool:
        return bool(self.baseline) or not (self.reference or self.has_budgets)

    @field_validator(*RUN_OPTIONS)
    @classmethod
    def _runnable(cls, value: Any, info: ValidationInfo) -> Any:
        try:
            Config(**{str(info.field_name): value})
        except PartdiffError as error:
            raise ValueError(str(error).replace(f"'{info.field_name}'", "it", 1)) from None
        if not is_plain(value):
            raise ValueError("it holds a date, inf or nan. Put that value in quotes.")
        if (info.field_name, value) == ("backend", "all"):
            raise ValueError("a check has one backend. Write a [[check]] for each.")
        return value
