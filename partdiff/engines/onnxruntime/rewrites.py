"""The steps, each of which edits the ONNX file. `worker.emit.onnx.file_steps` carries them out."""

from __future__ import annotations

from partdiff.rewrites.rewrite import Rewrite

_ONLY_MOVE_VALUES = """
    Concat DepthToSpace Expand Flatten Gather GatherElements GatherND Identity Pad Reshape Slice
    SpaceToDepth Split Squeeze Tile Transpose Trilu Unsqueeze Where
"""
ONLY_MOVE_VALUES = frozenset(_ONLY_MOVE_VALUES.split())
"""Their results are elements of their operands, and so are the same in any type that holds them."""
WIDER = {
    **dict.fromkeys(("bool", "int8", "uint8", "int16", "uint16"), ("int32", "float32")),
    "float16": ("float32",),
}
"""For a type, those that hold each of its values."""


def _about_casts(argument: str) -> str:
    return "cast {1} to {2} around {0}".format(*argument.split(","))


PIN_SIZES = Rewrite(None, "fix the inputs' open sizes", step_name="pin-sizes")
BIND_PARAMS = Rewrite(None, "stop listing the weights as inputs", step_name="bind-params")
SPELL_OUT = Rewrite(
    None,
    "write {} in simpler operators, as ONNX defines it",
    argument=r"\w+",
    example="HardSigmoid",
    step_name="spell-out",
)
CAST_AROUND = Rewrite(
    None,
    "run an operator that only moves values in a wider type",
    argument="({}),({})".format(
        "|".join(sorted(ONLY_MOVE_VALUES)),
        "|".join(f"{narrow},{wide}" for narrow, types in WIDER.items() for wide in types),
    ),
    example="GatherND,bool,int32",
    step_name="cast-around",
    describe=_about_casts,
)
FLATTEN_INDICES = Rewrite(
    None,
    "flatten the indices of GatherND",
    step_name="flatten-indices",
)
FOLD_CONSTANTS = Rewrite(None, "fold constants and arithmetic on sizes", step_name="fold-constants")

REWRITES = (PIN_SIZES, BIND_PARAMS, SPELL_OUT, CAST_AROUND, FLATTEN_INDICES, FOLD_CONSTANTS)
