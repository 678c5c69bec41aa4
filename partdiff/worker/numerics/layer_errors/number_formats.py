"""Between real numbers and the values that a file's tensor holds."""

from __future__ import annotations

from typing import Any, Iterable, List, Mapping, NamedTuple, Optional, Tuple

import numpy as np

from partdiff.worker.numerics.arrays import Array
from partdiff.worker.numerics.layer_errors.network import FileNetwork
from partdiff.worker.numerics.layer_errors.operators import CONVERSION, MOVE, kind_of
from partdiff.worker.numerics.runtimes.messages import QuantisationParameters

Limits = Tuple[float, float]
"""The least and the greatest real number that a tensor holds without clipping it."""
_HALF = float(np.finfo(np.float16).max)


class NumberFormat(NamedTuple):
    dtype: str
    quantisation: Optional[QuantisationParameters] = None
    """Of its integers, or of those that it was dequantised from."""

    @property
    def is_real(self) -> bool:
        """Indices and flags are not, nor integers whose scale is unknown."""
        return self.dtype.startswith("float") or self.quantisation is not None

    def to_real(self, stored: Array) -> Any:
        if self.quantisation is None or self.dtype.startswith("float"):
            return stored
        return dequantise(stored, self.quantisation)

    def to_stored(self, real: Array) -> Any:
        """Rounded and clipped as the file would."""
        if self.quantisation is not None:
            scale, zero_point, dtype = self.quantisation
            with np.errstate(over="ignore"):
                steps = np.rint(np.nan_to_num(real).astype(np.float32) / np.float32(scale))
            real = np.clip(steps + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max)
            if self.dtype.startswith("float"):
                real = dequantise(real, self.quantisation)
        with np.errstate(over="ignore"):
            return np.asarray(real, self.dtype)

    def rounded(self, real: Array) -> Any:
        return self.to_real(self.to_stored(real))


def dequantise(steps: Array, quantisation: QuantisationParameters) -> Any:
    real = (steps.astype(np.float32) - quantisation.zero_point) * np.float32(quantisation.scale)
    return np.asarray(real)


def limits(formats: Iterable[NumberFormat]) -> Optional[Limits]:
    """What passes through all of them. Half a step beyond the last value is still rounding."""
    found: List[Limits] = []
    for each in formats:
        if each.quantisation is not None:
            scale, zero_point, dtype = each.quantisation
            least, greatest = np.iinfo(dtype).min - 0.5, np.iinfo(dtype).max + 0.5
            found.append(((least - zero_point) * scale, (greatest - zero_point) * scale))
        if each.dtype == "float16":
            found.append((-_HALF, _HALF))
    if not found:
        return None
    return max(low for low, _ in found), min(high for _, high in found)


def format_of(
    network: FileNetwork, quantised: Mapping[str, QuantisationParameters], tensor: str, dtype: str
) -> NumberFormat:
    """A float tensor that comes straight from integers can hold only what they can."""
    while tensor not in quantised and dtype.startswith("float"):
        step = network.writer(tensor)
        if step is None or kind_of(step.op) not in (CONVERSION, MOVE):
            break
        tensor = step.reads[0]
    return NumberFormat(dtype, quantised.get(tensor))
