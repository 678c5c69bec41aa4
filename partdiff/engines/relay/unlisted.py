"""The `partition_for_NAME` functions of an installed TVM, which may be older or a vendor's."""

from __future__ import annotations

import importlib.util
import re
from pathlib import Path
from typing import Dict, Optional

from partdiff import catalog
from partdiff.errors import PartdiffError

PACKAGE = "tvm.relay.op.contrib"
_DEFINED = re.compile(rb"^def partition_for_(\w+)", re.MULTILINE)
_REMOVED = {"cmsisnn": "0.8 to 0.18", "ethosu": "0.8 to 0.18", "ethosn": "0.9 to 0.18"}


def module_of(backend: str, tvm_folder: Optional[Path] = None) -> str:
    """By default in this Python's TVM. It reads the source, as an import registers operators."""
    if tvm_folder is None:
        spec = importlib.util.find_spec("tvm")
        tvm_folder = Path(spec.origin if spec and spec.origin else "").parent
    folder = tvm_folder.joinpath(*PACKAGE.split(".")[1:])
    found: Dict[str, str] = {}
    for file in sorted(folder.rglob("*.py")):
        parts = file.relative_to(folder).with_suffix("").parts
        module = ".".join(part for part in (PACKAGE, *parts) if part != "__init__")
        found.update((name.decode(), module) for name in _DEFINED.findall(file.read_bytes()))
    if backend in found:
        return found[backend]
    name = backend.replace("-", "")
    if name in _REMOVED and name not in found:
        raise PartdiffError(
            f"backend '{name}' is in TVM {_REMOVED[name]}, and not in this one. Give --python a "
            "Python with TVM 0.16 to 0.18, or pass a dump: what `print(mod)` gives there after "
            "partitioning."
        )
    raise catalog.unknown_backend(backend, [*catalog.backends("relay"), *found])
