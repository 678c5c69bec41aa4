"""The limits of each DPU, as PyXIR 0.3.1 and 0.3.5 check them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Dict, Literal, Optional, Tuple

from partdiff.engines.relay.backends import DEFAULT_DPU, PYXIR
from partdiff.snapshot.limit import Limit
from partdiff.worker.checks.value_limits import exactly

OLDEST, NEWEST = PYXIR.choices

Producers = Optional[Tuple[str, ...]]
"""The kinds of layer that an activation may follow. None is any; empty is none."""

_BASE = ("Convolution", "Conv2DTranspose", "BatchNorm", "Scale")
_BIASED = (*_BASE, "BiasAdd")
_JOINED = (*_BIASED, "Eltwise")
_POOLED = (*_JOINED, "Pooling")
_TO_4, _TO_8, _TO_16, _FROM_2 = Limit(1, 4), Limit(1, 8), Limit(1, 16), Limit(2, 8)


@dataclass(frozen=True)
class Target:
    style: Literal["old", "new", "own"]
    """PyXIR has three generations of checks. "own" is DPUCADF8H's."""
    channels: int = 4096
    parallelism: int = 16
    bank_depth: int = 2048
    conv_kernel: Limit = _TO_16
    conv_stride: Limit = _TO_4
    kernel_area: Optional[int] = None
    grouped: bool = True
    max_pool_kernel: Limit = _TO_8
    avg_pool_kernel: Limit = _TO_8
    pool_stride: Limit = _TO_8
    relu: Producers = _JOINED
    relu6: Producers = _BASE
    leaky_relu: Producers = _BIASED
    upsampling_fills_bank: bool = False
    finds_leaky_maximum: bool = False
    lacks: Tuple[str, ...] = ()
    """Kinds of layer for which this target has no check."""
    dpu: str = ""
    version: str = NEWEST
    """The release whose behaviour is modelled."""
    release: str = f"PyXIR {NEWEST}"
    """What reasons call it."""

    @property
    def family(self) -> str:
        return self.dpu.partition("-")[0]


_OLD = Target(
    "old", pool_stride=_TO_4, relu=_POOLED, relu6=None, leaky_relu=None, lacks=("Maximum",)
)
_ZCU104 = Target(
    "new",
    conv_stride=_TO_8,
    avg_pool_kernel=_FROM_2,
    relu6=(*_BASE, "Eltwise"),
    finds_leaky_maximum=True,
)
_U50LV = Target("new", upsampling_fills_bank=True)
_VDX8H = Target(
    "new",
    channels=16384,
    parallelism=64,
    bank_depth=256,
    max_pool_kernel=exactly(1, 2, 3, 7),
    avg_pool_kernel=exactly(1, 2, 3, 7),
    relu6=(),
)

_NEWEST_TARGETS: Dict[str, Target] = {
    "DPUCZDX8G-zcu104": _ZCU104,
    "DPUCZDX8G-kv260": replace(_ZCU104, max_pool_kernel=_FROM_2),
    "DPUCZDX8G-zcu102": _OLD,
    "DPUCZDX8G-som": replace(_OLD, channels=3136),
    "DPUCZDX8G-ultra96": replace(_OLD, channels=2560),
    "DPUCAHX8H-u50": _OLD,
    "DPUCAHX8H-u280": replace(_OLD, grouped=False),
    "DPUCAHX8H-u50lv": replace(_U50LV, grouped=False),
    "DPUCAHX8H-u50lv_dwc": replace(_U50LV, relu=_BIASED),
    "DPUCAHX8H-u55c_dwc": _U50LV,
    "DPUCAHX8L": Target(
        "new",
        channels=8192,
        parallelism=32,
        bank_depth=4096,
        max_pool_kernel=exactly(2, 3, 5, 7, 8),
        avg_pool_kernel=exactly(2, 3, 5, 7, 8),
        relu6=None,
        leaky_relu=(),
    ),
    "DPUCVDX8G": Target(
        "new",
        bank_depth=16384,
        kernel_area=64,
        grouped=False,
        max_pool_kernel=_FROM_2,
        avg_pool_kernel=_FROM_2,
        pool_stride=_TO_4,
        relu=_POOLED,
        relu6=(*_BASE, "Eltwise"),
    ),
    "DPUCVDX8H": replace(_VDX8H, grouped=False),
    "DPUCVDX8H-dwc": replace(_VDX8H, upsampling_fills_bank=True),
    "DPUCADF8H": Target(
        "own",
        conv_kernel=Limit(1, 15),
        conv_stride=exactly(1, 2, 4, 8),
        grouped=False,
        max_pool_kernel=Limit(1, 15),
        avg_pool_kernel=Limit(1, 15),
        pool_stride=exactly(1, 2, 4, 8),
        relu=_POOLED,
        relu6=(),
        leaky_relu=None,
        finds_leaky_maximum=True,
        lacks=("Scale", "ReLU6"),
    ),
}
_NOT_IN_OLDEST = ("DPUCAHX8H-u50lv", "DPUCAHX8H-u50lv_dwc", "DPUCAHX8H-u55c_dwc", "DPUCVDX8H-dwc")

RECORDED = {
    OLDEST: (DEFAULT_DPU,),
    NEWEST: (
        DEFAULT_DPU,
        "DPUCZDX8G-zcu102",
        "DPUCZDX8G-kv260",
        "DPUCAHX8H-u50",
        "DPUCVDX8G",
        "DPUCADF8H",
    ),
}
"""The pairs for which the tests hold results recorded from real PyXIR."""


def find_target(dpu: str, version: str) -> Optional[Target]:
    """None if that release does not know the DPU."""
    target = _NEWEST_TARGETS[dpu]
    if version == OLDEST:
        if dpu in _NOT_IN_OLDEST:
            return None
        if dpu == DEFAULT_DPU:
            target = replace(_OLD, finds_leaky_maximum=True, lacks=())
        target = replace(
            target,
            relu=_without_bias(target.relu),
            leaky_relu=_without_bias(target.leaky_relu),
            lacks=(*target.lacks, "Dropout"),
        )
    return replace(target, dpu=dpu, version=version, release=f"PyXIR {version}")


def _without_bias(producers: Producers) -> Producers:
    return producers and tuple(kind for kind in producers if kind != "BiasAdd")
