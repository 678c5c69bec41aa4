"""Turns `--dim` into a shape for each input that has such an axis."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from partdiff.config import Config, for_side
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.formats import named_axes
from partdiff.snapshot.fragments import bare_input


def with_dims_as_shapes(config: Config, onnx_files: Mapping[str, Path]) -> Config:
    """`onnx_files` are by side. No other format names its axes. A `--shape` has the last word."""
    if not config.dims:
        return config
    axes = {side: named_axes.input_axes(path) for side, path in onnx_files.items()}
    _require_known(config, axes)
    shapes, notes = dict(config.shapes), list(config.notes)
    for side, path in onnx_files.items():
        own = config.on_side(side)
        given = set(map(bare_input, own.shapes))
        for name, shape in named_axes.shapes_for(axes[side], own.dims).items():
            if bare_input(name) in given:
                continue
            _require_sizes(path, name, shape, axes[side][name], config.symbolic_batch)
            shapes[f"{side}:{name}"] = [size or 1 for size in shape]
            if shape[0] is None:
                notes.append(f"The batch of {path.name} was taken as 1; --dim sets another size.")
    return replace(config, dims={}, shapes=shapes, notes=list(dict.fromkeys(notes)))


def _require_known(config: Config, axes: Mapping[str, named_axes.Axes]) -> None:
    names = {side: named_axes.names_in(each) for side, each in axes.items()}
    for entry in config.dims:
        if not any(for_side(entry, side) in own for side, own in names.items()):
            known = [name for own in names.values() for name in own]
            advice = did_you_mean(entry, known) if known else "Only ONNX files name their axes."
            raise PartdiffError(
                f"--dim: no input has an axis '{entry}'. {advice} --shape sets a whole input."
            )


def _require_sizes(
    path: Path, name: str, shape: list[int | None], declared: list[int | str], symbolic_batch: bool
) -> None:
    """Only the batch may be left out, and it is then 1."""
    if symbolic_batch and shape[0] is None:
        raise PartdiffError(
            f"{path}: --dim cannot leave the batch of '{name}' symbolic. "
            "Leave out --symbolic-batch."
        )
    for axis, size in enumerate(shape):
        if axis and size is None:
            option = f"--dim {shlex.quote(str(declared[axis]))}=N" if declared[axis] else "--shape"
            raise PartdiffError(
                f"{path}: axis {axis} of the input '{name}' has no size yet. Pass {option} too."
            )
