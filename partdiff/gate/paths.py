"""A config's paths, as this machine needs them and as a baseline may keep them."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from partdiff import catalog
from partdiff.config import Config, for_side
from partdiff.errors import PartdiffError
from partdiff.formats.toml_files import QUOTING
from partdiff.gate.spec import RUN_OPTIONS, Check

MODEL_SIDE = "right"

_LONGEST_NAME = 200
_UNSAFE = re.compile(
    r'[\x00-\x1f\x7f<>:"/\\|?*%]|^(?=(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|$)).', re.IGNORECASE
)


def file_name(name: str) -> str:
    """The name itself, with %XX for whatever Linux, macOS or Windows would refuse."""
    if re.search(r"^[./\\]|[/\\]\.\.", name):
        raise PartdiffError(
            "the name looks like a path. Start it with a letter, and leave out '..'."
        )
    safe = _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", unicodedata.normalize("NFC", name))
    if len(safe.encode()) > _LONGEST_NAME:
        raise PartdiffError(f"the name is too long for a file. Keep to {_LONGEST_NAME} bytes.")
    return f"{safe}.json"


def locate(written: str, folder: Path) -> str:
    if re.search(r"[\x00-\x1f]", written):
        raise PartdiffError(f"the path {written!r} has a control character. {QUOTING}")
    return str(folder / os.path.expanduser(_slashed(on_disk(written))))  # noqa: PTH111


def on_disk(name: str) -> str:
    """A config is UTF-8 whatever the locale is, and so are the names of its files."""
    return os.fsdecode(name.encode())


def models(check: Check, folder: Path) -> list[str]:
    """The sides of a diff: the reference if there is one, then the model."""
    return [locate(each, folder) for each in (check.reference, check.model) if each]


def run_config(check: Check, folder: Path) -> Config:
    def located(value: str) -> str:
        return _with_file(_own_module(value, folder), lambda file: locate(file, folder))

    def step(value: str) -> str:
        rest = for_side(value, "left") or for_side(value, MODEL_SIDE) or value
        return value.removesuffix(rest) + located(rest)

    models(check, folder)
    written = Config(**{name: getattr(check, name) for name in RUN_OPTIONS})
    python = check.python
    if python and _slashed(python).name != python:  # a bare name is found on PATH
        python = Path(locate(python, folder)).absolute()
    local: dict[str, Any] = {
        "backend": check.backend and located(check.backend),
        "before": list(map(step, check.before)),
        "device": check.device and locate(check.device, folder),
        "inputs": {name: locate(file, folder) for name, file in check.inputs.items()},
        "plugins": list(map(located, check.plugins)),
        "python": python,
    }
    config = replace(written, **local)
    if check.reference:
        return config
    # The model is the only side, and so is not `right` to the runner.
    unused = written.unused_by([MODEL_SIDE])
    notes = [f"The check has no reference, so {unused} did not apply."] if unused else []
    return replace(config.on_side(MODEL_SIDE), notes=notes)


def portable(value: str) -> str:
    """A backend, step or plugin without its folder, which differs from machine to machine."""
    return _with_file(value, lambda file: _slashed(file).name)


def _slashed(written: str) -> PurePosixPath:
    return PurePosixPath(written.replace("\\", "/"))


def _with_file(value: str, change: Callable[[str], str]) -> str:
    """Change the FILE of `FILE.toml`, `FILE.py` or `FILE.py:function`."""
    if catalog.is_rules(value) or value.endswith(".py"):
        return change(value)
    source, _, function = value.rpartition(":")
    return f"{change(source)}:{function}" if source.endswith(".py") else value


def _own_module(value: str, folder: Path) -> str:
    """`module:function` finds a module beside the config, wherever the gate is run from."""
    module, _, function = value.rpartition(":")
    beside = module.isidentifier() and (folder / f"{module}.py").is_file()
    return f"{module}.py:{function}" if beside else value
