"""ONNX Runtime, which gives each part of a model to an execution provider or keeps it itself."""

from partdiff.catalog.engine import Engine, Installation
from partdiff.engines.onnxruntime.backends import BACKENDS, ENVIRONMENTS, require_python
from partdiff.engines.onnxruntime.rewrites import REWRITES

ENGINE = Engine(
    "onnxruntime",
    "ONNX Runtime",
    Installation("onnxruntime", compiler="ONNX Runtime", backend_environments=ENVIRONMENTS),
    BACKENDS,
    rewrites=REWRITES,
    require_unlisted=require_python,
    imports_models=False,
    measures_time=True,
)
