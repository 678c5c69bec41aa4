"""Reads TVM's build flags once. Stock TVM copies them all for each axis that it compiles."""

from __future__ import annotations

import functools

from partdiff.worker.process.patches import Patch

NAME = "TVM's build flags are read once"

_FLAGS = Patch("tvm.relay.backend.te_compiler:libinfo", "read the build flags only once")


def install() -> None:
    _FLAGS.apply(functools.lru_cache(maxsize=None)(_FLAGS.current()))
