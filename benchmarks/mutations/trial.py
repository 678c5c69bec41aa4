"""One block in one network: what onnxruntime shows, and what partdiff says and writes."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import onnx

import partdiff
from benchmarks.mutations.blocks import Form
from benchmarks.mutations.networks import differ, network

_VERDICTS = {True: "equal", False: "different", None: "cannot tell"}
_FORMS: tuple[Form, ...] = ("original", "mutant", "respelled")


@dataclass
class Trial:
    block: str
    seed: int
    is_shown: bool
    """Whether onnxruntime shows the mutation at the output, on the input that was made for it."""
    mutant: str
    respelled: str
    """What `verify` says of each, against the original."""
    fix: str = "not tried"
    """What `fix` did to the original, with the mutant as its reference: none, kept or changed."""


def run(block: str, seed: int, folder: Path, *, with_fix: bool) -> Trial:
    built = {form: network(block, seed, form) for form in _FORMS}
    files = {form: folder / f"{block}-{seed}-{form}.onnx" for form in _FORMS}
    for form in _FORMS:
        onnx.save(built[form].model, files[form])
    original, witness = built["original"]

    def verdict(form: Form) -> str:
        return _VERDICTS[partdiff.verify(files["original"], files[form]).same_outputs]

    is_shown = differ(original, built["mutant"].model, witness)
    trial = Trial(block, seed, is_shown, verdict("mutant"), verdict("respelled"))
    if with_fix:
        output = folder / f"{block}-{seed}-fixed.onnx"
        repair = partdiff.fix(
            files["original"], reference=files["mutant"], backend="tensorrt", output=output
        )
        trial.fix = "none"
        if repair.output:
            trial.fix = "changed" if differ(original, onnx.load(output), witness) else "kept"
    return trial
