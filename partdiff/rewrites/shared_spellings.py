"""The equal spellings that both engines have. A capital letter is a constant."""

from __future__ import annotations

from typing import Callable, List, NamedTuple, Sequence

from partdiff.rewrites.replacement.spelling import Spelling

FLOAT = '"float" in x.dtype'
SIXTH, ROOT_2, ROOT_HALF = "0.16666667", "1.4142135", "0.70710677"


class Dialect(NamedTuple):
    """How one engine writes what the engines write differently."""

    clip: Callable[[str, str, str], str]
    cast: str
    leaky_relu: str
    kept: str
    """The attributes of a reduction over `axis` that keeps its dimension."""
    variance: str
    """Of `x` over `axis`, where `m` is its mean."""
    layer_norm: str


def _products(a: str, b: str, scale: str, divisor: str) -> List[str]:
    """Every way to write a * b * scale."""
    return [
        form
        for op, number in (("multiply", scale), ("divide", divisor))
        for form in (
            f"{op}(multiply({a}, {b}), {number})",
            f"multiply({a}, {op}({b}, {number}))",
            f"multiply({op}({a}, {number}), {b})",
        )
    ]


def _selections(positive: str, negative: str) -> List[str]:
    return [
        *(f"where({op}(x, 0.0), {positive}, {negative})" for op in ("greater", "greater_equal")),
        *(f"where({op}(x, 0.0), {negative}, {positive})" for op in ("less", "less_equal")),
    ]


def _led_by(name: str, own: Sequence[str], forms: List[str], shared: int = 1) -> Spelling:
    """The engine's own operators if it has any, then the spellings that exporters write."""
    return Spelling(name, [*own, *forms[:shared]], forms[shared:])


def activations(dialect: Dialect, **own: Sequence[str]) -> List[Spelling]:
    clip = dialect.clip
    sigmoid = "divide(1.0, add(1.0, exp(negative(x))))"
    decays = ["exp(negative(x))", "exp(multiply(x, -1.0))", "exp(subtract(0.0, x))"]
    relu6 = clip("add(x, 3.0)", "0.0", "6.0")
    ramp = clip(f"add(multiply(x, {SIXTH}), 0.5)", "0.0", "1.0")
    ramps = [ramp, clip("add(divide(x, 6.0), 0.5)", "0.0", "1.0")]
    erfs = [f"add(erf({x}), 1.0)" for x in (f"divide(x, {ROOT_2})", f"multiply(x, {ROOT_HALF})")]
    tanhs = [
        f"add(tanh(multiply(add(x, multiply({cube}, 0.044715)), 0.7978846)), 1.0)"
        for cube in ("power(x, 3.0)", "multiply(multiply(x, x), x)")
    ]
    return [
        Spelling(
            "sigmoid",
            ["sigmoid(x)", sigmoid, "add(multiply(tanh(multiply(x, 0.5)), 0.5), 0.5)"],
            [
                *(f"divide(1.0, add(1.0, {decay}))" for decay in decays[1:]),
                "e = exp(x); divide(e, add(e, 1.0))",
                "multiply(add(tanh(multiply(x, 0.5)), 1.0), 0.5)",
            ],
        ),
        Spelling(
            "tanh",
            ["tanh(x)", "subtract(multiply(sigmoid(multiply(x, 2.0)), 2.0), 1.0)"],
            ["add(multiply(sigmoid(multiply(x, 2.0)), 2.0), -1.0)"],
        ),
        _led_by(
            "SiLU",
            own.get("silu", ()),
            [
                "multiply(x, sigmoid(x))",
                *(f"divide(x, add(1.0, {decay}))" for decay in decays),
                f"multiply(x, {sigmoid})",
            ],
        ),
        Spelling(
            "ReLU",
            ["nn.relu(x)", "maximum(x, 0.0)", f"{clip('x', '0.0', 'inf')} if {FLOAT}"],
            [
                *_selections("x", "0.0"),
                f"multiply(x, {dialect.cast}(greater(x, 0.0)))",
                "multiply(add(x, abs(x)), 0.5)",
                "divide(add(x, abs(x)), 2.0)",
                f"{clip('x', '0.0', 'HIGH')} if 3.4e38 <= HIGH < inf",
            ],
        ),
        _led_by(
            "ReLU6",
            [clip("x", "0.0", "6.0")],
            [
                "minimum(nn.relu(x), 6.0)",
                "minimum(maximum(x, 0.0), 6.0)",
                "maximum(minimum(x, 6.0), 0.0)",
                "nn.relu(minimum(x, 6.0))",
                "subtract(nn.relu(x), nn.relu(subtract(x, 6.0)))",
                "r = nn.relu(x); where(greater(r, 6.0), 6.0, r)",
                "r = nn.relu(x); where(less(r, 6.0), r, 6.0)",
            ],
            shared=2,
        ),
        Spelling(
            "clip",
            [clip("x", "LOW", "HIGH"), "minimum(maximum(x, LOW), HIGH)"],
            ["maximum(minimum(x, HIGH), LOW)"],
            when=f"LOW < HIGH < 3.4e38 and [LOW, HIGH] != [0.0, 6.0] and {FLOAT}",
        ),
        Spelling(
            "leaky ReLU",
            [dialect.leaky_relu, "maximum(x, multiply(x, A)) if 0 <= A <= 1"],
            [
                *_selections("x", "multiply(x, A)"),
                "subtract(nn.relu(x), multiply(nn.relu(negative(x)), A))",
                "add(nn.relu(x), multiply(minimum(x, 0.0), A))",
                "add(maximum(x, 0.0), multiply(minimum(x, 0.0), A))",
            ],
            when="A < inf",
        ),
        _led_by(
            "hard sigmoid",
            (),
            [ramp, f"multiply({relu6}, {SIXTH})", f"divide({relu6}, 6.0)", ramps[1]],
            shared=2,
        ),
        _led_by(
            "HardSwish",
            (),
            [f"multiply(x, {each})" for each in ramps[:1]]
            + _products("x", relu6, SIXTH, "6.0")
            + [f"multiply(x, {each})" for each in ramps[1:]],
            shared=2,
        ),
        _led_by(
            "GELU",
            own.get("gelu", ()),
            [form for erf in erfs for form in _products("x", erf, "0.5", "2.0")[:3]],
        ),
        _led_by(
            "GELU by tanh",
            own.get("gelu_tanh", ()),
            [form for tanh in tanhs for form in _products("x", tanh, "0.5", "2.0")[:3]],
        ),
    ]


