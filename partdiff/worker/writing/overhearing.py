"""Notes what one of TVM's importers is given, after all of partdiff's workarounds."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator, List

from partdiff.worker.patches import Patch

REASON = "see what the importer is given, for `partdiff fix`"
TFLITE = Patch("tflite:Model.GetRootAsModel", REASON)


@contextlib.contextmanager
def overhearing(patch: Patch, keep: Callable[..., Any]) -> Iterator[List[Any]]:
    stock, calls = patch.current(), []

    def listener(*arguments: Any, **keywords: Any) -> Any:
        result = stock(*arguments, **keywords)
        calls.append(keep(*arguments, **keywords))  # so a graph comes after the graphs within it
        return result

    with patch.applied(listener):
        yield calls
