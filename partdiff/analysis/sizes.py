"""Byte counts that can be read at a glance."""

from __future__ import annotations

LARGE = 1_000_000


def size(nbytes: int, unit: str = "bytes") -> str:
    """Such as "3,176 bytes", or from a million on "12.5 MB"."""
    if nbytes < LARGE:
        return f"{nbytes:,} {unit}".rstrip()
    megabytes = round(nbytes / LARGE, 1)
    return f"{megabytes:.1f} MB" if megabytes < 1000 else f"{megabytes / 1000:,.2f} GB"
