"""Writing files so that a reader sees the old content or the new, never a part."""

from __future__ import annotations

import contextlib
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from partdiff.errors import PartdiffError
from partdiff.protocol.writing import data_name


def write_atomically(path: Path, content: str | bytes) -> None:
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    with _naming(path):
        if descriptor := _standard_stream(path):
            sys.stdout.flush()
            # Opening it anew would give a position of its own, and later text would land on this.
            with open(descriptor, "wb", closefd=False) as stream:
                stream.write(data)
        elif is_stream(path):
            with path.open("ab") as stream:
                stream.write(data)
        else:
            _replace_in_order([(path, data)])


def publish(files: Mapping[Path, Path]) -> None:
    """Copy each finished file to its destination, which is the key, with its external data.

    Nothing is replaced until all is on the disk, so a full disk changes nothing. If the process is
    killed, each model still has the data that belongs to it.
    """
    streams = [path for path in files if _standard_stream(path) or is_stream(path)]
    steps: list[tuple[Path, bytes | Path]] = []
    interim_files = []
    for destination, source in files.items():
        if destination in streams:
            continue
        data = source.with_name(data_name(source.name))
        if data.exists():
            # Two files cannot be replaced in one step. So the new model first reads its data under
            # another name, while the old model's data is replaced.
            if destination.exists():
                interim = _unused_name_like(destination.with_name(data.name))
                redirected = _with_data_name(source.read_bytes(), data.name, interim.name)
                steps += [(interim, data), (destination, redirected)]
                interim_files.append(interim)
            steps.append((destination.with_name(data.name), data))
        steps.append((destination, source))
    _replace_in_order(steps)
    for interim in interim_files:
        interim.unlink()
    for stream in streams:
        write_atomically(stream, files[stream].read_bytes())


def require_writable(path: Path) -> None:
    """Fail before a long run rather than after it."""
    try:
        target = path if _status(path) else path.resolve().parent
    except OSError as error:
        raise _unwritable(path, error.strerror or str(error)) from None
    if path.is_dir():
        raise _unwritable(path, "it is a folder")
    if not target.exists():
        raise _unwritable(path, f"the folder {target} does not exist")
    if not (_standard_stream(path) or os.access(target, os.W_OK)):
        raise _unwritable(path, "permission denied")


def is_stream(path: Path) -> bool:
    """A device, a pipe, or a descriptor such as /dev/fd/3: written to, and never replaced."""
    if _status(path) is None:
        return False
    while not re.fullmatch(r"/(dev|proc/.+)/fd", str(path.parent.resolve())):
        if not path.is_symlink():
            return not path.is_file()
        path = path.parent / path.readlink()
    return True


def working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise PartdiffError(
            "the working folder has been deleted. Change to one that exists."
        ) from None


def _status(path: Path) -> os.stat_result | None:
    """Unlike `exists`, this raises for a loop of links."""
    with contextlib.suppress(FileNotFoundError):
        return path.stat()
    return None


def _standard_stream(path: Path) -> int | None:
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def _replace_in_order(steps: list[tuple[Path, bytes | Path]]) -> None:
    """Write each content to a temporary file beside its path, and only then rename them all."""
    staged: list[Path] = []
    try:
        for path, content in steps:
            with _naming(path):
                staged.append(path.resolve().with_name(f".partdiff-{secrets.token_hex(8)}.tmp"))
                _write_new(staged[-1], content)
                with contextlib.suppress(FileNotFoundError):
                    shutil.copymode(path, staged[-1])
        for (path, _), temporary in zip(steps, staged, strict=True):
            with _naming(path):
                temporary.replace(path.resolve())
    finally:
        for temporary in staged:
            with contextlib.suppress(OSError):
                temporary.unlink()


def _write_new(path: Path, content: bytes | Path) -> None:
    with path.open("xb") as file:
        if isinstance(content, bytes):
            file.write(content)
        else:
            with content.open("rb") as source:
                shutil.copyfileobj(source, file)
        file.flush()
        os.fsync(file.fileno())


def _unused_name_like(data: Path) -> Path:
    """NAME.data becomes NAME.3f9c, which is just as long."""
    while True:
        other = data.with_suffix(f".{secrets.token_hex(2)}")
        if not other.exists():
            return other


def _with_data_name(model: bytes, old: str, new: str) -> bytes:
    """An ONNX file that names another data file. No length changes, so it need not be parsed."""
    entry = re.compile(b"(\n\x08location\x12.{1,2})" + re.escape(os.fsencode(old)), re.DOTALL)
    return entry.sub(lambda found: found[1] + os.fsencode(new), model)


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _unwritable(path, error.strerror or str(error)) from None


def _unwritable(path: Path, cause: str) -> PartdiffError:
    return PartdiffError(f"{path}: cannot write this file: {cause}. Choose another path.")
