"""Boils an exception from TVM down to one sentence and a place."""

from __future__ import annotations

import re
import traceback
from pathlib import Path
from typing import Tuple

_STACK_LINE = re.compile(r'\s+(\d+: |File "|at |\[bt\])|Traceback \(most|Stack trace')
_BOILERPLATE = re.compile(
    r"-{10,}|An error occurred during the execution of TVM\.|For more information, please see: \S+"
    r"|The source maps are not populated .*? for error reporting\."
)
_PREFIX = re.compile(r"^((\w+\.)*\w*(?:Error|Exception): )+")
_PLUMBING = {"_ffi", "tvm_ffi", "partdiff", "<frozen importlib._bootstrap>"}
_LONGEST = 600


def describe(error: BaseException) -> Tuple[str, str]:
    """The cause without any C++ stack trace, and the last Python line outside the plumbing."""
    lines = str(error).splitlines()
    stack = [number for number, line in enumerate(lines) if _STACK_LINE.match(line)]
    if stack:  # the message stands after the stack in TVM 0.19, and before it in older ones
        lines = lines[stack[-1] + 1 :] or lines[: stack[0]]
    text = _PREFIX.sub("", " ".join(_BOILERPLATE.sub("", " ".join(lines)).split()))
    text = re.sub(r"0x[0-9a-f]{6,}", "0x...", text)  # addresses differ from run to run
    if len(text) > _LONGEST:
        text = text[:_LONGEST] + "..."
    name = type(error).__name__
    return (f"{name}: {text}" if text else name), _location(error)


def _location(error: BaseException) -> str:
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        module = str(frame.f_globals.get("__name__", ""))
        path = Path(frame.f_code.co_filename)
        plumbing = _PLUMBING.intersection(module.split(".")) or module == "tvm.ir.transform"
        if not plumbing and path.suffix == ".py":
            return f"{path.name}:{line}"
    return ""
