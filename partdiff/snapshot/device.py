"""The user's own figures for the hardware, from which partdiff estimates times."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Device:
    host_macs_per_second: float
    accelerator_macs_per_second: float
    link_bytes_per_second: float
    """Between the host and the accelerator, in either direction."""
    launch_seconds: float
    """What it takes to start one region."""
