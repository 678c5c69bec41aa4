"""Relay, the graph language of TVM up to 0.19."""

from partdiff.catalog.engine import Engine
from partdiff.catalog.relay.backends import BACKENDS
from partdiff.catalog.relay.code import CODE
from partdiff.catalog.relay.rewrites import REWRITES
from partdiff.catalog.relay.rewrites.spellings import SPELLINGS
from partdiff.catalog.relay.unlisted import PACKAGE

ENGINE = Engine(
    "relay",
    "Relay",
    BACKENDS,
    REWRITES,
    SPELLINGS,
    generated_code=CODE,
    unlisted_backends_in=PACKAGE,
    runs_rules_files=True,
)
