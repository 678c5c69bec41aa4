"""Equal spellings in Relay, which `replace` is tried with."""

from partdiff.rewrites import shared_spellings as shared
from partdiff.rewrites.replacement.spelling import Spelling

_KEPT = "axis=[axis], keepdims=True, exclude=False"
_REDUCED = "axis=axes, keepdims=keep, exclude=False"
_DIALECT = shared.Dialect(
    clip="clip({}, a_min={}, a_max={})".format,
    cast="cast",
    leaky_relu="nn.leaky_relu(x, alpha=A)",
    kept=_KEPT,
    variance=f"variance(x, m, {_KEPT}, unbiased=False)",
    layer_norm="nn.layer_norm(x, G, B, axis=axis, epsilon=E, center=True, scale=True)",
)
_SIZE = "y.shape[axis]"
_SLICE = "strided_slice(x, begin=[{}], {}strides=[1], axes=[axis])"

SPELLINGS = (
    *shared.activations(_DIALECT),
    *shared.arithmetic(),
    *shared.normalisations(_DIALECT),
    Spelling(
        "variance",
        olds=[f"variance(x, m, {_REDUCED}, unbiased=False)"],
        news=[f"d = subtract(x, m); mean(multiply(d, d), {_REDUCED})"],
        summary="write variance as the mean of (x - m) * (x - m)",
    ),
    Spelling(
        "chunk",
        olds=["y = split(x, indices_or_sections=n, axis=axis)[i]; y"],
        news=[_SLICE.format(f"i * {_SIZE}", f"end=[(i + 1) * {_SIZE}], ") + " if 0 < n"],
    ),
    Spelling(
        "split",
        olds=["y = split(x, indices_or_sections=cuts, axis=axis)[i]; y"],
        news=["start = ([0] + cuts)[i]; " + _SLICE.format("start", f"end=[start + {_SIZE}], ")],
        when="0 < cuts[0]",
    ),
    Spelling(
        "slice",
        olds=[f"y = {_SLICE.format('start', '')}; y"],
        news=[
            f"n = {_SIZE}; split(x, indices_or_sections=x.shape[axis] // n, axis=axis)[start // n]"
        ],
        when=f"x.shape[axis] % {_SIZE} == start % {_SIZE} == 0 <= start "
        f"and {_SIZE} < x.shape[axis]",
        summary="write slices of equal size as split",
    ),
    *(
        Spelling(
            "global average pool",
            [
                f'nn.global_avg_pool2d(x, layout="{layout}")',
                f"mean(x, axis={axes}, keepdims=True, exclude=False)",
            ],
            when="x.ndim == 4",
            step="mean-as-pool",
        )
        for layout, axes in (("NCHW", [2, 3]), ("NHWC", [1, 2]))
    ),
)
