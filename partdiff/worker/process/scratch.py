"""A folder for a worker's files. The parent or the watchdog removes it, however the worker ends."""

from __future__ import annotations

import os
import shutil
from pathlib import Path


def emptied() -> Path:
    """A worker holds one model at a time, so what is there is from an earlier one."""
    folder = Path(os.environ["PARTDIFF_SCRATCH"])
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    return folder
