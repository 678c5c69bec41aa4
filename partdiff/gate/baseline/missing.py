"""Tells a baseline that was never written from one that has gone astray."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from partdiff.analysis.wording.english import listing


def astray(path: Path, claimed: Collection[Path]) -> str:
    """Why there may be a baseline although `path` is not there. `claimed` is every check's."""
    folder = path.parent
    for each in (folder, path):
        if each.is_symlink() and not each.exists():
            return f"{each.name} is a link to {each.readlink()}, which is not there"
    if not os.path.lexists(folder):
        alike = [p.name for p in folder.parent.iterdir() if p.name.casefold() == folder.name]
        return f"the folder is spelt {alike[0]}" if alike else ""
    files = (each for each in folder.iterdir() if each.suffix.casefold() == path.suffix)
    unclaimed = sorted(each.name for each in files if each not in claimed)
    return f"no check uses {listing(unclaimed)}, which may be this one's" if unclaimed else ""
