from __future__ import annotations

from typing import TYPE_CHECKING

from partdiff.catalog.relay.rewrites.replace import LEAKY, replace
from partdiff.catalog.replacement.spellings import lines_against
from partdiff.catalog.rewrite import Obstacle, Rewrite

if TYPE_CHECKING:
    import tvm


def maximum_as_leaky_relu(mod: tvm.IRModule) -> tvm.IRModule:
    return replace(mod, *LEAKY, when="0 <= A <= 1")


def _applies(obstacle: Obstacle) -> bool:
    return any(line[:2] == LEAKY for line in lines_against("relay", obstacle))


REWRITE = Rewrite(
    maximum_as_leaky_relu, "spell max(x, alpha * x) as nn.leaky_relu", _applies
)
