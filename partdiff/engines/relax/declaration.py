"""Relax, the graph language of today's TVM."""

from pathlib import Path

from partdiff.catalog.engine import Engine, Installation, OperatorStyle, OwnEnvironment
from partdiff.engines.relax.backends import BACKENDS
from partdiff.engines.relax.code import CODE
from partdiff.engines.relax.rewrites import REWRITES
from partdiff.engines.relax.rewrites.spellings import SPELLINGS
from partdiff.engines.relax.rewrites.values import TAKE_NUMBERS

# Its TVM and the one that comes with partdiff both install as `tvm`.
_ENVIRONMENT = OwnEnvironment(
    Path(__file__).with_name("requirements.txt"), "400 MB", "apache-tvm, onnx and tflite"
)

ENGINE = Engine(
    "relax",
    "Relax",
    Installation("tvm.relax", _ENVIRONMENT),
    BACKENDS,
    rewrites=REWRITES,
    spellings=SPELLINGS,
    operators=OperatorStyle("relax.", "permute_dims", TAKE_NUMBERS),
    generated_code=CODE,
    converted_formats=("graphdef", "pbtxt", "saved_model"),
)