def arithmetic(*squares: str) -> List[Spelling]:
    scalars = [
        Spelling(
            f"{op} with a scalar",
            olds=[f"{op}({order.format('C')})"],
            news=[f"{op}({order.format('C.reshape(1)')})"],
            when="C.ndim == 0 < x.ndim",
            summary=f"give the scalar of each {op} one dimension",
        )
        for op in ("add", "subtract", "multiply", "divide", "maximum", "minimum", "power")
        for order in ("x, {}", "{}, x")[: 2 if op in ("subtract", "divide") else 1]
    ]
    return [
        Spelling("square", [*squares, "multiply(x, x)", "power(x, 2.0)"]),
        Spelling("cube", ["multiply(multiply(x, x), x)"], ["power(x, 3.0)"]),
        Spelling("square root", ["sqrt(x)", "power(x, 0.5)"]),
        Spelling("rsqrt", ["rsqrt(x)", "divide(1.0, sqrt(x))"], ["power(x, -0.5)"]),
        Spelling("negation", ["negative(x)", "multiply(x, -1.0)"], ["subtract(0.0, x)"]),
        Spelling(
            "division by a constant", olds=["divide(x, C)"], news=["multiply(x, 1 / C)"], when=FLOAT
        ),
        Spelling(
            "subtraction of a constant", olds=["subtract(x, C)"], news=["add(x, -C)"], when=FLOAT
        ),
        Spelling(
            "subtraction from a constant",
            olds=["subtract(C, x)"],
            news=["add(multiply(x, -1.0), C)"],
        ),
        *scalars,
    ]


def normalisations(dialect: Dialect) -> List[Spelling]:
    kept = dialect.kept
    centred = f"m = mean(x, {kept}); d = subtract(x, m)"
    variances = [f"mean({square}, {kept})" for square in ("multiply(d, d)", "power(d, 2.0)")]
    norms = [
        f"{centred}; v = add({variance}, E); {scaled}"
        for variance in (*variances, dialect.variance)
        for scaled in (
            "add(multiply(divide(d, sqrt(v)), G), B)",
            "add(multiply(multiply(d, divide(1.0, sqrt(v))), G), B)",
            "add(multiply(multiply(d, rsqrt(v)), G), B)",
            "s = multiply(rsqrt(v), G); add(multiply(x, s), subtract(B, multiply(m, s)))",
        )
    ]
    return [
        Spelling(
            "softmax",
            [
                "nn.softmax(x, axis=axis)",
                f"e = exp(subtract(x, max(x, {kept}))); divide(e, sum(e, {kept}))",
            ],
            [f"e = exp(x); divide(e, sum(e, {kept}))", "exp(nn.log_softmax(x, axis=axis))"],
        ),
        Spelling(
            "LayerNorm",
            [dialect.layer_norm, norms[0]],
            norms[1:],
            when="G.shape == B.shape == [x.shape[-1]] and (axis + 1) % x.ndim == 0 <= E",
        ),
    ]
