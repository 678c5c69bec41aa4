"""Limits on what a model may ask for, well above real models. See docs/reference/inputs.md."""

from __future__ import annotations

from partdiff.errors import PartdiffError

NODES = 200_000
CHAIN = 10_000
"""Operators on the longest path. TVM's passes recurse along it."""
NESTING = 24
"""Functions within functions."""
TENSOR_BYTES = 16 << 30
"""All weights together, as declared; also each input."""


def require(path: str, found: int, limit: int, what: str) -> None:
    if found > limit:
        raise PartdiffError(
            f"{path}: this model has {found:,} {what}, and partdiff's limit is {limit:,}. "
            "Export a smaller part of it."
        )


def damaged(path: str, cause: str) -> PartdiffError:
    return PartdiffError(
        f"{path}: this model is damaged or truncated: {cause}. Copy or export it again."
    )
