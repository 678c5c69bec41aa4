from __future__ import annotations

from partdiff.catalog.spellings import lines_against
from partdiff.engines.relay.rewrites.replace import LEAKY
from partdiff.rewrites.replacement.syntax import Replacement
from partdiff.rewrites.rewrite import Obstacle, Rewrite


def _applies(obstacle: Obstacle) -> bool:
    return any(line[:2] == LEAKY for line in lines_against("relay", obstacle))


REWRITE = Rewrite(
    None,
    "spell max(x, alpha * x) as nn.leaky_relu",
    _applies,
    step_name="maximum-as-leaky-relu",
    replacement=lambda _: Replacement(*LEAKY, when="0 <= A <= 1"),
)
