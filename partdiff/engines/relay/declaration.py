"""Relay, the graph language of TVM up to 0.19."""

from partdiff.catalog.engine import Engine, Installation, OptionalPackage
from partdiff.engines.relay import unlisted, versions
from partdiff.engines.relay.backends import BACKENDS
from partdiff.engines.relay.code import CODE
from partdiff.engines.relay.rewrites import REWRITES
from partdiff.engines.relay.rewrites.spellings import SPELLINGS

_PYXIR = OptionalPackage(
    "pyxir",
    "PyXIR",
    "vitis_ai is modelled",
    "To run the real one, give --python a Python that has PyXIR and TVM 0.16 to 0.19.",
)

ENGINE = Engine(
    "relay",
    "Relay",
    Installation(
        "tvm.relay",
        version_problem=versions.problem,
        tested_version="0.19",
        optional_packages=[_PYXIR],
    ),
    BACKENDS,
    rewrites=REWRITES,
    spellings=SPELLINGS,
    generated_code=CODE,
    backends_package=unlisted.PACKAGE,
    require_unlisted=unlisted.module_of,
    runs_rules_files=True,
    rebuilds_graphs=True,
    depends_on_level=True,
)
