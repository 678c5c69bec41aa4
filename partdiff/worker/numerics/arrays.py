"""The type of a tensor's values."""

from __future__ import annotations

import numpy as np

Array = np.ndarray
"""Without parameters, which the numpy of an old TVM build does not take."""
