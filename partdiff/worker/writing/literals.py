"""Values as Python source. All of a user's text goes through `repr`, and so stays text."""

from __future__ import annotations

import base64
import textwrap
import zlib
from dataclasses import dataclass, field
from typing import Any, Callable, Iterable, List

import numpy as np

from partdiff.catalog.script_parts import graph_edits

_LISTED = 32
"""A larger array is packed."""


@dataclass
class Needs:
    """What the lines of a script draw on."""

    imports: List[str] = field(default_factory=list)
    functions: List[Callable[..., Any]] = field(default_factory=list)
    data: List[bytes] = field(default_factory=list)
    is_bound: bool = False
    """They repeat parts of the model, and so would be wrong for a retrained one."""

    def call(self, function: Callable[..., Any]) -> str:
        self.functions.append(function)
        return function.__name__

    def packed(self, content: bytes) -> str:
        self.data.append(content)
        self.is_bound = True
        return f"{self.call(graph_edits.unpack)}(DATA[{len(self.data) - 1}])"

    def array(self, array: Any) -> str:
        self.imports.append("import numpy as np")
        dtype = str(array.dtype)
        if 0 < array.size <= _LISTED and (array.dtype.kind != "f" or np.isfinite(array).all()):
            return f"np.array({array.tolist()!r}, {dtype!r})"
        return f"np.frombuffer({self.packed(array.tobytes())}, {dtype!r}).reshape({array.shape})"

    def data_source(self) -> str:
        texts = (base64.encodebytes(zlib.compress(each)).decode() for each in self.data)
        return listing("DATA = [", (f'"""\n{text}"""' for text in texts), "]") if self.data else ""


def listing(opening: str, items: Iterable[str], closing: str) -> str:
    lines = textwrap.indent("".join(f"{item},\n" for item in items), "    ")
    return f"{opening}\n{lines}{closing}" if lines else opening + closing


def comment(text: str) -> List[str]:
    """Nothing in the text can end the line, or declare the file's encoding."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return [f"# {line}" for line in textwrap.wrap(shown, 92, break_on_hyphens=False)]


def shapes_source(shapes: Any, symbol: str = "relay.Any()") -> str:
    def sizes(shape: Any) -> str:
        return ", ".join(str(size) if isinstance(size, int) else symbol for size in shape)

    return "{" + ", ".join(f"{name!r}: [{sizes(shape)}]" for name, shape in shapes.items()) + "}"
