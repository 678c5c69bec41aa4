"""Loads onnx-ir without sympy, which takes 30 MB and a third of a second in every worker.

onnx-ir needs it only for arithmetic on named sizes, and gets it then.
"""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import Any

from partdiff.worker.process.patches import AddedModule

_SYMPY = AddedModule("sympy", "load it only when onnx-ir uses it")
_ITS_USER = AddedModule("onnx_ir._symbolic_shapes", "load it only when onnx-ir uses it")


class _Postponed(ModuleType):
    """importlib's LazyLoader would not do, since an `import` statement wakes its modules."""

    def __init__(self, added: AddedModule) -> None:
        super().__init__(added.target)
        self._added = added

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            self._added.remove()
        return getattr(importlib.import_module(self.__name__), name)


def load() -> None:
    if "onnx_ir" in sys.modules or "sympy" in sys.modules:
        return
    with _SYMPY.applied(_Postponed(_SYMPY)), _ITS_USER.applied(_Postponed(_ITS_USER)):
        importlib.import_module("onnx_ir")
