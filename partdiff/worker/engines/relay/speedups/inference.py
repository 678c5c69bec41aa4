"""Leaves out the type inferences whose result is known already, or is read by no one.

They are most of a pipeline's time. Every function pass ends with one, and PartitionGraph infers
the whole module again for each region.
"""

from __future__ import annotations

from collections import deque
from typing import Any, Callable, Deque, Dict, Iterable, List, Optional

import tvm
from tvm import relay

from partdiff.worker.engines.relay.values import address, items

NAME = "types are inferred only where they are new, and will be read"

INFER = "InferType"
_ANNOTATING = ("AnnotateTargetFunc", "MergeCompilerRegions")
_READ_NO_TYPES = (INFER, "MergeCompilerRegions", "FlattenNestedTuples")
_BEFORE_OUTLINING = "RemoveDefaultAnnotations"
_REWRITTEN = "_tmp"
"""Before each pattern, TVM's rewriter infers a copy of the module, and reads only this function."""


class Inferences:
    """Follows the passes of a run, and says which InferType need not take place."""

    def __init__(self) -> None:
        self._typed: Deque[Dict[int, Any]] = deque(maxlen=4)
        """The functions that the last few inferences made, by address."""
        self._held: List[Any] = []
        """The modules that Python code has passed in, and may use again."""
        self._annotating: Optional[Any] = None
        """The function whose types no pass reads until it is outlined."""
        self._outlining: Optional[Any] = None
        self._annotated: Any = None

    def call(self, run: Callable[[Any], Any], module: Any, infers_first: bool) -> Any:
        """InferType returns a copy, so later passes must not be given the caller's module."""
        self._held.append(module)
        try:
            return run(module.clone() if infers_first else module)
        finally:
            self._held.pop()
            if not self._held:
                self._annotating = self._outlining = None

    def is_needless(self, module: Any) -> bool:
        if self._outlining is not None and module.same_as(self._outlining):
            if not module["main"].same_as(self._annotated):
                _type_regions(module)
            return True  # another follows, once the regions have their names
        if self._annotating is not None and _is_version_of(_sole_main(module), self._annotating):
            return True
        if _REWRITTEN in module and not any(_REWRITTEN in held for held in self._held):
            return any(address(module[_REWRITTEN]) in each for each in self._typed)
        functions = _functions(module).keys()
        is_known = any(functions == each.keys() for each in self._typed)
        return is_known and not any(module.same_as(held) for held in self._held)

    def before_pass(self, module: Any, name: str, planned: Iterable[str]) -> None:
        """`planned` names the passes that follow."""
        if name == _BEFORE_OUTLINING:
            self._annotating = None
        elif name in _ANNOTATING and (main := _sole_main(module)) is not None:
            reader = next((each for each in planned if each not in _READ_NO_TYPES), "")
            self._annotating = main if reader == _BEFORE_OUTLINING else None
        elif name == "PartitionGraph" and (main := _sole_main(module)) is not None:
            self._outlining, self._annotated = module, main

    def after_pass(self, module: Any, name: str) -> None:
        if name == INFER:
            self._typed.append(_functions(module))
        elif name == "PartitionGraph":
            self._outlining = None


def _sole_main(module: Any) -> Optional[Any]:
    is_sole = len(module.functions) == 1 and "main" in module
    return module["main"] if is_sole else None


def _is_version_of(function: Optional[Any], typed: Any) -> bool:
    """A backend's check may infer some part of the function, in a module of its own."""
    if function is None or function.ret_type is None:
        return False
    ours, theirs = ([*items(each.params), each.ret_type] for each in (function, typed))
    return list(map(address, ours)) == list(map(address, theirs))


def _functions(module: Any) -> Dict[int, Any]:
    return {address(function): function for function in module.functions.values()}


def _type_regions(module: Any) -> None:
    """A region with several results has no declared type, and `main` cannot be typed without."""
    regions = {name: each for name, each in module.functions.items() if each.ret_type is None}
    with tvm.transform.PassContext():
        typed = relay.transform.InferType()(tvm.IRModule(regions))
    for name in regions:
        module.update_func(name, typed[name])
