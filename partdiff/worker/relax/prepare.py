"""Turns `--before` steps into the source of `prepare(mod, params)`."""

from __future__ import annotations

from pathlib import Path
from typing import List, Sequence

from tvm import relax

from partdiff import catalog
from partdiff.errors import PartdiffError, did_you_mean
from partdiff.worker import user_code
from partdiff.worker.relax.rewrites import SEQUENCES
from partdiff.worker.steps import assemble, split_step

_FOLDER = Path(__file__).parent / "rewrites"


def prepare_source(steps: Sequence[str]) -> str:
    rewrites = catalog.rewrites("relax")
    imports, files, body = ["import tvm", "from tvm import relax"], [], []
    for step in steps:
        name, argument = split_step(step)
        name = "convert-layout" if name == "ConvertLayout" else name
        if catalog.is_function(step):
            needed, call = user_code.as_step(step, "mod")
            imports += needed
            body.append(call)
        elif name in rewrites and step != "bind-params":  # every `prepare` starts with that
            for part in SEQUENCES.get(name, (name,)):
                body.append(rewrites[part].call(argument if part == name else ""))
                files.append(_FOLDER / f"{rewrites[part].function}.py")
        elif step != "bind-params":
            _require_pass(step, list(rewrites))
            body.append(f"relax.transform.{step}()(typed(mod))")
    lines = [
        "def prepare(mod, params):",
        "    typed = relax.transform.Normalize()",
        '    mod = relax.transform.BindParams("main", params)(mod) if params else mod.clone()',
        *(["    with tvm.transform.PassContext(opt_level=3):"] if body else []),
        *(f"        mod = {line}" for line in body),
        "    return typed(mod)",
    ]
    return assemble(files, imports, lines)


def _require_pass(name: str, rewrites: List[str]) -> None:
    passes = [key for key in dir(relax.transform) if key[0].isupper()]
    if name not in passes:
        raise PartdiffError(
            f"unknown step '{name}'. {did_you_mean(name, rewrites + passes)} A step is a rewrite "
            "from `partdiff backends`, a pass of relax.transform, or FILE.py:function."
        )
    try:
        getattr(relax.transform, name)().info  # noqa: B018
    except (TypeError, AttributeError):
        raise PartdiffError(
            f"step '{name}' is not a pass that runs without arguments. "
            "Call it in a function of your own, and give the step as FILE.py:function."
        ) from None
