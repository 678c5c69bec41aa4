"""Names the operand that one of TVM's expressions, types or shapes belongs to."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, NamedTuple, Optional, Sequence, Tuple

import tvm

from partdiff.snapshot import ops

INPUT, WEIGHTS, RESULT = "the input", "the weights", "the result"
_LAYERS = ("conv", "deconv", "matmul")
_PAIR = ("the first operand", "the second operand")
_FRACTION = ("the dividend", "the divisor")
PAIRS = (_PAIR, _FRACTION)
_SCALES = ("the scales", "the zero points")
_ROLES = {
    "bias_add": (INPUT, "the bias"),
    "divide": _FRACTION,
    "pad": (INPUT, "the padding value"),
    "quantize": (INPUT, *_SCALES),
    "dequantize": (INPUT, *_SCALES),
    "requantize": (INPUT, *_SCALES, *_SCALES),
    "batch_matmul": _PAIR,
    "matmul": _PAIR,
}
_BINARY = ("add", "subtract", "multiply", "mul", "maximum", "minimum", "power")
_OF_INTEGER_LAYERS = (
    "the input's zero points",
    "the weights' zero points",
    "the input's scales",
    "the weights' scales",
)


class Owner(NamedTuple):
    name: str = "an operand"
    layout: str = ""

    @property
    def quantises(self) -> bool:
        return self.name.endswith(("scales", "zero points"))


def owner_of(value: Any, variables: Iterable[Any], position: Any = None) -> Optional[Owner]:
    """Searches the calls among a check's variables. Operands that share a type are alike."""
    if not _is_object(value):
        return None
    variables = list(variables)
    context = next((v for v in variables if type(v).__name__ == "PatternCheckContext"), None)
    calls = list(filter(_is_call, context.matched_bindings.values() if context else variables))
    if context and _is_call(value) and not any(map(value.same_as, calls)):
        value = context.value_to_bound_var[value]  # Relax shows an operand as the call behind it
    numbered = [each for call in calls for each in enumerate(_operands(call))]
    # One tensor may be two operands, so the position at which the check read it comes first.
    candidates = [pair for _, pair in sorted(numbered, key=lambda each: each[0] != position)]
    candidates += [(call, Owner(RESULT)) for call in calls]
    for expr, owner in candidates:
        kind = _type(expr)
        parts = filter(_is_object, (expr, kind, getattr(kind, "shape", None)))
        # A Relay type's own `same_as` calls itself without end.
        if any(tvm.runtime.Object.same_as(value, part) for part in parts):
            return owner
    return None


def _is_object(value: Any) -> bool:
    return isinstance(value, tvm.runtime.Object)


def _type(expr: Any) -> Any:
    return getattr(expr, "_checked_type_", None) or getattr(expr, "ty", None)


def _is_call(value: Any) -> bool:
    return type(value).__name__ == "Call" and hasattr(value.op, "name")


def _operands(call: Any) -> Iterator[Tuple[Any, Owner]]:
    roles = _roles(str(call.op.name))
    for position, operand in enumerate(call.args):
        name = roles[position] if position < len(roles) else f"operand {position + 1}"
        keys = {INPUT: ("data_layout", "layout"), WEIGHTS: ("kernel_layout",)}.get(name, ())
        yield operand, Owner(name, "".join(str(getattr(call.attrs, key, "")) for key in keys))


def _roles(op: str) -> Sequence[str]:
    if ops.family_of(op) in _LAYERS:
        return (*_ROLES.get(ops.bare(op), (INPUT, WEIGHTS)), *_OF_INTEGER_LAYERS)
    if ops.bare(op) in _BINARY:
        return (*_PAIR, *_SCALES * 3)
    return _ROLES.get(ops.bare(op), (INPUT,))
