"""The one way in which partdiff changes TVM, ONNX or TensorFlow.

A module declares each `Patch` at its top level, so `partdiff doctor --verbose` can list them all.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Dict, Iterator, Tuple

from partdiff.errors import PartdiffError

DECLARED: Dict[str, Declared] = {}


@dataclass(frozen=True)
class Declared:
    target: str
    reason: str
    """Completes "partdiff replaces it to"."""

    def __post_init__(self) -> None:
        assert DECLARED.setdefault(self.target, self) is self, f"{self.target} is patched twice"

    def exists(self) -> bool:
        return True


class AddedModule(Declared):
    """The target is the name of a module, which partdiff puts into `sys.modules`."""

    def apply(self, *modules: ModuleType) -> None:
        """The module itself, and any that lie in it."""
        sys.modules.update({module.__name__: module for module in modules})

    @contextlib.contextmanager
    def applied(self, *modules: ModuleType) -> Iterator[None]:
        """No trace is left, so that the real one can be imported afterwards."""
        self.apply(*modules)
        try:
            yield
        finally:
            self.remove()

    def remove(self) -> None:
        for name in [name for name in sys.modules if f"{name}.".startswith(f"{self.target}.")]:
            del sys.modules[name]


class TypeRelation(Declared):
    """The target is an operator of Relay, whose type relation is replaced."""

    def current(self) -> Any:
        return self._operator().op_type.type_constraints[0].func.func

    def apply(self, replacement: Any) -> None:
        name = f"partdiff.{self.target}"
        sys.modules["tvm"].register_func(f"tvm.relay.type_relation.{name}", replacement)
        self._operator().add_type_rel(name)

    def _operator(self) -> Any:
        return sys.modules["tvm"].ir.Op.get(self.target)


class GlobalFunction(Declared):
    """The target is a function in TVM's registry, which its C++ code looks up for each call."""

    def current(self) -> Any:
        return sys.modules["tvm"].get_global_func(self.target)

    def apply(self, replacement: Any) -> None:
        sys.modules["tvm"].register_func(self.target, replacement, override=True)


class Patch(Declared):
    """The target is `module:attribute`. The attribute may be dotted."""

    def exists(self) -> bool:
        with contextlib.suppress(PartdiffError):
            return bool(self._place())
        return False

    def current(self) -> Any:
        return getattr(*self._place())

    def apply(self, replacement: Any) -> None:
        setattr(*self._place(), replacement)

    @contextlib.contextmanager
    def applied(self, replacement: Any) -> Iterator[None]:
        before = self.current()
        self.apply(replacement)
        try:
            yield
        finally:
            self.apply(before)

    def _place(self) -> Tuple[Any, str]:
        """Assigning to a name that the library does not have would do nothing, in silence."""
        module, _, path = self.target.partition(":")
        *owners, name = path.split(".")
        try:
            owner = functools.reduce(getattr, owners, importlib.import_module(module))
            getattr(owner, name)
        except (ImportError, AttributeError):
            raise PartdiffError(
                f"{module} has no {path}, which partdiff replaces to {self.reason}. "
                "Run `partdiff doctor --verbose`, with the same --python if you gave one."
            ) from None
        return owner, name
