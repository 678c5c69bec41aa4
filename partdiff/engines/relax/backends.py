"""Relax's backends."""

from __future__ import annotations

from partdiff.catalog.backend import Backend, BackendOption

MODULES = {
    "tensorrt": "tvm.relax.backend.contrib.tensorrt",
    "coreml": "tvm.relax.backend.metal.coreml",
    "nnapi": "tvm.relax.backend.contrib.nnapi",
    "cudnn": "tvm.relax.backend.cuda.cudnn",
    "cublas": "tvm.relax.backend.cuda.cublas",
    "cutlass": "tvm.relax.backend.cuda.cutlass",
    "hipblas": "tvm.relax.backend.rocm.hipblas",
    "openclml": "tvm.relax.backend.adreno.clml",
    "example_npu": "tvm.relax.backend.contrib.example_npu",
}
"""The module that registers the patterns of each prefix when it is imported."""

_BIND = BackendOption("bind_constants", False, "keep constants inside the regions")


def _stock(name: str, summary: str, *options: BackendOption) -> Backend:
    return Backend(name, summary, options, f"partition_for_{name}(mod)")


BACKENDS = (
    _stock("tensorrt", "NVIDIA TensorRT"),
    _stock("coreml", "Apple Core ML"),
    _stock(
        "nnapi",
        "Android NNAPI",
        BackendOption("feature_level", 0, "the device's level; 0 for any", decides=False),
    ),
    _stock("cudnn", "NVIDIA cuDNN"),
    _stock("cublas", "NVIDIA cuBLAS", _BIND),
    _stock(
        "cutlass",
        "NVIDIA CUTLASS",
        BackendOption("use_flash_mqa", True, "recognise multi-query attention"),
    ),
    _stock("hipblas", "AMD hipBLAS"),
    Backend("clml", "Qualcomm OpenCL ML", (), "OpenCLMLOffLoad()(mod)"),
    Backend(
        "patterns",
        "the registered patterns whose names start with a prefix",
        (
            BackendOption(
                "prefix", "", "such as example_npu, or one that a --plugin registers", decides=False
            ),
            BackendOption("merge", True, "join neighbouring matches with MergeCompositeFunctions"),
            _BIND,
        ),
        "MergeCompositeFunctions()(FuseOpsByPattern(patterns, bind_constants=False)(mod))",
        needs_options=True,
    ),
)
