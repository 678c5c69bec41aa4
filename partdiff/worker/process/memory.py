"""Keeps an import's passing copies of the weights from staying in the worker's memory."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import platform
from typing import Iterator

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # as in glibc's malloc.h
_A_WEIGHT, _MOST_THAT_GLIBC_ALLOWS = 1 << 18, 1 << 25


@contextlib.contextmanager
def given_back() -> Iterator[None]:
    """What is freed meanwhile goes back to the system, and so does the garbage at the end.

    glibc would keep a freed block of up to 32 MB for the next. That suits the tasks that follow,
    which make and drop many arrays of one size.
    """
    _keep_blocks_below(_A_WEIGHT)
    yield
    gc.collect()
    gc.freeze()  # or each task would search all that for garbage, and copy its pages
    _keep_blocks_below(_MOST_THAT_GLIBC_ALLOWS)


def _keep_blocks_below(size: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.malloc_trim(0)
        libc.mallopt(_MMAP_THRESHOLD, size)
        libc.mallopt(_TRIM_THRESHOLD, 2 * size)
