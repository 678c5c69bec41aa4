"""Compiles a replacement to a Python function that finds its old side with a TVM pattern.

`old_side` writes the pattern and what it cannot check by itself. `new_side` writes the condition
and the new operators. A worker runs the result, so a confirmed fix is the printed one.
"""

from __future__ import annotations

from types import ModuleType
from typing import List

from partdiff.catalog.engine import Engine
from partdiff.codegen import layout
from partdiff.codegen.replacement.names import Variables
from partdiff.codegen.replacement.new_side import NewSideCode
from partdiff.codegen.replacement.old_side import OldSideCode
from partdiff.codegen.source import PythonFile, top_level_names
from partdiff.rewrites.replacement.syntax import Replacement, side

_OWN_NAMES = ("mod", "match", "calls", "replacement", "kernels", "made", "result")


def define_replacement(
    source: PythonFile,
    name: str,
    summary: str,
    line: Replacement,
    engine: Engine,
    constructors: ModuleType,
) -> None:
    """Add the function `name(mod)` to the source. `constructors` has the operators' functions."""
    dialect = engine.code.patterns
    variables = Variables({*_OWN_NAMES, *top_level_names(dialect.helpers)})
    old = OldSideCode(side(line.old), engine, variables)
    new = NewSideCode(old, engine, variables, constructors)
    conditions = new.conditions(side(line.when)) if line.when else []
    statements = new.statements(side(line.new))

    callback = [*_require(old.operator_checks), *old.rearrangements]
    checks = [*old.checks, *new.unread_constant_checks()]
    if assignments := old.assignments():
        callback += [*_require(checks), *assignments]
        checks = []
    callback += _require([*checks, *old.later_checks, *conditions])
    state = ["made = {}"] if new.shares_calls else []
    ending = [f"return replace_matches(mod, {old.root}, replacement)"]
    if old.kernels:
        state.append("kernels = set()")
        callback.append(f"kernels.add(({', '.join(old.kernels)},))")
        ending = [
            f"result = replace_matches(mod, {old.root}, replacement)",
            "# A kernel's name does not say all that it does, so it must fit only one.",
            "return result if len(kernels) == 1 else mod",
        ]
    body = [
        *layout.comment(f"{summary[:1].upper()}{summary[1:]}.", layout.INDENT),
        *old.pattern_lines("\n".join([*callback, *statements])),
        *state,
        "",
        "def replacement(match):" if dialect.is_graph else "def replacement(match, calls):",
        *layout.indented([*callback, *statements]),
        "",
        *ending,
    ]
    text = layout.function(f"{name}(mod)", body)
    source.define_names_used(text, dialect.helpers)
    source.add(text)


def _require(conditions: List[str]) -> List[str]:
    """Statements that leave the match alone unless all the conditions hold."""
    conditions = list(dict.fromkeys(conditions))
    if not conditions:
        return []
    return [f"if not ({' and '.join(conditions)}):", "    return None"]
