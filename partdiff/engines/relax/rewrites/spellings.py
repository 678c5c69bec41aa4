"""Equal spellings in Relax, which `replace` is tried with."""

from partdiff.rewrites import shared_spellings as shared
from partdiff.rewrites.replacement.spelling import Spelling

_KEPT = "axis=[axis], keepdims=True"
_DIALECT = shared.Dialect(
    clip="clip({}, {}, {})".format,
    cast="astype",
    leaky_relu="nn.leakyrelu(x, alpha=A)",
    kept=_KEPT,
    variance=f"variance(x, {_KEPT})",
    layer_norm="nn.layer_norm(x, G, B, axes=[axis], epsilon=E, center=True, scale=True)",
)
_SLICE = "strided_slice(x, [axis], [start], [start + y.shape[axis]])"

SPELLINGS = (
    *shared.activations(
        _DIALECT,
        silu=["nn.silu(x)"],
        gelu=["nn.gelu(x)"],
        gelu_tanh=["nn.gelu_tanh(x)"],
    ),
    *shared.arithmetic("square(x)"),
    *shared.normalisations(_DIALECT),
    *(  # as the ONNX importer writes Max and Min
        Spelling(
            f"{op}imum",
            [f"{op}imum(x, y)"],
            [
                f"{op}(stack(({both}), axis=0), axis=[0], keepdims=False)"
                for both in (
                    "broadcast_to(x, S), broadcast_to(y, S)",
                    "broadcast_to(x, S), y",
                    "x, broadcast_to(y, S)",
                )
            ],
        )
        for op in ("max", "min")
    ),
    Spelling(
        "variance",
        olds=["variance(x, axis=axes, keepdims=keep)"],
        news=[
            "d = subtract(x, mean(x, axis=axes, keepdims=True)); "
            "mean(multiply(d, d), axis=axes, keepdims=keep)"
        ],
    ),
    Spelling(
        "chunk",
        olds=["y = split(x, indices_or_sections=n, axis=axis)[i]; y"],
        news=[f"start = i * y.shape[axis]; {_SLICE}"],
        when="x.shape[axis] % n == 0",
    ),
    Spelling(
        "split",
        olds=["y = split(x, indices_or_sections=cuts, axis=axis)[i]; y"],
        news=[f"start = ([0] + cuts)[i]; {_SLICE}"],
        when="0 < cuts[0]",
    ),
)
