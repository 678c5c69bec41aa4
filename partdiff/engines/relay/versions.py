"""Which releases of TVM the Relay worker can use, going by their source."""

from __future__ import annotations

import re
from typing import Optional, Tuple

OLDEST = (0, 16)
"""`DictAttrs.get` is absent before."""
OLDEST_THAT_LOADS = (0, 12)
"""Importers record no spans before."""
USE_A_DUMP = (
    "Save what `print(mod)` gives after partitioning there, and pass that dump to partdiff, with "
    "--rerun and without --python."
)


def is_older(version: str, than: Tuple[int, int] = OLDEST) -> bool:
    found = re.match(r"(\d+)\.(\d+)", version)
    return found is not None and (int(found[1]), int(found[2])) < than


def problem(version: str) -> Optional[Tuple[str, str]]:
    """What is wrong with this version of TVM, and the next step."""
    return (too_old(version), USE_A_DUMP) if is_older(version) else None


def too_old(version: str) -> str:
    return (
        f"TVM {version} is older than {OLDEST[0]}.{OLDEST[1]}, the oldest that partdiff supports "
        "(only 0.19 is tested)"
    )
