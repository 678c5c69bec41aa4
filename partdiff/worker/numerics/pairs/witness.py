"""Reduces an input that shows a difference to the one value that matters, if there is one."""

from __future__ import annotations

from typing import Callable, Optional

import numpy as np

from partdiff.worker.numerics.pairs.probes import Probe, Probes

Fails = Callable[[Probe], Optional[bool]]
"""Whether a probe shows a difference. None if the models do not admit it."""


def simplest(probes: Probes, probe: Probe, fails: Fails) -> Probe:
    """`probe` shows a difference, and so does the one that is returned."""
    for position, array in enumerate(probe.arrays):
        is_integer = array.dtype.kind in "iu" and array.itemsize > 1
        if not is_integer and position != probe.swept:
            continue
        # A mask is the usual integer, and models that part only beyond 0 and 1 may still do.
        flags = [fails(probes.with_value(probe, position, flag)) for flag in (0, 1)]
        agree_on_flags = is_integer and flags == [False, False] and not probes.has_lookup
        if position != probe.swept and not (agree_on_flags or probes.has_lookup):
            continue
        found = probes.with_value(probe, position, 2)
        if not (agree_on_flags and fails(found)):
            found = _bisected(probes, probe, position, fails)
        if fails(found):
            more = ", though they agree when it is 0 or 1" if agree_on_flags else ""
            return found._replace(words=found.words + more)
    return probe


def _bisected(probes: Probes, probe: Probe, position: int, fails: Fails) -> Probe:
    """With the first of the input's values that is needed. A sweep has the simplest first."""
    array = probe.arrays[position]
    values, firsts, ranks = np.unique(array, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    values, ranks = values[order], np.argsort(order)[ranks].reshape(array.shape)
    low, high = 0, len(values) - 1
    while low < high:
        middle, arrays = (low + high) // 2, list(probe.arrays)
        arrays[position] = np.where(ranks <= middle, array, values[0])
        if fails(probe._replace(arrays=arrays)):
            high = middle
        else:
            low = middle + 1
    return probes.with_value(probe, position, values[low])
