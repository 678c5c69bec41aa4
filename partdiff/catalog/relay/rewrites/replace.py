from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.catalog.relay.rewrites.values import substituted, values_of
from partdiff.catalog.replacement.finding import replacements
from partdiff.catalog.replacement.step import replacing

if TYPE_CHECKING:
    import tvm


def replace(
    mod: tvm.IRModule, old: str, new: str, when: str = "True"
) -> tvm.IRModule:
    """Puts `new` wherever `old` is, `when` holds and the type stays."""
    values = values_of(mod)
    return substituted(mod, values, replacements(values, old, new, when))


LEAKY = "maximum(x, multiply(x, A))", "nn.leaky_relu(x, alpha=A)"
REWRITE = replacing("relay", replace, named=[LEAKY])
