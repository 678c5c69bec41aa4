"""Post-order without recursion, since a chain of operators can be any length."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from partdiff.formats.dumps.size_caps import DumpError

T = TypeVar("T", bound=Hashable)


def post_order(roots: Iterable[T], children: Callable[[T], Iterable[T]]) -> list[T]:
    finished: dict[T, None] = {}
    path: dict[T, None] = {}
    pending = [iter(roots)]
    while pending:
        for item in pending[-1]:
            if item in path:
                raise DumpError("its nodes form a cycle")
            if item not in finished:
                path[item] = None
                pending.append(iter(children(item)))
                break
        else:
            pending.pop()
            if path:
                finished[path.popitem()[0]] = None
    return list(finished)
