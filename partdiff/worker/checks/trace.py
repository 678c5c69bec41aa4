"""Records the path that a backend's check takes, while it runs for real."""

from __future__ import annotations

import sys
import sysconfig
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, Callable, Dict, List, Optional, Tuple

_STANDARD_LIBRARY = sysconfig.get_paths()["stdlib"]
_COMPREHENSIONS = ("<listcomp>", "<genexpr>", "<setcomp>", "<dictcomp>")
_is_backend_code: Dict[CodeType, bool] = {}


@dataclass
class Activation:
    """One call of one of the backend's functions."""

    code: CodeType
    globals: Dict[str, Any]
    called_from: int
    lines: List[int] = field(default_factory=list)
    locals: Dict[str, Any] = field(default_factory=dict)
    result: Any = None
    calls: List[Activation] = field(default_factory=list)


def run_traced(check: Callable[..., Any], *arguments: Any) -> Tuple[Any, Optional[Activation]]:
    """The check's verdict, and its activation if it is written in Python."""
    roots: List[Activation] = []
    stack: List[Activation] = []

    def on_call(frame: FrameType, event: str, argument: Any) -> Any:
        if not _belongs_to_backend(frame):
            return None
        line = stack[-1].lines[-1] if stack and stack[-1].lines else 0
        activation = Activation(frame.f_code, frame.f_globals, line)
        (stack[-1].calls if stack else roots).append(activation)
        stack.append(activation)
        return on_step

    def on_step(frame: FrameType, event: str, argument: Any) -> Any:
        if event == "line":
            stack[-1].lines.append(frame.f_lineno)
        elif event == "return":
            activation = stack.pop()
            activation.locals, activation.result = dict(frame.f_locals), argument
        return on_step

    previous = sys.gettrace()
    sys.settrace(on_call)
    try:
        verdict = check(*arguments)
    finally:
        sys.settrace(previous)
    return verdict, roots[-1] if roots else None


def _belongs_to_backend(frame: FrameType) -> bool:
    code = frame.f_code
    if code not in _is_backend_code:
        parts = str(frame.f_globals.get("__name__", "")).split(".")
        standard = code.co_filename.startswith(_STANDARD_LIBRARY) and (
            "site-packages" not in code.co_filename
        )
        _is_backend_code[code] = not (
            standard
            or code.co_name in _COMPREHENSIONS
            or code.co_filename.startswith("<")
            or parts[0] in ("partdiff", "numpy", "tvm_ffi")
            or (parts[0] == "tvm" and "contrib" not in parts and "backend" not in parts)
        )
    return _is_backend_code[code]
