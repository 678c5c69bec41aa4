"""Relay's backends."""

from __future__ import annotations

from partdiff.catalog.backend import Backend, BackendOption

OLDEST_PYXIR, NEWEST_PYXIR = "0.3.1", "0.3.5"
DEFAULT_DPU = "DPUCZDX8G-zcu104"
DPUS = (
    *(f"DPUCZDX8G-{board}" for board in ("zcu104", "kv260", "zcu102", "som", "ultra96")),
    *(f"DPUCAHX8H-{card}" for card in ("u50", "u280", "u50lv", "u50lv_dwc", "u55c_dwc")),
    *("DPUCAHX8L", "DPUCVDX8G", "DPUCVDX8H", "DPUCVDX8H-dwc", "DPUCADF8H"),
)
PYXIR = BackendOption(
    "pyxir",
    OLDEST_PYXIR,
    "the release to model when PyXIR is absent",
    choices=(OLDEST_PYXIR, NEWEST_PYXIR),
    action="install PyXIR {}",
    decides=False,
)
_BIND = BackendOption(
    "bind_params", True, "hand the weights to the pipeline, which binds them", decides=False
)


def _stock(name: str, summary: str, *options: BackendOption) -> Backend:
    return Backend(name, summary, (*options, _BIND), f"partition_for_{name}(mod, params)")


BACKENDS = (
    Backend(
        "vitis_ai",
        "AMD Vitis AI DPUs, through PyXIR or a model of it",
        (BackendOption("dpu", DEFAULT_DPU, "the DPU target", choices=DPUS, decides=False), PYXIR),
        "partition_for_vitis_ai(mod, params, dpu=dpu)",
    ),
    _stock(
        "tensorrt",
        "NVIDIA TensorRT",
        BackendOption(
            "version", "8.6.1", "the target's tensorrt_version", pattern=r"\d+\.\d+\.\d+"
        ),
        BackendOption(
            "implicit_batch",
            True,
            "the target's use_implicit_batch",
            tested_as="get_tensorrt_use_implicit_batch_mode",
            turns="implicit batch mode",
            lenient=False,
        ),
        BackendOption(
            "remove_no_mac_subgraphs",
            False,
            "the target's remove_no_mac_subgraphs",
            tested_as="compute_intensive",
            prunes=True,
        ),
        BackendOption(
            "fp16", False, "the target's use_fp16", admits_dtype="float16", decides=False
        ),
    ),
    _stock(
        "arm_compute_lib",
        "Arm Compute Library",
        BackendOption(
            "disabled_ops",
            "concatenate",
            "operators to leave on the host, with commas",
            lenient="",
            lenient_for="concatenate",
        ),
    ),
    _stock("bnns", "Apple BNNS"),
    _stock("clml", "Qualcomm OpenCL ML"),
    _stock("cublas", "NVIDIA cuBLAS"),
    Backend("cudnn", "NVIDIA cuDNN", (), "partition_for_cudnn(mod)"),
    _stock("cutlass", "NVIDIA CUTLASS"),
    _stock(
        "mrvl",
        "Marvell MLIP",
        BackendOption("mattr", "", "options for Marvell's compiler", decides=False),
        BackendOption("num_tiles", 0, "tiles to use; 0 leaves TVM's default", decides=False),
    ),
    Backend(
        "dnnl",
        "Intel oneDNN, from TVM's pattern table",
        (
            BackendOption(
                "prune",
                True,
                "return regions without heavy compute to the host",
                tested_as="compute_intensive",
            ),
            _BIND,
        ),
    ),
)
