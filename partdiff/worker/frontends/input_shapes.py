"""Settles each input's shape from what the file declares and what the user gave."""

from __future__ import annotations

import math
import shlex
from typing import Dict, List, Mapping, Optional, Sequence

from partdiff.errors import PartdiffError
from partdiff.protocol.requests import ModelRequest
from partdiff.worker.frontends import ceilings
from partdiff.worker.frontends.names import find, listed
from partdiff.worker.frontends.source import Shape, agree, spell, spell_option
from partdiff.worker.process.journal import Journal

Declared = Mapping[str, Optional[Shape]]
"""The shape that the file gives each input; None when even the rank is unknown."""
AxisNames = Mapping[str, Sequence[str]]
"""For each input, the name of each axis, or "" where it has none."""


def given_shapes(request: ModelRequest, tables: Sequence[Mapping[str, str]]) -> Dict[str, Shape]:
    return {
        find(request.path, "--shape", name, tables): list(shape)
        for name, shape in request.shapes.items()
    }


def chosen_outputs(request: ModelRequest, tables: Sequence[Mapping[str, str]]) -> List[str]:
    found = (find(request.path, "--output-node", name, tables) for name in request.outputs)
    return list(dict.fromkeys(found))


def settle(
    declared: Declared,
    given: Mapping[str, Shape],
    request: ModelRequest,
    journal: Journal,
    axis_names: Optional[AxisNames] = None,
) -> Dict[str, Shape]:
    unset = {name: shape for name, shape in declared.items() if name not in given}
    _require_known(unset, request.path, axis_names or {})
    shapes, batched = {}, []
    for name, shape in declared.items():
        if name in given:
            _compare(name, shape, given[name], request.path, journal)
            shape = given[name]
        elif shape and shape[0] is None:
            batched.append(name)
            shape = shape if request.symbolic_batch else _batch_of_one(shape)
        shapes[name] = list(shape or [])
        elements = math.prod(size or 1 for size in shapes[name])
        ceilings.require(
            request.path, elements, ceilings.TENSOR_BYTES, f"elements in input '{name}'"
        )
    if batched:
        outcome = (
            "was kept symbolic"
            if request.symbolic_batch
            else "was taken as 1; --shape sets another size and --symbolic-batch keeps it symbolic"
        )
        journal.caveat(f"The batch dimension of {listed(batched)} is unknown and {outcome}.")
    return shapes


def resized(declared: Declared, given: Mapping[str, Shape]) -> bool:
    """Whether the user's shapes have made those that the file records for inner tensors stale."""
    return any(
        name in given and (shape is None or _batch_of_one(shape) != given[name])
        for name, shape in declared.items()
    )


def _batch_of_one(shape: Shape) -> Shape:
    return [1, *shape[1:]] if shape and shape[0] is None else shape


def _require_known(declared: Declared, path: str, axis_names: AxisNames) -> None:
    faults, options, open_names = [], [], []
    for name, shape in sorted(declared.items()):
        if shape is None:
            faults.append(f"input '{name}' has an unknown rank")
            options.append(spell_option(name, None))
            open_names.append("")
        elif None in shape[1:]:
            faults.append(f"input '{name}' has unknown dimensions ({spell(shape)})")
            options.append(spell_option(name, _batch_of_one(shape)))
            names = axis_names.get(name) or [""] * len(shape)
            open_names += [each for each, size in zip(names[1:], shape[1:]) if size is None]
    if faults:
        scalar = ", or with none for a scalar" if None in declared.values() else ""
        how = " ".join(options)
        if all(open_names):
            dims = (f"--dim {shlex.quote(each)}=N" for each in dict.fromkeys(open_names))
            how = f"{' '.join(dims)}, or {how}"
        raise PartdiffError(
            f"{path}: {'; '.join(faults)}. Pass {how} with the sizes you deploy{scalar}."
        )


def _compare(name: str, shape: Optional[Shape], given: Shape, path: str, journal: Journal) -> None:
    if shape is None or agree(shape, given):
        return
    if len(shape) != len(given):
        raise PartdiffError(
            f"{path}: '{name}' has {len(shape)} dimensions ({spell(shape)}), but --shape gives it "
            f"{len(given)} ({spell(given)}). Give one size for each dimension."
        )
    journal.caveat(
        f"'{name}' was given the shape {spell(given)}, although the file declares {spell(shape)}."
    )
