"""Reads the table `[device]`, from a file of its own or from a rules file."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from partdiff.errors import PartdiffError
from partdiff.formats.toml_files import Table, must, read_toml, validate
from partdiff.snapshot.device import Device

EXAMPLES = {
    "host_macs_per_second": "5e9",
    "accelerator_macs_per_second": "1e12",
    "link_bytes_per_second": "2e9",
    "launch_seconds": "50e-6",
}


def _number_from(least: float) -> Any:
    # Within these bounds no time overflows, and nan fails them too.
    return must(
        lambda value: type(value) in (int, float) and least <= value <= 1e30,
        f"{{}} is not a number from {least:g} to 1e30. Give it without quotes or a unit.",
    )


Rate = Annotated[float, _number_from(1)]


@dataclass
class DeviceTable(Table):
    host_macs_per_second: Rate
    accelerator_macs_per_second: Rate
    link_bytes_per_second: Rate
    launch_seconds: Annotated[float, _number_from(0)]


@dataclass
class _WithDevice(Table):
    device: DeviceTable


def load_device(path: Path) -> Device:
    """The file has the table, as a rules file may, or else nothing but the table's keys."""
    file = read_toml(path)
    try:
        if "device" in file:
            table = validate(_WithDevice, {"device": file["device"]}, examples=EXAMPLES).device
        else:
            table = validate(DeviceTable, file, examples=EXAMPLES)
    except PartdiffError as error:
        raise PartdiffError("\n  ".join([f"{path}: fix these figures:", *error.args])) from None
    return Device(**dataclasses.asdict(table))


def device_in_rules(path: Path) -> Device | None:
    return load_device(path) if "device" in read_toml(path) else None
