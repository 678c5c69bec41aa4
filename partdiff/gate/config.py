"""Finds and reads `partdiff.toml`, or `[tool.partdiff]` in `pyproject.toml`."""

from __future__ import annotations

import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from partdiff.errors import PartdiffError, did_you_mean
from partdiff.formats.toml_files import read_toml, validate
from partdiff.gate import paths
from partdiff.gate.spec import EXAMPLES, Check
from partdiff.runner.overwrites import named_files

_START = "Add a [[check]] table with a name, a model and a backend."


@dataclass(frozen=True)
class Suite:
    path: Path
    checks: list[Check]

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def baselines(self) -> Path:
        return self.folder / "partdiff-baselines"

    def baseline_path(self, check: Check) -> Path:
        return self.baselines / paths.on_disk(paths.file_name(check.name))

    def baseline_files(self) -> list[Path]:
        """Of the checks that may have one, whether or not it is there."""
        return [self.baseline_path(check) for check in self.checks if check.baseline is not False]

    def input_files(self) -> list[str]:
        """The config, and the models and other files that any check names."""
        files = [str(self.path)]
        for check in self.checks:
            files += paths.models(check, self.folder)
            files += named_files(paths.run_config(check, self.folder))
        return files


def load_suite(config: str | os.PathLike[str] | None) -> Suite:
    path = Path(config) if config is not None and not Path(config).is_dir() else _find(config)
    document = read_toml(path)
    try:
        return Suite(path, _checks(_section(document, path)))
    except PartdiffError as error:
        raise PartdiffError(f"{path}: {error}") from None


def _find(folder: str | os.PathLike[str] | None) -> Path:
    """In the given folder, or else in the current one or the nearest above it."""
    upwards = [Path(*[".."] * steps) for steps in range(len(Path.cwd().parents) + 1)]
    for each in upwards if folder is None else [Path(folder)]:
        own, project = each / "partdiff.toml", each / "pyproject.toml"
        if own.exists():
            return own
        if project.is_file() and _tool_section(read_toml(project)) is not None:
            return project
    where = "this folder or above it" if folder is None else os.fspath(folder)
    raise PartdiffError(
        f"there is no partdiff.toml, and no pyproject.toml with [tool.partdiff], in {where}. "
        "Write one with a [[check]] table for each model, or give --config FILE."
    )


def _tool_section(document: dict[str, Any]) -> Any:
    tools = document.get("tool")
    return tools.get("partdiff") if isinstance(tools, dict) else None


def _section(document: dict[str, Any], path: Path) -> Any:
    section = _tool_section(document)
    if path.name != "pyproject.toml" and (section is None or "check" in document):
        return document
    if not isinstance(section, dict):
        raise PartdiffError("there is no [tool.partdiff]. Add a [[tool.partdiff.check]] table.")
    return section


def _checks(section: dict[str, Any]) -> list[Check]:
    tables = section.get("check", [])
    found = [
        f"{key}: unknown key. {did_you_mean(key, ['check'])}" for key in section if key != "check"
    ]
    if not isinstance(tables, list):
        raise PartdiffError("'check' is not a list of tables. Start each with [[check]].")
    checks: dict[str, Check] = {}
    for number, table in enumerate(tables, 1):
        name = table.get("name") if isinstance(table, dict) else None
        label = f"check '{name}'" if name and isinstance(name, str) else f"check {number}"
        try:
            check = validate(Check, table, examples=EXAMPLES)
            paths.run_config(check, Path())
            # Some file systems ignore case, and how an accent is encoded.
            key = unicodedata.normalize("NFC", paths.file_name(check.name).casefold())
            if checks.setdefault(key, check) is not check:
                raise PartdiffError(
                    f"it would share a baseline file with '{checks[key].name}'. Rename one."
                )
        except PartdiffError as error:
            found += [f"{label}: {mistake}" for mistake in error.args]
    if found:
        raise PartdiffError("\n  ".join(["fix this config:", *found]))
    if not checks:
        raise PartdiffError(f"there is nothing to check. {_START}")
    return list(checks.values())
