"""Keeps a command's outputs from overwriting anything that it reads."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from partdiff.config import Config, for_side
from partdiff.errors import PartdiffError
from partdiff.files import is_stream, require_writable
from partdiff.formats.parts import parts

Name = str | os.PathLike[str]


@dataclass(eq=False)
class _Guard:
    outputs: dict[object, Path]
    """By their identity."""
    refusal: PartdiffError | None = None

    def check(self, inputs: Iterable[Name]) -> None:
        for each in inputs if self.outputs else ():
            if output := self.outputs.get(_identity(each)):
                alias = "" if Path(each).absolute() == output.absolute() else f", {each}"
                self.refusal = PartdiffError(
                    f"{output}: this would overwrite an input{alias}. Choose another path."
                )
                raise self.refusal


_guards: list[_Guard] = []
_ever_read: set[str] = set()


@contextlib.contextmanager
def sparing_inputs(outputs: Iterable[Path | None], inputs: Iterable[Name]) -> Iterator[None]:
    """Run inside this block, and write after it.

    It raises as soon as an output is known to be an input: at once for `inputs` and their parts,
    and for any other file when a session reads it.
    """
    guard = _Guard({})
    for output in filter(None, outputs):
        require_writable(output)
        if _identity(output) in guard.outputs and not is_stream(output):
            raise PartdiffError(f"{output}: this run already uses that file. Choose another path.")
        guard.outputs[_identity(output)] = output
    guard.check(part for each in inputs for part in parts(Path(each)))
    _guards.append(guard)
    try:
        yield
    finally:
        _guards.remove(guard)
    if guard.refusal:  # the block may have taken it for one check's or one trial's error
        raise guard.refusal


def sparing_run(
    output: Path | None, models: Iterable[Name], keywords: Mapping[str, Any]
) -> contextlib.AbstractContextManager[None]:
    """The same for one run, whose inputs are its models and the files that its options name."""
    return sparing_inputs([output], [*models, *named_files(Config(**keywords))])


def named_files(config: Config) -> list[str]:
    """The rules, Python files, data and interpreter that the options name."""
    steps = [for_side(step, "left") or for_side(step, "right") for step in config.before]
    values = map(str, [config.backend, *steps, *config.plugins])
    names = [name for value in values for name in (value, value.rpartition(":")[0])]
    files = [name for name in names if name.lower().endswith((".py", ".toml"))]
    files += config.inputs.values()
    return [*files, os.fspath(config.python)] if config.python else files


def note_read(paths: Iterable[Name]) -> None:
    """For sessions, in whichever thread they run."""
    # Not `Path`: each cache entry names thousands of files, and nearly all are absolute.
    absolute = [os.fspath(p if os.path.isabs(p) else Path(p).absolute()) for p in paths]  # noqa: PTH117
    _ever_read.update(absolute)
    for guard in _guards.copy():
        guard.check(absolute)


def require_unread(output: Path) -> None:
    """For an output that is named only after the run: no session of this process has read it."""
    if os.path.isfile(output):  # noqa: PTH113
        _Guard({_identity(output): output}).check(_ever_read.copy())


def _identity(path: Name) -> object:
    """The same for every link to a file, and for every name of one that is yet to be written."""
    try:
        status = Path(path).stat()
    except FileNotFoundError:
        return os.path.realpath(path)
    except (OSError, ValueError):
        return path
    return status.st_dev, status.st_ino
