"""Reads a rules file, which describes an accelerator, into plain data for a worker."""

from __future__ import annotations

import codecs
import re
import tomllib
from pathlib import Path
from typing import Any

from partdiff.errors import PartdiffError
from partdiff.formats.rules.entry import Entry, Problems
from partdiff.formats.rules.schema import read_rules

__all__ = ["load_rules"]


def load_rules(path: Path) -> dict[str, Any]:
    """Raises one PartdiffError that lists every mistake by its key."""
    problems = Problems()
    default_name = re.sub(r"[^A-Za-z0-9_]", "_", path.stem)
    rules = read_rules(Entry(_parse(path), "", problems), default_name)
    if problems.certain:
        raise PartdiffError(f"{path}: mend these rules:\n  " + "\n  ".join(problems.lines))
    return rules


def _parse(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise PartdiffError(
            f"{path}: cannot read this rules file: {error.strerror}. Check the path."
        ) from None
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return tomllib.loads(re.sub(r"\r\n?", "\n", data.decode("utf-16" if wide else "utf-8-sig")))
    except UnicodeDecodeError:
        raise PartdiffError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise PartdiffError(f"{path}: this is not valid TOML: {error}. Mend it there.") from None
