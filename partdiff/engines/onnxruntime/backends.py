"""The providers that partdiff sets up itself. Options that are not listed go to the provider."""

from __future__ import annotations

from pathlib import Path

from partdiff.catalog.backend import Backend, BackendOption
from partdiff.catalog.engine import OwnEnvironment
from partdiff.errors import PartdiffError, did_you_mean

OPTIMIZATION = BackendOption(
    "graph_optimization",
    "all",
    "the session's graph optimisation level",
    choices=("all", "basic", "none"),
    decides=False,
)
OFFLOAD_IO = BackendOption(
    "offload_graph_io_quantization", True, "quantise inputs and dequantise outputs on the host"
)

BACKENDS = (
    Backend(
        "qnn",
        "Qualcomm's compiler for the Hexagon NPU",
        (
            # With none, the compiler assumes a chip that has too little memory for most models.
            BackendOption("soc_model", 60, "the chip; 60 is the Snapdragon X Elite", decides=False),
            OFFLOAD_IO,
            OPTIMIZATION,
        ),
        passes_options_on=True,
    ),
    Backend(
        "openvino",
        "Intel OpenVINO",
        (BackendOption("device_type", "CPU", "CPU, GPU or NPU", decides=False), OPTIMIZATION),
        passes_options_on=True,
    ),
)

_HERE = Path(__file__).parent
ENVIRONMENTS = {
    "qnn": OwnEnvironment(
        _HERE / "qnn-requirements.txt",
        "400 MB",
        "onnx, onnxruntime and onnxruntime-qnn",
        "ONNX Runtime is under the MIT licence. The QNN libraries are under Qualcomm's own: "
        "see Qualcomm_LICENSE.pdf in the package onnxruntime_qnn.",
    ),
    "openvino": OwnEnvironment(
        _HERE / "openvino-requirements.txt",
        "300 MB",
        "onnx and onnxruntime-openvino",
        "Intel's build of ONNX Runtime is under the MIT licence, and OpenVINO under Apache 2.0.",
    ),
}


def require_python(backend: str) -> None:
    raise PartdiffError(
        f"unknown backend '{backend}'. {did_you_mean(backend, ENVIRONMENTS)} "
        "For another provider, give --python a Python that has it."
    )
