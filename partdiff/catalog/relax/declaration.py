"""Relax, the graph language of today's TVM."""

from partdiff.catalog.engine import Engine, OperatorStyle
from partdiff.catalog.relax.backends import BACKENDS
from partdiff.catalog.relax.code import CODE
from partdiff.catalog.relax.rewrites import REWRITES
from partdiff.catalog.relax.rewrites.spellings import SPELLINGS
from partdiff.catalog.relax.rewrites.values import TAKE_NUMBERS

ENGINE = Engine(
    "relax",
    "Relax",
    BACKENDS,
    REWRITES,
    SPELLINGS,
    OperatorStyle("relax.", "permute_dims", TAKE_NUMBERS),
    generated_code=CODE,
)
