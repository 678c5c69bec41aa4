"""`--before` steps, and the stand-alone Python that runs them.

A worker executes the very source that a report prints, so a confirmed fix is the printed one.
"""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Dict, List, Sequence, Tuple

from partdiff.errors import PartdiffError
from partdiff.worker import user_code


@dataclass(frozen=True)
class Rewrite:
    """A step that is one function, in a file of the same name that needs only TVM and numpy."""

    name: str
    summary: str
    """An imperative clause. `{}` stands for the argument."""
    argument: str = ""
    """A regular expression for the text after `=`; empty if the step takes none."""
    example: str = ""

    @property
    def function(self) -> str:
        return self.name.replace("-", "_")

    def call(self, argument: str) -> str:
        """Source for a `prepare` in which `typed` gives the module its types."""
        if not re.fullmatch(self.argument, argument):
            usage = f"{self.name}={self.example}" if self.example else self.name
            raise PartdiffError(f"step '{self.name}' cannot take '{argument}'. Write {usage}.")
        values = "".join(f', "{value}"' for value in argument.split(",") if value)
        return f"{self.function}(typed(mod){values})"


def split_step(step: str) -> Tuple[str, str]:
    name, _, argument = step.partition("=")
    return name, argument


def assemble(files: Sequence[Path], imports: Sequence[str], prepare: Sequence[str]) -> str:
    """Join rewrite files and the lines of `prepare` into one script, with imports merged."""
    plain = {line for line in imports if line.startswith("import ")}
    named: Dict[str, List[str]] = {}
    bodies = []
    for text in ["\n".join(imports), *(f.read_text("utf-8") for f in dict.fromkeys(files))]:
        header = 0
        for statement in ast.parse(text).body:
            if isinstance(statement, ast.Import):
                plain.add(text.splitlines()[statement.lineno - 1])
            elif isinstance(statement, ast.ImportFrom):
                named.setdefault(str(statement.module), []).extend(
                    f"{a.name} as {a.asname}" if a.asname else a.name for a in statement.names
                )
            elif not isinstance(statement, ast.Expr):
                break
            header = statement.end_lineno or header
        bodies.append("\n".join(text.splitlines()[header:]).strip())
    heading = sorted(plain) + [
        f"from {module} import {', '.join(sorted(set(names)))}"
        for module, names in sorted(named.items())
    ]
    return "\n\n\n".join(filter(None, ["\n".join(heading), *bodies, "\n".join(prepare)])) + "\n"


def compile_prepare(source: str) -> Callable[[Any, Any], Any]:
    namespace: Dict[str, Any] = {"__name__": "prepare"}
    exec(compile(source, "<prepare>", "exec"), namespace)
    namespace["runpy"] = user_code  # a step's file is loaded already, and must not run twice
    return namespace["prepare"]
